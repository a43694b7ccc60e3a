#!/usr/bin/env python3
"""Writes a seeded log.csv, and prints each attempt that pacing clients make under POLICY, as `second,caller,verdict`.

Time moves in half seconds, on which the two callers act in turn. Each has limits of its own on requests and on tokens
at the end, and both share one on tokens. A client holds the charges that its last response showed, and tries its first
waiting call every second.
"""

import random
import sys
from dataclasses import dataclass, field

START_S = 1_800_000_000
POLICY = """limits:
  - {algorithm: sliding-log, rate: 4/6s}
  - {algorithm: sliding-log, rate: 1500/12s, cost: logged, charge: completion}
  - {algorithm: sliding-log, rate: 2000/10s, cost: logged, per: all}
clients: {model: paced, reserve: {requests: 1, logged: 10%}}
"""
Charges = list[tuple[int, int]]


def used(charges: Charges, now: int, window_s: int) -> int:
    return sum(cost for at, cost in charges if at > now - 2 * window_s)


@dataclass
class Client:
    waiting: list[tuple[int, int]] = field(default_factory=list)  # cost and duration
    running: Charges = field(default_factory=list)  # end and cost
    requests: Charges = field(default_factory=list)
    ended: Charges = field(default_factory=list)
    seen_shared: Charges = field(default_factory=list)

    def has_room(self, cost: int, now: int) -> bool:
        owed = sum(cost for _, cost in self.running)
        return (
            used(self.requests, now, 6) + 1 + 1 <= 4
            and used(self.ended, now, 12) + owed + min(cost + 150, 1500) <= 1500
            and used(self.seen_shared, now, 10) + cost + 200 <= 2000
        )


def main() -> None:
    draw = random.Random(int(sys.argv[1]))
    clients = {"a": Client(), "b": Client()}
    shared: Charges = []
    lines = ["time,caller,cost,duration_ms"]
    for now in range(3000):
        name = "ab"[now % 2]
        client = clients[name]
        for call in [call for call in client.running if call[0] == now]:
            client.running.remove(call)
            client.ended.append(call)
            client.seen_shared = shared[-40:]
        if now < 400 and draw.random() < 0.4:
            cost, duration = draw.choice([20, 20, 50, 50, 300, 700, 1400]), draw.choice([2, 6, 16])
            client.waiting.append((cost, duration))
            lines.append(f"{START_S + now / 2 + 0.001:.3f},{name},{cost},{duration * 500}")
        while client.waiting and client.has_room(client.waiting[0][0], now):
            cost, duration = client.waiting.pop(0)
            admitted = used(shared, now, 10) + cost <= 2000
            if admitted:
                shared.append((now, cost))
                client.requests.append((now, 1))
                client.running.append((now + duration, cost))
            client.seen_shared = shared[-40:]
            print(f"{now // 2},{name},{'admitted' if admitted else 'refused'}")
    for path, text in (("log.csv", "\n".join(lines) + "\n"), ("policy.yaml", POLICY)):
        with open(path, "w") as file:
            file.write(text)


if __name__ == "__main__":
    main()
