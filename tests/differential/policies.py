"""Seeded policies to export, and what each gateway cannot express of them. No limit refills in under 20 s."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any
from urllib.parse import unquote, urljoin

from configuration import Configuration, Gap, indent
from traffic import API, KEYS, MONITOR, OFFICE, WWW, Condition, Request

POLICY = "policy.yaml"
TIERS = ["free", "pro", "partner"]
UNREADABLE_KEYS: dict[str, list[object]] = {
    "nginx": [["host"], ["caller", "path"]],
    "haproxy": [["host"], ["caller", "path"]],
    "traefik": ["org", ["host"], ["caller", "path"]],
}
ROUTES: dict[str, tuple[dict[str, Any], Condition]] = {
    "login": ({"path": "/login"}, lambda r: r.path == "/login"),
    "sign_in": ({"method": "POST", "path": "/login*"}, lambda r: r.method == "POST" and r.path.startswith("/login")),
    "api": ({"path": "/api/*"}, lambda r: r.path.startswith("/api/")),
    "search": ({"path": "/api/*/search"}, lambda r: bool(re.fullmatch("/api/.*/search", r.path))),
    "user": ({"path": "/api/v1/users/{id}"}, lambda r: bool(re.fullmatch("/api/v1/users/[^/]+", r.path))),
    "writes": ({"method": ["POST", "PUT", "DELETE"]}, lambda r: r.method in ("POST", "PUT", "DELETE")),
    "health": ({"path": ["/healthz", "/"]}, lambda r: r.path in ("/healthz", "/")),
    "files": ({"regex": r"\.(php|css|csv)$"}, lambda r: r.path.endswith((".php", ".css", ".csv"))),
    "api_host": ({"host": API}, lambda r: r.host == API),
    "apps": ({"host": ["*.apps.test", WWW]}, lambda r: r.host.endswith(".apps.test") or r.host == WWW),
    "api_v1": ({"host": API, "path": "/api/v1/*"}, lambda r: r.host == API and r.path.startswith("/api/v1/")),
}


@dataclass(eq=False)
class Limit:
    keys: dict[str, Any]  # as in the file
    tier: str | None = None
    caller: str | None = None  # of an override
    answer_gap: Gap | None = None  # where the gateway cannot answer its refusals as it says

    @property
    def name(self) -> str:
        return str(self.keys["name"])


def is_listed(request: Request, names: Sequence[str]) -> bool:
    in_office = OFFICE in names and request.address.startswith(OFFICE.removesuffix("0/24"))
    return in_office or request.key in names or request.address in names


class Policy:
    def __init__(self, chance: Random, gateway: str) -> None:
        self.chance, self.gateway = chance, gateway
        self.normalizes_paths = gateway == "nginx"  # its export says that it always does
        self.routes = chance.sample(list(ROUTES), chance.choice([0, 1, 2, 2, 3, 4]))
        self.tiers = TIERS[: chance.choice([0, 2, 2, 3])]
        self.reads_plan = bool(self.tiers) and gateway != "traefik" and self.maybe(0.3)
        listed = chance.sample(KEYS, 1 if self.reads_plan else 3) if self.tiers else []
        self.callers = {key: chance.choice(self.tiers[1:]) for key in listed}
        self.exempt = chance.sample([*KEYS, MONITOR, OFFICE], chance.choice([0, 0, 1, 2]))
        self.answer = self.choose_answer()
        self.limits: list[Limit] = []
        for _ in range(chance.choice([0, 0, 1] if self.tiers else [1, 2, 3])):
            self.limits.append(Limit(self.choose_limit()))
        for tier in self.tiers:
            for _ in range(chance.choice([1, 1, 2])):
                self.limits.append(Limit(self.choose_limit(), tier))
        if self.maybe(0.35):
            self.add_override(chance.choice(listed if self.reads_plan else KEYS))

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share

    def choose_answer(self) -> dict[str, Any]:
        status = self.chance.choice([{}, {}, {"status": 429}, {"status": 503}, {"status": 403}])
        return status | self.chance.choice([{}, {}, {}, {"retry_after": False}, {"retry_after": "45s"}])

    def choose_rule(self) -> dict[str, Any]:
        size = self.chance.randint(2, self.chance.choice([4, 8, 16]))
        rules: dict[str, dict[str, Any]] = {
            "nginx": {"rate": f"{self.chance.randint(1, 3)}/min", "burst": size - 1, "nodelay": True},
            "haproxy": {"rate": f"{size}/10min"},
            "traefik": {"rate": "3/h", "burst": size},
            "token-bucket": {"rate": "1/min", "burst": size},
            "sliding-log": {"rate": f"{size}/h"},
            "fixed-window": {"rate": f"{size}/h", "align": "first-use"},
        }
        algorithm = self.chance.choice([self.gateway] * 6 + ["token-bucket"] * 2 + ["sliding-log", "fixed-window"])
        return {"algorithm": algorithm, **rules[algorithm]}

    def choose_limit(self) -> dict[str, Any]:
        keys = {"name": f"limit{len(self.limits)}", **self.choose_rule()}
        keys |= self.choose_answer() if self.maybe(0.15) else self.answer
        per = self.chance.choice(["caller"] * 8 + ["address"] * 3 + ["all", "org", ["caller", "path"], ["host"]])
        keys |= {"per": per} if per != "caller" else {}
        if per in ("caller", "org") and self.maybe(0.4):
            keys["missing"] = self.chance.choice(["address", "shared", "unlimited"])
        elif per == "address" and self.maybe(0.3):
            keys["anonymous"] = True
        if self.routes and self.maybe(0.65):
            count = self.chance.randint(1, min(2, len(self.routes)))
            keys[self.chance.choice(["routes", "routes", "except"])] = self.chance.sample(self.routes, count)
        elif self.routes and self.maybe(0.1):
            keys["cost"] = {self.routes[0]: self.chance.choice([0, 2])}
        if self.maybe(0.1):
            keys[self.chance.choice(["exempt", "only"])] = [self.chance.choice([*KEYS, OFFICE])]
        return keys

    def add_override(self, caller: str) -> None:
        """It replaces one of the limits of the caller's tier, or adds one."""
        tier = self.tier(Request("", {"X-Api-Key": caller}))
        inherited = [limit for limit in self.limits if limit.tier and limit.tier == tier]
        name = {"name": self.chance.choice(inherited).name} if inherited and self.maybe(0.7) else {}
        self.limits.append(Limit(self.choose_limit() | name, caller=caller))

    def tier(self, request: Request) -> str | None:
        plan = request.headers.get("X-Plan") if self.reads_plan else None
        return self.callers.get(request.key, plan if plan in self.tiers else next(iter(self.tiers), None))

    def route(self, request: Request) -> str | None:
        if self.normalizes_paths:
            request = replace(request, path=urljoin("/", re.sub("//+", "/", unquote(request.path))))
        return next((name for name in self.routes if ROUTES[name][1](request)), None)

    def could_meet(self, request: Request) -> list[Limit]:
        """The limits of the request's caller and route. Some of them may still spare it."""
        route = self.route(request)
        own = [limit for limit in self.limits if limit.caller in (None, request.key)]
        by_name = {limit.name: limit for limit in own if limit.tier in (None, self.tier(request))}
        return [
            limit
            for limit in by_name.values()
            if route in limit.keys.get("routes", [route]) and route not in limit.keys.get("except", [])
            if not is_listed(request, self.exempt)
        ]

    def router(self, request: Request, limit: Limit) -> object:
        """Requests for which this differs may share the limit's counter and yet need different routers in Traefik."""
        has_networks = any(OFFICE in other.keys.get(key, []) for other in self.limits for key in ("exempt", "only"))
        caller = None if "per" not in limit.keys else request.key
        return self.route(request), caller, has_networks and is_listed(request, [OFFICE])

    def add_gaps(self, config: Configuration, limit: Limit, requests: Sequence[Request]) -> None:
        def meets(request: Request) -> bool:
            return limit in self.could_meet(request)

        def meets_several(request: Request) -> bool:
            return meets(request) and len(self.could_meet(request)) > 1

        keys = limit.keys
        if 2 in keys.get("cost", {}).values():
            config.add_gap("a cost", lambda request: meets(request) and self.route(request) in keys["cost"], "cost")
        if keys.get("per") in UNREADABLE_KEYS[self.gateway]:
            config.add_gap("a key that the export cannot read", meets, "left out")
        if self.gateway == "haproxy" and keys["algorithm"] != "haproxy":
            config.add_gap("refusals that count", meets_several, "refusals")
        if self.gateway == "haproxy" and len(self.limits) > 3:
            config.add_gap("a fourth counter", meets, "three counters")
        if self.gateway == "traefik":
            first = next((self.router(request, limit) for request in requests if meets(request)), None)
            config.add_gap(
                "a counter for each router", lambda r: meets(r) and self.router(r, limit) != first, "router|each tier"
            )
            config.add_gap("limits that charge one after another", meets_several, "after|charge|stage")
        answers = {self.answer_of(other) for other in self.limits}
        if {"nginx": len(answers) > 1, "traefik": self.answer_of(limit) != (429, True)}.get(self.gateway):
            limit.answer_gap = config.add_gap(
                "another answer", lambda _: False, r"status|Retry-After|retry_after|\b[45]\d\d\b"
            )

    @staticmethod
    def answer_of(limit: Limit) -> tuple[int, bool | str]:
        return limit.keys.get("status", 429), limit.keys.get("retry_after", True)

    def configuration(self, requests: Sequence[Request]) -> Configuration:
        config = Configuration(refusal_statuses={429, 503, 403})

        def limits(tier: str | None = None, caller: str | None = None) -> list[str]:
            lines = []
            for limit in (limit for limit in self.limits if (limit.tier, limit.caller) == (tier, caller)):
                lines.append(f"  - {json.dumps(limit.keys)}")
                first_gap = len(config.gaps)
                self.add_gaps(config, limit, requests)
                for gap in config.gaps[first_gap:]:
                    lines[-1] = gap.mark(lines[-1])
            return ["limits:", *lines] if lines else []

        fields = {"caller": "http_x_api_key", "org": "http_x_org"} | (
            {"tier": "http_x_plan"} if self.reads_plan else {}
        )
        sections = {
            "input": {"fields": fields},
            "routes": {name: ROUTES[name][0] for name in self.routes},
            "normalize_paths": self.normalizes_paths,
            "callers": self.callers,
            "exempt": self.exempt,
        }
        lines = [f"{name}: {json.dumps(value)}" for name, value in sections.items() if value] + limits()
        lines += ["tiers:"] if self.tiers else []
        for tier in self.tiers:
            lines += [f"  {tier}:", *indent(limits(tier))]
        for caller in (limit.caller for limit in self.limits if limit.caller):
            lines += ["overrides:", f"  {caller}:", *indent(limits(caller=caller))]
        config.add_file(POLICY, lines)
        return config
