"""Seeded traffic of a small site, and abusers to add to it, as CSV lines of time, caller, path and status."""

import random

START, DAY = 1793491200, 86400  # 2026-11-01T00:00Z
HEADER = "time,caller,path,status\n"


def line(at, caller, path, status=200):
    return f"{at:.3f},{caller},{path},{status}\n"


def customers(seed, callers, days):
    """Each has its own pace, and comes on some of the days for a session."""
    rng = random.Random(seed)
    lines = []
    for caller in range(callers):
        size, pause, chance = rng.lognormvariate(2, 0.8), rng.choice([0.1, 1, 5]), rng.uniform(0.2, 0.9)
        for day in range(days):
            at = START + day * DAY + rng.uniform(0.1, 0.9) * DAY
            for _ in range(1 + int(size * rng.uniform(0.5, 1.5)) if rng.random() < chance else 0):
                at += rng.expovariate(1 / pause)
                lines.append(line(at, f"c{caller}", f"/v1/items/{rng.randrange(10**6)}"))
    return lines


def flood(caller, at, per_second, seconds):
    return [line(at + n / per_second, caller, f"/v1/search?q={n}") for n in range(int(per_second * seconds))]
