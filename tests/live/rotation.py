#!/usr/bin/env python3
"""Writes and rotates a log while `ingest` and `audit` loop over its folder, and prints what went wrong, if anything.

usage: rotation.py SEED FOLDER
"""

import csv
import gzip
import json
import random
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

START_MS = 1_793_577_600_000
STEP_MS = 7  # between requests, so that a count shows any that is lost or repeated
ROTATIONS = 6
WAYS = ["create", "copytruncate", "logrotate create", "logrotate copytruncate", "logrotate create compress"]


def request(number: int) -> tuple[int, str, str]:
    return START_MS + number * STEP_MS, f"key-{number * number % 41}", f"/v1/items/{number}"


def line(number: int) -> str:
    time_ms, caller, path = request(number)
    return f'{{"time_ms":{time_ms},"api_key":"{caller}","method":"GET","path":"{path}","status":200}}\n'


def rotate_by_hand(log: Path, way: str) -> None:
    for number in range(ROTATIONS, 0, -1):
        if Path(f"{log}.{number}").exists():
            Path(f"{log}.{number}").rename(f"{log}.{number + 1}")
    if way == "create":
        log.rename(f"{log}.1")
    else:
        shutil.copyfile(log, f"{log}.1")
    log.write_bytes(b"")


def rotate(log: Path, way: str) -> None:
    if not way.startswith("logrotate"):
        rotate_by_hand(log, way)
        return
    config = log.parent.parent / "logrotate.conf"
    config.write_text(f"{log} {{\n" + "\n".join(["rotate 99", *way.split()[1:]]) + "\n}\n")
    config.chmod(0o644)
    subprocess.run(["logrotate", "--force", "--state", config.with_suffix(".state"), config], check=True)


def write(log: Path, way: str, dice: random.Random) -> int:
    """Lines are cut anywhere, as a buffered writer cuts them. Returns their number, with the one that was there."""
    written = 1
    for generation in range(ROTATIONS + 1):
        count = dice.choice([1, 300, 8000, 8000, 20000])
        text = "".join(map(line, range(written, written + count))).encode()
        written += count
        cuts = sorted(dice.randrange(len(text)) for _ in range(4))
        for begin, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
            with log.open("ab") as file:
                file.write(text[begin:end])
            time.sleep(dice.random() / 100)
        if generation < ROTATIONS:
            rotate(log, way)
    return written


def ratefit(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["ratefit", *arguments], capture_output=True, text=True, check=False)


def check_audit(logs: Path) -> str:
    """Whatever moment it saw, the requests up to it must each count once."""
    audit = ratefit("audit", logs, "--json", "--top", "1")
    if audit.returncode:
        return audit.stderr
    seen = json.loads(audit.stdout)["input"]
    hours, minutes, seconds = seen["last"][11:-1].split(":")
    expected = round(1000 * (3600 * int(hours) + 60 * int(minutes) + float(seconds))) // STEP_MS + 1
    return "" if seen["requests"] == expected else f"audit counted {seen['requests']} of {expected}"


def check_store(store: Path, logs: Path, written: int) -> str:
    in_logs = sum(
        (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).count(b"\n")
        for file in logs.iterdir()
    )
    query = ratefit("query", store, "SELECT time_us / 1000, caller, path FROM requests ORDER BY 1", "--csv")
    rows = [(int(row[0]), row[1], row[2]) for row in list(csv.reader(query.stdout.splitlines()))[1:]]
    if in_logs == written and rows == list(map(request, range(written))):
        return query.stderr
    return f"{written} were written, the logs hold {in_logs} and the store {len(rows)} {query.stderr}"


def main() -> None:
    seed, folder = int(sys.argv[1]), Path(sys.argv[2]).resolve()
    logs, store, way = folder / "logs", folder / "traffic.db", WAYS[seed % len(WAYS)]
    logs.mkdir(parents=True)
    (logs / "access.log").write_text(line(0))
    problems: list[str] = []
    writing = threading.Event()

    def read_on() -> None:
        while writing.is_set():
            ingest = ratefit("ingest", logs, "--db", store)
            problems.append(ingest.stderr if ingest.returncode else "")
            problems.append(check_audit(logs) if len(problems) % 3 == 0 else "")

    writing.set()
    reader = threading.Thread(target=read_on)
    reader.start()
    try:
        written = write(logs / "access.log", way, random.Random(seed))
    finally:
        writing.clear()
        reader.join()
    ingest = ratefit("ingest", logs, "--db", store)
    problems += [ingest.stderr if ingest.returncode else "", check_store(store, logs, written)]
    print("; ".join(f"{way}: {problem.strip()}" for problem in problems if problem) or "equal")


if __name__ == "__main__":
    main()
