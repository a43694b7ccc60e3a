"""Compares `ratefit simulate` with a naive model of named costs, decimals and reserves, in exact fractions.

Usage: costs_model.py RATEFIT SEED. It writes its log and policies into the current folder, and prints the first
difference, or "equal".
"""

import csv
import math
import random
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

COSTS = """
routes: {opus: {path: /opus}}
costs:
  input: {prompt_tokens: 1, cached_tokens: -1}
  usd: {prompt_tokens: 0.0000025, completion_tokens: 1e-5, routes: {opus: {prompt_tokens: 0.000015}}}
  worst: {prompt_tokens: 0.0000025, max_tokens: 0.00001}
"""
FIELDS = ["prompt_tokens", "cached_tokens", "completion_tokens", "max_tokens", "response_cost"]
ALGORITHMS = ["token-bucket", "fixed-window", "first-use", "sliding-log", "sliding-counter"]


@dataclass
class Call:
    time: Fraction
    caller: str
    path: str
    duration: Fraction
    fields: dict[str, str]

    def value(self, name: str) -> Fraction:
        of = {field: Fraction(text or 0) for field, text in self.fields.items()}
        if name == "input":
            return max(of["prompt_tokens"] - of["cached_tokens"], Fraction(0))
        if name == "usd":
            price = Fraction(15 if self.path == "/opus" else Fraction(5, 2), 10**6)
            return of["prompt_tokens"] * price + of["completion_tokens"] / 10**5
        if name == "worst":
            return of["prompt_tokens"] / 400000 + of["max_tokens"] / 10**5
        return of[name] if name in of else Fraction(name)


@dataclass
class Limit:
    algorithm: str
    cost: str
    size: str
    period: int
    reserve: str | None
    unit: Fraction  # the least amount, which must be left for a call that reserves nothing

    def yaml(self) -> str:
        algorithm = "fixed-window, align: first-use" if self.algorithm == "first-use" else self.algorithm
        reserve = f", reserve: {self.reserve}" if self.reserve else ""
        return f"limits: [{{algorithm: {algorithm}, rate: {self.size}/{self.period}s, cost: {self.cost}{reserve}}}]"


class Counter:
    """Keeps every charge as [time, amount]. A bucket's refund is a negative charge; a window's shrinks its charge."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.charges: list[list[Fraction]] = []

    def between(self, begin: Fraction, end: Fraction) -> Fraction:
        return sum((amount for time, amount in self.charges if begin <= time < end), Fraction(0))

    def used(self, now: Fraction) -> Fraction:
        period, algorithm = self.limit.period, self.limit.algorithm
        begin = Fraction(now // period * period)
        if algorithm == "token-bucket":
            level, last = Fraction(0), Fraction(0)
            for time, amount in [*self.charges, [now, Fraction(0)]]:
                level = max(level - (time - last) * Fraction(self.limit.size) / period, Fraction(0))
                level, last = max(level + amount, Fraction(0)), time
            return level
        if algorithm == "first-use":
            begin = Fraction(-period)
            for time, _ in self.charges:
                begin = time if time >= begin + period else begin
            return self.between(begin, now + 1) if now < begin + period else Fraction(0)
        if algorithm == "sliding-log":
            return self.between(now - period + Fraction(1, 10**6), now + 1)
        faded = self.between(begin - period, begin) * (begin + period - now) / period
        return self.between(begin, now + 1) + (faded if algorithm == "sliding-counter" else 0)

    def charge(self, now: Fraction, amount: Fraction) -> list[Fraction]:
        charge = [now, amount]
        if amount:
            self.charges.append(charge)
        return charge

    def settle(self, now: Fraction, reserved: list[Fraction], cost: Fraction) -> None:
        if cost > reserved[1] or self.limit.algorithm == "token-bucket":
            self.charge(now, cost - reserved[1])
        else:
            reserved[1] = cost


def decide(limit: Limit, calls: list[Call]) -> list[tuple[str, Fraction]]:
    """Each call's verdict, and what is left after it."""
    counters = {call.caller: Counter(limit) for call in calls}
    ends: list[tuple[Fraction, Call, list[Fraction]]] = []
    decisions = []
    for call in calls:
        ends.sort(key=lambda end: end[0])
        while ends and ends[0][0] <= call.time:
            time, ended, reserved = ends.pop(0)
            counters[ended.caller].settle(time, reserved, ended.value(limit.cost))
        counter = counters[call.caller]
        left = max(Fraction(limit.size) - counter.used(call.time), Fraction(0))
        taken = call.value(limit.reserve or limit.cost)
        admitted = left >= (max(taken, limit.unit) if limit.reserve else taken)
        if admitted:
            left -= taken
            charge = counter.charge(call.time, taken)
            if limit.reserve:
                ends.append((call.time + call.duration, call, charge))
        decisions.append(("admitted" if admitted else "refused", math.floor(left / limit.unit) * limit.unit))
    return decisions


def draw_calls(draw: random.Random) -> list[Call]:
    calls, time = [], Fraction(1_700_000_000)
    for _ in range(70):
        time += Fraction(draw.choice([1, 1000, draw.randrange(1, 3000), draw.randrange(1, 9000)]), 1000)
        numbers = [draw.randrange(4000), draw.randrange(2000), draw.randrange(1500), draw.choice([500, 1000, 4000])]
        fields = dict(zip(FIELDS, [*map(str, numbers), f"0.0{draw.randrange(10**10):010}1"], strict=True))
        fields[draw.choice(["cached_tokens", "max_tokens", "unused", "unused"])] = ""
        duration = Fraction(draw.randrange(1, 25000), 1000)
        calls.append(Call(time, draw.choice("ab"), draw.choice(["/opus", "/mini"]), duration, fields))
    return calls


def draw_limits(draw: random.Random) -> list[Limit]:
    limits = []
    for algorithm in ALGORITHMS:
        for cost, reserves, decimals in [
            ("input", ["max_tokens", "1500"], 0),
            ("usd", ["worst", "0.025"], 7),
            ("response_cost", ["0.05"], 12),
        ]:
            size = Decimal(draw.randrange(3000, 7000)) / (1 if cost == "input" else 50000)
            for reserve in [None, draw.choice(reserves)]:
                limits.append(
                    Limit(algorithm, cost, str(size), draw.choice([10, 17]), reserve, Fraction(1, 10**decimals))
                )
    return limits


def write_log(calls: list[Call]) -> None:
    with open("model.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "caller", "path", "duration_ms", *FIELDS])
        for call in calls:
            time = Decimal(int(call.time * 1000)) / 1000
            writer.writerow([time, call.caller, call.path, call.duration * 1000, *map(call.fields.get, FIELDS)])


def compare(ratefit: str, seed: int) -> str:
    draw = random.Random(seed)
    calls = draw_calls(draw)
    limits = {f"model{number}.yaml": limit for number, limit in enumerate(draw_limits(draw))}
    write_log(calls)
    for name, limit in limits.items():
        with open(name, "w") as file:
            file.write(COSTS + limit.yaml())
    policies = [f"--policy={name}" for name in limits]
    subprocess.run(
        [ratefit, "simulate", "model.csv", *policies, "--decisions=model.out"], capture_output=True, check=True
    )
    with open("model.out", newline="") as file:
        rows = list(csv.DictReader(file))
    for name, limit in limits.items():
        replayed = [(row["verdict"], Fraction(row["remaining"])) for row in rows if row["candidate"] == name]
        for number, (found, expected) in enumerate(zip(replayed, decide(limit, calls), strict=True)):
            if found != expected:
                return f"{limit.yaml()}: call {number} gives {found}, not {expected}"
    refused = sum(row["verdict"] == "refused" for row in rows)
    return "equal" if len(rows) / 10 < refused < len(rows) * 9 / 10 else f"{refused} refusals test too little"


if __name__ == "__main__":
    print(compare(sys.argv[1], int(sys.argv[2])))
