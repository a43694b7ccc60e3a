"""What a command costs, and the table's rows."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float
    megabytes: float
    processor_seconds: float


def try_measure(command: list[str], stdin: int | None = None) -> Cost | None:
    """None if the command ends with an error. Exit 1 is an answer: a target is missed."""
    # A child's peak size starts at its parent's, so this process's peak is reset to its present size.
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0 and not (child.returncode == 1 and command[1] in ("check", "recommend")):
        return None
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def measure(command: list[str], stdin: int | None = None) -> Cost:
    return try_measure(command, stdin) or sys.exit(f"an error from: {' '.join(command)}")


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
