"""Seeded changes to an imported policy, such as a refit or an operator would make."""

from collections.abc import Callable
from random import Random
from typing import Any

from traffic import KEYS, MONITOR, OFFICE

COUNTS_ONLY = "1000000000/"  # the rate of an imported limit that charges a counter and never refuses
Limit = dict[str, Any]


class Changes:
    """Each public method but `make` is one change. It returns False if the policy has nothing that it applies to."""

    def __init__(self, chance: Random, gateway: str, policy: dict[str, Any]) -> None:
        self.chance, self.gateway, self.policy = chance, gateway, policy
        self.tiers: dict[str, Any] = policy.get("tiers", {})

    def make(self) -> list[str]:
        """Makes one or two changes, and returns their names. A patch of YAML can only change numbers."""
        kinds: list[Callable[[], bool]] = [self.numbers]
        if self.gateway != "traefik":
            kinds += [self.numbers, self.moved_caller, self.moved_caller, self.override, self.override]
            kinds += [self.exemption, self.new_limit, self.removed_limit]
        self.chance.shuffle(kinds)
        count = self.chance.choice([1, 1, 2])
        names: list[str] = []
        for kind in dict.fromkeys(kinds):
            if len(names) < count and kind():
                names.append(kind.__name__.replace("_", " "))
        return names

    def limit_lists(self) -> list[list[Limit]]:
        return [owner["limits"] for owner in (self.policy, *self.tiers.values()) if owner.get("limits")]

    def limits(self) -> list[Limit]:
        return [limit for limits in self.limit_lists() for limit in limits]

    def counts_by_key(self) -> bool:
        """Whether callers are API keys, by a header that the log records or a capture of it."""
        return (
            bool(self.policy.get("callers"))
            or "api" in self.policy["input"].get("fields", {}).get("caller", "").lower()
        )

    def resized(self, limit: Limit) -> Limit:
        if limit["algorithm"] == "haproxy":
            count, period = limit["rate"].split("/")
            return {"rate": f"{self.other_number(int(count))}/{period}"}
        burst = {"burst": self.other_number(limit.get("burst", 1))}
        if limit["algorithm"] == "nginx":
            return burst | {"nodelay": True} if "delay" not in limit else burst | {"delay": burst["burst"]}
        return burst

    def other_number(self, old: int) -> int:
        return self.chance.choice([number for number in range(1, 12) if number != old])

    def numbers(self) -> bool:
        limits = [limit for limit in self.limits() if limit.get("algorithm") == self.gateway]
        if not limits:
            return False
        chosen = self.chance.choice(limits)
        # Traefik's routers each count for themselves, but take their numbers from one middleware.
        together = ["rate", "burst"] if self.gateway == "traefik" else ["name"]
        resized = self.resized(chosen)
        if self.gateway != "haproxy" and self.chance.random() < 0.5:
            resized["rate"] = f"{self.chance.randint(1, 3)}/{'min' if self.gateway == 'nginx' else 'h'}"
            for limit in limits:
                if "counter" in chosen and limit.get("counter") == chosen["counter"] and self.gateway == "nginx":
                    limit["rate"] = resized["rate"]
        for limit in [limit for limit in limits if all(limit.get(key) == chosen.get(key) for key in together)]:
            limit |= resized
        return True

    def moved_caller(self) -> bool:
        if len(self.tiers) < 2 or not self.counts_by_key():
            return False
        caller, callers = self.chance.choice(KEYS), self.policy.setdefault("callers", {})
        callers[caller] = self.chance.choice([tier for tier in self.tiers if tier != self.tier_of(caller)])
        return True

    def tier_of(self, caller: str) -> str:
        return str(self.policy.get("callers", {}).get(caller, self.policy.get("default_tier", "default")))

    def override(self) -> bool:
        caller = self.chance.choice(KEYS)
        inherited = self.tiers.get(self.tier_of(caller), self.policy).get("limits", [])
        limits = [limit for limit in inherited if limit.get("algorithm") == self.gateway and "per" not in limit]
        if not limits or not self.counts_by_key():
            return False
        limit = {key: value for key, value in self.chance.choice(limits).items() if key != "counter"}
        self.policy["overrides"] = {caller: {"limits": [limit | self.resized(limit)]}}
        return True

    def exemption(self) -> bool:
        names = [MONITOR, OFFICE, "127.0.0.3", *(KEYS if self.counts_by_key() else [])]
        exempt = self.policy.setdefault("exempt", [])
        exempt.append(self.chance.choice([name for name in names if name not in exempt]))
        return True

    def new_limit(self) -> bool:
        """It is on the routes of an old limit, or on a path of its own, or on all requests."""
        size = self.chance.randint(2, 9)
        rule = {"rate": "2/min", "burst": size, "nodelay": True} if self.gateway == "nginx" else {"rate": f"{size}/h"}
        limit: Limit = {"name": "added", "algorithm": self.gateway, **rule}
        limit |= {"per": "address"} if self.chance.random() < 0.5 else {}
        scope = self.chance.choice(["old routes", "old routes", "new route", "all"])
        if self.limits():
            old = self.chance.choice(self.limits())
            copied = ["status", "retry_after", *(["routes", "except"] if scope == "old routes" else [])]
            limit |= {key: old[key] for key in copied if key in old}
        if scope == "new route" and not self.policy.get("routes"):
            self.policy["routes"] = {"added": {"path": "/api/v1/*"}}
            limit["routes"] = ["added"]
        self.chance.choice([self.policy, *self.tiers.values()]).setdefault("limits", []).append(limit)
        return True

    def removed_limit(self) -> bool:
        """One is left that can refuse."""
        if sum(not limit.get("rate", "").startswith(COUNTS_ONLY) for limit in self.limits()) < 2:
            return False
        limits = self.chance.choice(self.limit_lists())
        limits.remove(self.chance.choice(limits))
        return True
