"""Seeded Traefik configurations. A token takes ten minutes or more, so no bucket refills or is forgotten in a run."""

from configuration import Configuration, Gap, Generator, indent
from traffic import API, APP, BOT, DOCS, LOOPBACK, MONITOR, OFFICE, WWW, every_request

NO_TELEMETRY = "global: {checkNewVersion: false, sendAnonymousUsage: false}"
PROVIDER = ["providers:", "  file:", "    directory: dynamic", "    watch: false"]
HOST_RULES = {
    API: [f"Host(`{API}`)"],
    WWW: [f"Host(`{WWW}`)", f"(Host(`{WWW}`) || Host(`{DOCS}`))"],
    DOCS: [f"Host(`{DOCS}`)"],
    APP: [r"HostRegexp(`^[a-z]+\.apps\.test$`)", f"Host(`{APP}`)"],
}
PATH_RULES = [
    *["PathPrefix(`/api`)", "PathPrefix(`/api/`)", "PathPrefix(`/api/v1`)", "Path(`/login`)", "Path(`/healthz`)"],
    *["(Path(`/login`) || PathPrefix(`/admin`))", "PathRegexp(`^/api/v[0-9]+/users/[0-9]+$`)"],
    *[r"PathRegexp(`\.(css|js)$`)", "!PathPrefix(`/static`)", "PathPrefix(`/api`) && !Path(`/api/v1/search`)"],
    *["PathPrefix(`/login`) && Method(`POST`)", "(Method(`POST`) || Method(`PUT`))", "PathRegexp(`(?i)^/login`)"],
]


def mapping(name: str, lines: list[str]) -> list[str]:
    return [f"{name}:", *indent(lines, 2)]


def service(backend_port: int) -> list[str]:
    servers = mapping("servers", [f'- url: "http://{LOOPBACK}:{backend_port}"'])
    return mapping("services", mapping("app", mapping("loadBalancer", servers)))


class Traefik(Generator):
    def generate(self) -> Configuration:
        self.middlewares: dict[str, list[str]] = {}
        self.gaps: dict[str, list[Gap]] = {}  # by middleware: the lines that name it are its feature's too
        self.headers: set[str] = set()  # those that the rules read
        self.limits = [self.add_limit(f"limit-{number}") for number in range(self.chance.randint(1, 3))]
        self.config.listener_count = self.chance.choice([1, 1, 1, 2])
        self.config.hosts = self.chance.sample(list(HOST_RULES), self.chance.randint(1, 3))
        routers = mapping("routers", self.routers())
        static = [NO_TELEMETRY, *self.entry_points(), *PROVIDER, "log: {level: ERROR, filePath: gateway.err}"]
        self.config.add_file("traefik.yml", static + self.log())
        middlewares = mapping("middlewares", [line for lines in self.middlewares.values() for line in lines])
        if self.maybe(0.5):
            self.config.add_file("dynamic/middlewares.yml", mapping("http", middlewares))
            middlewares = []
        self.config.add_file(
            "dynamic/routers.yml", mapping("http", routers + middlewares + service(self.ports.backend))
        )
        return self.config

    def log(self) -> list[str]:
        """It is JSON: the other format has whole seconds and durations, which leaves the order of requests open."""
        lines = ["filePath: access.log", "format: json"]
        if self.headers and self.maybe(0.07):
            self.unlogged_gap.is_present = True
            return self.unlogged_gap.mark_all(mapping("accessLog", lines))
        if self.maybe(0.2):
            lines += mapping("fields", mapping("headers", ["defaultMode: keep"]))
        elif self.headers:
            names = mapping("names", [f"{name}: keep" for name in sorted(self.headers)])
            lines += mapping("fields", mapping("headers", ["defaultMode: drop", *names]))
        if self.maybe(0.03):
            gap = self.config.add_gap("a log of errors only", every_request)
            return gap.mark_all(mapping("accessLog", lines + mapping("filters", ['statusCodes: ["400-599"]'])))
        return mapping("accessLog", lines)

    def entry_points(self) -> list[str]:
        web = [f'address: "{LOOPBACK}:{self.ports.listeners[0]}"']
        web += self.sometimes(0.3, *mapping("forwardedHeaders", ['trustedIPs: ["127.0.0.0/8"]']))
        if self.maybe(0.15):
            web += mapping("http", self.middleware_list([self.chance.choice(self.limits)], "@file"))
        lines = mapping("web", web)
        if self.config.listener_count > 1:
            gap = self.config.add_gap("two entry points in one log", lambda request: request.listener == 1)
            lines += gap.mark_all(mapping("internal", [f'address: "{LOOPBACK}:{self.ports.listeners[1]}"']))
        return mapping("entryPoints", lines)

    def add_middleware(self, name: str, kind: str, lines: list[str], gaps: list[Gap] | None = None) -> str:
        self.gaps[name] = gaps or []
        lines = mapping(name, mapping(kind, lines))
        for gap in self.gaps[name]:
            lines = gap.mark_all(lines)
        self.middlewares[name] = lines
        return name

    def add_limit(self, name: str) -> str:
        lines = [f"average: {self.chance.randint(1, 6)}", f"period: {self.chance.choice(['1h', '60m', '24h', '3600'])}"]
        lines += self.sometimes(0.9, f"burst: {self.size()}")
        kind = self.chance.choice(["address"] * 4 + ["header"] * 4 + ["host", "forwarded"])
        gaps = list(self.limit_gaps)
        if kind == "header":
            header = self.chance.choice(["X-Api-Key", "X-Api-Key", "Authorization", "X-Org"])
            self.headers.add(header)
            lines += mapping("sourceCriterion", [f"requestHeaderName: {header}"])
        elif kind == "host":
            lines += mapping("sourceCriterion", ["requestHost: true"])
        elif kind == "forwarded":
            strategy = self.chance.choice(["depth: 1", f'excludedIPs: ["{OFFICE}"]'])
            lines += mapping("sourceCriterion", mapping("ipStrategy", [strategy]))
            gaps.append(self.config.add_gap("an address from X-Forwarded-For", every_request))
        return self.add_middleware(name, "rateLimit", lines, gaps)

    def other_middleware(self) -> str:
        bodies = {
            "secure-headers": ("headers", ["frameDeny: true", "contentTypeNosniff: true"]),
            "gzip": ("compress", ["minResponseBodyBytes: 1200"]),
            "strip-api": ("stripPrefix", ['prefixes: ["/api"]']),
            "busy": ("inFlightReq", ["amount: 50"]),
            "staff-only": ("ipAllowList", [f'sourceRange: ["{OFFICE}", "{MONITOR}"]']),
            "moved": ("redirectRegex", ['regex: "^http://([^/]+)/old/(.*)"', 'replacement: "http://${1}/api/${2}"']),
            "to-https": ("redirectScheme", ["scheme: https"]),
            "cors": ("headers", ['accessControlAllowOriginList: ["*"]', "accessControlAllowMethods: [GET, POST]"]),
            "password": ("basicAuth", ['users: ["staff:{SHA}AAAAAAAAAAAAAAAAAAAAAAAAAAA="]']),
        }
        unknowable = {
            "cors": lambda request: request.method == "OPTIONS",
            "password": every_request,
            "to-https": every_request,
        }
        name = self.chance.choices(list(bodies), [4, 3, 3, 2, 3, 2, 1, 3, 1])[0]
        if name not in self.middlewares:
            gaps = [self.config.add_gap(f"the answers of {name}", unknowable[name])] if name in unknowable else []
            self.add_middleware(name, *bodies[name], gaps)
        return name

    def middleware_list(self, names: list[str], suffix: str = "") -> list[str]:
        lines = []
        for name in names:
            lines.append(f"- {name}{suffix or self.chance.choice(['', '', '@file'])}")
            for gap in self.gaps[name]:
                lines[-1] = gap.mark(lines[-1])
        return mapping("middlewares", lines) if names else []

    def choose_middlewares(self, limit_share: float) -> list[str]:
        names = [self.other_middleware() for _ in range(self.chance.choice([0, 0, 1, 2]))]
        if self.maybe(limit_share):
            names += self.chance.sample(self.limits, min(len(self.limits), self.chance.choice([1, 1, 2])))
        names = list(dict.fromkeys(names))
        self.chance.shuffle(names)
        if names and self.maybe(0.25):
            chain = self.add_middleware(f"chain-{len(self.middlewares)}", "chain", self.middleware_list(names[:2]))
            return [chain, *names[2:]]
        return names

    def caller_rule(self) -> tuple[str, Gap | None]:
        kind = self.chance.choice(["key", "key", "any key", "network", "network", "query", "agent"])
        if kind == "network":
            return self.chance.choice([f"ClientIP(`{OFFICE}`)", f"!ClientIP(`{MONITOR}`)"]), None
        if kind == "query":
            return "Query(`debug`, `1`)", self.config.add_gap(
                "a rule by query", lambda request: "debug" in request.query
            )
        if kind == "agent":
            gap = self.config.add_gap("a rule by user agent", lambda request: request.is_bot)
            return f"HeaderRegexp(`User-Agent`, `{BOT}`)", gap
        self.headers.add("X-Api-Key")
        listed = "(Header(`X-Api-Key`, `key-pro-1`) || Header(`X-Api-Key`, `key-partner`))"
        self.keyed_gap.is_present |= kind == "any key"
        self.second_key_gap.is_present = len(self.headers) > 1
        return listed if kind == "key" else "HeaderRegexp(`X-Api-Key`, `.+`)", None

    def routers(self) -> list[str]:
        self.priorities: set[int] = set()
        lines: list[str] = []
        for host in self.config.hosts:
            host_rules = [self.chance.choice(HOST_RULES[host])] if len(self.config.hosts) > 1 or self.maybe(0.7) else []
            for path_rule in self.chance.sample(PATH_RULES, self.chance.randint(0, 2)):
                lines += self.router([*host_rules, path_rule], 0.75)
            if self.maybe(0.3):
                rule, gap = self.caller_rule()
                lines += self.router([*host_rules, rule], 0.5, gap)
            lines += self.router(host_rules or ["PathPrefix(`/`)"], 0.6 if lines else 1)
        return lines

    def priority(self, rule: str) -> list[str]:
        """By default it is the rule's length. Traefik's order among equals is not documented, so there are none."""
        priority = len(rule) if self.maybe(0.75) else self.chance.choice([1, 10, 50, 100, 1000])
        while priority in self.priorities:
            priority += 1
        self.priorities.add(priority)
        return [f"priority: {priority}"] if priority != len(rule) else []

    def router(self, terms: list[str], limit_share: float, gap: Gap | None = None) -> list[str]:
        rule = " && ".join(terms)
        lines = [f"rule: '{rule}'", *self.priority(rule), "service: app"]
        lines += self.sometimes(0.5, "entryPoints: [web]")
        lines += self.middleware_list(self.choose_middlewares(limit_share))
        if "/healthz" in rule and self.maybe(0.5):
            unlogged = self.config.add_gap("an unlogged router", lambda request: request.path == "/healthz")
            lines = unlogged.mark_all(lines + mapping("observability", ["accessLogs: false"]))
        lines = mapping(f"router-{len(self.priorities)}", lines)
        lines = [self.mark_limit(line) for line in lines] if "X-Api-Key" in rule else lines
        return gap.mark_all(lines) if gap else lines
