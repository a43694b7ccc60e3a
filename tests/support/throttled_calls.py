#!/usr/bin/env python3
"""Writes a log of calls to a language model, throttled by a naive limiter that shares no code with ratefit.

A limit is SHAPE:SIZE:PERIOD_S:UNIT[:OPTION...], such as bucket:60:60:requests or log:90000:60:tokens:end:each.
Shapes are bucket, window and log. Units are requests, tokens, input and output. The option `end` charges a call when it
ends, and `each` counts for each caller.
"""

import argparse
import csv
import heapq
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

START_MS = 1_800_000_000_000


@dataclass
class Call:
    at_ms: int
    caller: str
    input: int
    output: int
    duration_ms: int


class Limit:
    def __init__(self, spec: str) -> None:
        self.shape, size, period_s, self.unit, *options = spec.split(":")
        self.size, self.period_ms = int(size), 1000 * int(period_s)
        self.at_end, self.each = "end" in options, "each" in options
        self.charges: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.buckets: dict[str, tuple[int, Fraction]] = {}

    def cost(self, call: Call) -> int:
        return {"requests": 1, "tokens": call.input + call.output, "input": call.input, "output": call.output}[
            self.unit
        ]

    def key(self, call: Call) -> str:
        return call.caller if self.each else ""

    def used(self, call: Call, now_ms: int) -> Fraction:
        if self.shape == "bucket":
            then_ms, used = self.buckets.get(self.key(call), (now_ms, Fraction()))
            return max(Fraction(), used - Fraction((now_ms - then_ms) * self.size, self.period_ms))
        since_ms = now_ms - now_ms % self.period_ms if self.shape == "window" else now_ms - self.period_ms + 1
        charges = self.charges[self.key(call)]
        charges[:] = [charge for charge in charges if charge[0] >= since_ms]
        return Fraction(sum(cost for _, cost in charges))

    def admits(self, call: Call) -> bool:
        return self.used(call, call.at_ms) + (1 if self.at_end else self.cost(call)) <= self.size

    def charge(self, call: Call, now_ms: int) -> None:
        if self.shape == "bucket":
            self.buckets[self.key(call)] = (now_ms, self.used(call, now_ms) + self.cost(call))
        else:
            self.charges[self.key(call)].append((now_ms, self.cost(call)))

    def headers(self, call: Call) -> list[object]:
        """The limit, what remains of it, and the seconds until it is whole again."""
        used = self.used(call, call.at_ms)
        reset_ms = {
            "bucket": used * self.period_ms / self.size,
            "window": self.period_ms - call.at_ms % self.period_ms,
            "log": self.period_ms,
        }[self.shape]
        return [self.size, max(0, int(self.size - used)), f"{int(reset_ms) / 1000}s"]


def invented(count: int, seed: int) -> Iterator[Call]:
    """Spells of many small calls, of few large ones, and of calm."""
    draw = random.Random(seed)
    now_ms = START_MS
    for number in range(count):
        gap_ms, size = [(500, 300), (1500, 4000), (4000, 800)][number // 150 % 3]
        now_ms += 1 + int(draw.expovariate(1 / gap_ms))
        tokens = [1 + int(mean * draw.lognormvariate(0, 0.6)) for mean in (size, 300)]
        yield Call(now_ms, draw.choice("aab"), tokens[0], tokens[1], 200 + 10 * tokens[1])


def given() -> Iterator[Call]:
    for at_ms, caller, *numbers in csv.reader(sys.stdin):
        yield Call(int(at_ms), caller, *map(int, numbers))


def throttle(calls: Iterator[Call], limits: list[Limit], options: argparse.Namespace) -> Iterator[list[object]]:
    draw = random.Random(options.seed)
    endings: list[tuple[int, int, Call]] = []
    for number, call in enumerate(calls):
        while endings and endings[0][0] <= call.at_ms:
            end_ms, _, ended = heapq.heappop(endings)
            for limit in limits:
                if limit.at_end:
                    limit.charge(ended, end_ms)
        admitted = all(limit.admits(call) for limit in limits) and draw.random() >= options.noise
        if admitted:
            heapq.heappush(endings, (call.at_ms + call.duration_ms, number, call))
            for limit in limits:
                if not limit.at_end:
                    limit.charge(call, call.at_ms)
        tokens = [call.input, call.output] if admitted or options.refused_tokens else ["", ""]
        row = [f"{call.at_ms / 1000:.3f}", call.caller, 200 if admitted else 429, call.duration_ms * admitted, *tokens]
        yield row + [value for limit in limits if options.headers for value in limit.headers(call)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("limits", nargs="+")
    parser.add_argument("--calls", type=int, default=900, help="with 0, read at_ms,caller,input,output,duration_ms")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--noise", type=float, default=0, help="the share of calls that is refused for no reason")
    parser.add_argument("--refused-tokens", action="store_true", help="refused calls log their tokens too")
    parser.add_argument("--headers", help="a header's name, with {part} and {unit}")
    options = parser.parse_args()
    limits = [Limit(spec) for spec in options.limits]
    columns = ["time", "caller", "status", "duration_ms", "prompt_tokens", "completion_tokens"]
    for limit in limits if options.headers else []:
        unit = limit.unit + "-tokens" if limit.unit in ("input", "output") else limit.unit
        columns += [options.headers.format(part=part, unit=unit) for part in ("limit", "remaining", "reset")]
    calls = invented(options.calls, options.seed) if options.calls else given()
    csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *throttle(calls, limits, options)])


if __name__ == "__main__":
    main()
