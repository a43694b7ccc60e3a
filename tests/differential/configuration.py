"""A generated configuration: its files, and the features in them that a policy cannot express."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from traffic import Condition, Exchange, Request, every_request

MARK = re.compile(r"\0(\d+)\0")
DRY_RUN_HEADER = "X-Limit-Status"


class Ports(NamedTuple):
    listeners: list[int]
    backend: int


@dataclass(eq=False)
class Gap:
    """A feature that the other side cannot express. Only a notice at one of its lines can excuse a wrong verdict."""

    name: str
    meets: Condition  # whether a request could meet the feature
    number: int
    words: str = ""  # a pattern for the notice's text, where a line has several features
    is_present: bool = True  # some features are marked before it is known whether the configuration has them
    places: set[str] = field(default_factory=set)  # as file:line

    def is_noticed(self, notices: Iterable[str]) -> bool:
        parts = (notice.partition(": ") for notice in notices)
        return self.is_present and any(place in self.places and re.search(self.words, text) for place, _, text in parts)

    def mark(self, line: str) -> str:
        """Makes the line one of the feature's. The mark is taken off when the file is added."""
        return f"{line}\0{self.number}\0"

    def mark_all(self, lines: Iterable[str]) -> list[str]:
        return [self.mark(line) for line in lines]


@dataclass
class Configuration:
    files: dict[str, str] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)  # where most requests should go
    listener_count: int = 1
    refusal_statuses: set[int] = field(default_factory=lambda: {429})  # nothing but a limit answers with these

    def add_gap(self, name: str, meets: Condition, words: str = "") -> Gap:
        self.gaps.append(Gap(name, meets, len(self.gaps), words))
        return self.gaps[-1]

    def add_file(self, name: str, lines: Iterable[str]) -> None:
        text = ""
        for number, line in enumerate(lines, 1):
            for gap_number in MARK.findall(line):
                self.gaps[int(gap_number)].places.add(f"{name}:{number}")
            text += MARK.sub("", line) + "\n"
        self.files[name] = text

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def is_refusal(self, exchange: Exchange) -> bool:
        verdict = exchange.headers.get(DRY_RUN_HEADER.lower())
        return exchange.status in self.refusal_statuses or verdict == "REJECTED_DRY_RUN"


def has_other_name(request: Request) -> bool:
    return "Authorization" in request.headers or "X-Forwarded-For" in request.headers


class Generator:
    """What the generators share."""

    def __init__(self, chance: Random, ports: Ports) -> None:
        self.chance = chance
        self.ports = ports
        self.config = Configuration()
        self.limit_gaps: list[Gap] = []
        self.unlogged_gap = self.add_limit_gap(
            "a part of the request that the log does not record", every_request, "log"
        )
        self.keyed_gap = self.add_limit_gap("a limit for requests with any key", lambda r: not r.key, "spares")
        self.fallback_gap = self.add_limit_gap("limits that tell a caller's headers apart", has_other_name, "alike")
        self.second_key_gap = self.add_limit_gap(
            "a list of keys that are not the caller", lambda r: bool(r.key), "api.key"
        )

    def add_limit_gap(self, name: str, meets: Condition, words: str) -> Gap:
        """A gap that comes of several lines together. It is absent until the generator says otherwise."""
        self.limit_gaps.append(self.config.add_gap(name, meets, words))
        self.limit_gaps[-1].is_present = False
        return self.limit_gaps[-1]

    def mark_limit(self, line: str) -> str:
        """Makes a line of a limit, or of what it depends on, a line of all those gaps. Their words tell them apart."""
        return line + "".join(gap.mark("") for gap in self.limit_gaps)

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share

    def size(self) -> int:
        """How many requests a limit admits: few for a narrow limit to be reached, or enough for a wide one to last."""
        return self.chance.randint(1, self.chance.choice([4, 8, 24]))

    def sometimes(self, share: float, *lines: str) -> list[str]:
        return list(lines) if self.maybe(share) else []


def indent(lines: Iterable[str], width: int = 4) -> list[str]:
    return [" " * width + line if line else line for line in lines]
