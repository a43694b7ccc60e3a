"""Runs ratefit, and reads its notices and its verdicts."""

import csv
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from traffic import Exchange

NOTICE = re.compile(r"^warning: (.*)", re.MULTILINE)
CLOCK_SLACK_S = 0.001  # by which a gateway's clock may be ahead


class Refused(Exception):
    """ratefit exits with 2."""


class Broken(Exception):
    """ratefit does something that no notice can excuse."""


@dataclass(frozen=True)
class Output:
    text: str
    notices: list[str]  # those that can change a figure, each as `file:line: text`


@dataclass(frozen=True)
class Decision:
    is_refused: bool = False
    limit: str = ""
    retry_after_s: str = ""


def ratefit(folder: Path, *arguments: str) -> Output:
    command = [os.environ.get("RATEFIT", "ratefit"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    with (folder / "ratefit.err").open("a") as transcript:
        transcript.write(f"$ ratefit {' '.join(arguments)}\n{done.stderr}")
    if done.returncode == 2:
        raise Refused(done.stderr.strip().splitlines()[-1])
    if done.returncode:
        raise Broken(f"ratefit {' '.join(arguments)} exits with {done.returncode}: {done.stderr[-600:]}")
    return Output(done.stdout, [notice.removeprefix("./") for notice in NOTICE.findall(done.stderr)])


def numbered_in(log: Path, exchanges: Sequence[Exchange]) -> list[Exchange]:
    """The exchanges that a log has, by the numbers in its user agents."""
    numbers = {int(number) for number in re.findall(r'/n(\d+)"', log.read_text())}
    return [exchange for exchange in exchanges if exchange.request.number in numbers]


def replay(folder: Path, policy: str, log: str, exchanges: Sequence[Exchange]) -> list[Decision]:
    """The decision for each exchange. A request that the replay does not see counts as admitted."""
    output = ratefit(folder, "simulate", log, "--policy", policy, "-q", "--decisions", "-", "-o", os.devnull)
    (folder / "decisions.csv").write_text(output.text)
    rows = list(csv.DictReader(output.text.splitlines()))
    # A row is matched by its stamp. With whole seconds, the rows are in the order of the log's lines.
    has_whole_seconds = not any("." in row["time"] for row in rows)
    unmatched = iter(numbered_in(folder / log, exchanges) if has_whole_seconds else exchanges)
    decisions: dict[int, Decision] = {}
    for row in rows:
        stamp_s = datetime.fromisoformat(row["time"]).timestamp()
        exchange = next((each for each in unmatched if each.answered_s + CLOCK_SLACK_S >= stamp_s), None)
        if not exchange or (has_whole_seconds and row["method"] != exchange.request.method):
            raise Broken(f"the replay has a request that was not sent: {','.join(row.values())}")
        decisions[exchange.request.number] = Decision(row["verdict"] == "refused", row["limit"], row["retry_after_s"])
    return [decisions.get(exchange.request.number, Decision()) for exchange in exchanges]
