"""Decides whether a case is exact, is covered by a notice, or fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from random import Random

from configuration import Gap, Ports
from gateways import Gateway
from program import Decision
from traffic import Exchange, Request


class Outcome(Enum):
    EXACT = "exact"
    NOTICE_NEEDED = "needed a notice"
    NOTICE_NOT_NEEDED = "had a notice that was not needed"
    REFUSED = "refused"
    FAILED = "failed"


@dataclass(frozen=True)
class Case:
    gateway: Gateway
    seed: int
    folder: Path
    ports: Ports

    def chance(self, purpose: str) -> Random:
        """Each purpose has its own numbers, so that a change to one generator leaves the others' choices alone."""
        return Random(f"{self.gateway.name} {self.seed} {purpose}")


@dataclass
class Comparison:
    """What one run of a gateway showed, by the requests' numbers."""

    is_refusal: dict[int, bool] = field(default_factory=dict)
    differences: dict[int, str] = field(default_factory=dict)
    excuses: set[str] = field(default_factory=set)  # the noticed gaps that changed only how a refusal was answered

    def add(self, exchange: Exchange, is_refusal: bool, decision: Decision) -> None:
        self.is_refusal[exchange.request.number] = is_refusal
        if is_refusal != decision.is_refused:
            ours = f"refused by {decision.limit}" if decision.is_refused else "admitted"
            self.differ(exchange, f"{'refused' if is_refusal else 'not refused'}, but the replay says {ours}")

    def differ(self, exchange: Exchange, how: str) -> None:
        self.differences[exchange.request.number] = f"{exchange.request}: got {exchange.status}, {how}"

    def without(self, requests: Sequence[Request]) -> "Comparison":
        numbers = {request.number for request in requests}
        return Comparison(
            {number: value for number, value in self.is_refusal.items() if number not in numbers},
            {number: text for number, text in self.differences.items() if number not in numbers},
        )

    def first_differences(self) -> list[str]:
        return [
            f"{len(self.differences)} differences that no notice covers",
            *list(dict.fromkeys(self.differences.values()))[:3],
        ]


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    details: Sequence[str] = ()
    equal: Comparison = field(default_factory=Comparison)  # the run in which every verdict was equal


def judge(
    compare: Callable[[Sequence[Request]], Comparison],
    requests: Sequence[Request],
    gaps: Sequence[Gap],
    notices: Sequence[str],
) -> Result:
    """`compare` plays requests to a fresh gateway.

    A request that meets a gap can also change later verdicts, through the counters that it charges. So differences are
    covered only if the other requests have none in a second run, where those that could meet a noticed gap go last.
    """
    comparison = compare(requests)
    needed = set(comparison.excuses)
    noticed = [gap for gap in gaps if gap.is_noticed(notices) and any(map(gap.meets, requests))]
    if comparison.differences and noticed:
        meeting = [request for request in requests if any(gap.meets(request) for gap in noticed)]
        others = [request for request in requests if request not in meeting]
        comparison = (compare(others + meeting) if others else comparison).without(meeting)
        needed |= {gap.name for gap in noticed}
    if not comparison.differences and needed:
        return Result(Outcome.NOTICE_NEEDED, sorted(needed), comparison)
    if not comparison.differences:
        return Result(Outcome.NOTICE_NOT_NEEDED if notices else Outcome.EXACT, notices, comparison)
    return Result(Outcome.FAILED, comparison.first_differences() + [f"notice: {notice}" for notice in notices])
