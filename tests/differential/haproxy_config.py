"""Seeded HAProxy configurations. Periods are ten minutes or more, so that no run crosses the edge of one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from configuration import Configuration, Gap, Generator, indent
from traffic import API, APP, BOT, CLOSED, DOCS, LOOPBACK, MONITOR, OFFICE, WWW, Condition, every_request

SLOT_COUNT = 3
ARGUMENT = "url_param(token)"
GLOBAL = ["global", *indent(["log stdout format raw local0", "nbthread 1", "maxconn 200"])]
DEFAULTS = ["mode http", "log global", "option dontlognull", "timeout connect 5s", "timeout client 30s"]
DEFAULTS += ["timeout server 30s", "timeout tarpit 1ms"]
HARMLESS = [
    "option forwardfor",
    "http-request set-header X-Forwarded-Proto http",
    "http-request del-header X-Debug",
    "http-response set-header X-Frame-Options DENY",
    "compression algo gzip",
    "# Reviewed with the platform team.",
]
TESTS = {
    "is_api": ["path_beg /api/", "path -m beg /api/v1/ /api/v2/", "path_reg ^/api/v[0-9]+/", "path_dir api"],
    "is_login": ["path /login", "path_beg -i /login", "path -i /login /register", "url_beg /login"],
    "is_search": ["path_end /search .csv", "path_sub search"],
    "is_static": ["path_end .css .js", "path_beg /static/"],
    "is_write": ["method POST PUT DELETE", "method POST"],
    "is_trusted": [f"src {OFFICE}", f"src {MONITOR} 10.0.0.0/8", "src -f trusted.lst"],
    "is_partner": ["req.hdr(x-api-key) -m str key-partner", "hdr(X-Api-Key) -f partners.lst"],
    "has_key": ["req.hdr(x-api-key) -m found"],
    "for_api": [f"hdr(host) -i {API}", "hdr_beg(host) -i api.", f"req.hdr(host),field(1,:),lower -m str {API}"],
    "for_site": [f"hdr(host) -i {WWW} {DOCS}", "hdr_end(host) -i .apps.test", f"hdr_dom(host) -i {WWW}"],
}
CONDITIONS = [
    *["is_api", "is_api", "is_login", "is_login is_write", "is_search", "!is_static", "is_write", "METH_POST"],
    *["!is_trusted", "!is_trusted", "is_api !is_trusted", "!is_partner", "has_key", "!has_key", "for_api", "for_site"],
    *["for_api is_api", "is_login || is_search", "!for_api !is_static"],
]
LISTS = {
    "trusted.lst": ["# the office and the monitor", OFFICE, MONITOR],
    "partners.lst": ["key-partner", "key-pro-2"],
    "paths.map": ["/api/v1/search 2", "/api/ 6", "/login 1"],
    "keys.map": ["key-pro-1 9", "key-pro-2 9", "key-partner 14"],
}


@dataclass
class Key:
    sample: str
    table_type: str
    preparation: list[str] = field(default_factory=list)
    gap: Gap | None = None


@dataclass
class Proxy:
    """The rules of a frontend or backend. HAProxy runs each list before the next."""

    table: list[str] = field(default_factory=list)
    acls: dict[str, str] = field(default_factory=dict)
    tcp_rules: list[str] = field(default_factory=list)
    http_rules: list[str] = field(default_factory=list)
    switching_rules: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [*self.table, *self.acls.values(), *self.tcp_rules, *self.http_rules, *self.switching_rules]


class Haproxy(Generator):
    def generate(self) -> Configuration:
        self.config.hosts = [API, self.chance.choice([WWW, DOCS, APP])]
        self.config.refusal_statuses = {429, 403, 500, 503, CLOSED}
        self.frontend, self.api_backend = Proxy(), Proxy()
        self.sections: list[str] = []
        self.reads_argument = False
        self.port_gap = self.config.add_gap(
            "a Host with a port or in capitals", lambda r: r.host_header != r.host, "port"
        )
        self.headers: set[str] = set()  # those that the rules read
        self.order_gap = self.add_limit_gap("a test that comes after another limit's", every_request, "order")
        self.rewrite_gap = self.add_limit_gap("a key from a rewritten path", lambda r: "/old/" in r.path, "rewritten")
        self.add_early_answers()
        for slot in range(self.chance.choice([1, 1, 2, 2, SLOT_COUNT])):
            self.add_limit(slot)
            self.add_early_answers(0.3)
        self.add_switching()
        frontend = [f"bind {LOOPBACK}:{self.ports.listeners[0]}", *self.log()]
        self.frontend.http_rules += self.chance.sample(HARMLESS, 2)
        server = f"server app1 {LOOPBACK}:{self.ports.backend}"
        lines = [*GLOBAL, "", "defaults", *indent([*DEFAULTS, "option httplog"]), ""]
        lines += [self.mark_limit("frontend web"), *indent(frontend + self.frontend.lines()), ""]
        lines += ["backend site", *indent([server]), "", "backend api", *indent([*self.api_backend.lines(), server])]
        self.config.add_file("haproxy.cfg", lines + self.sections)
        return self.config

    def gap(self, name: str, meets: Condition) -> Gap:
        return self.config.add_gap(name, meets)

    def log(self) -> list[str]:
        self.second_key_gap.is_present = self.reads_argument or bool(self.headers - {"Host", "X-Api-Key"})
        self.unlogged_gap.is_present = self.maybe(0.07)
        if not self.unlogged_gap.is_present:
            headers = sorted(self.headers | set(self.sometimes(0.3, "Host", "User-Agent")))
        else:
            headers, self.reads_argument = [], False
        self.frontend.http_rules[:0] = [f"http-request capture {ARGUMENT} len 64"] * self.reads_argument
        kind = self.chance.choice(["header", "header", "rule", "format"])
        if kind == "rule":
            self.frontend.http_rules[:0] = [f"http-request capture req.hdr({name}) len 64" for name in headers]
            return []
        lines = [f"capture request header {name} len 64" for name in headers]
        if kind == "format":
            captures = "".join(
                f" %{{+Q}}[capture.req.hdr({number})]" for number in range(len(headers) + self.reads_argument)
            )
            lines.append(self.mark_limit(f'log-format "%ci:%cp [%tr] %ft %b/%s %Ta %ST %B %ts %{{+Q}}r{captures}"'))
        if self.maybe(0.03):
            lines.append(self.gap("a log of errors only", every_request).mark("option dontlog-normal"))
        return lines

    def term(self, proxy: Proxy, word: str) -> str:
        """A named ACL, which it declares, or the same test in braces."""
        name = word.lstrip("!")
        if name not in TESTS:
            return word
        test = self.chance.choice(TESTS[name])
        if test.endswith(".lst"):
            self.add_list(test.split()[-1])
        self.keyed_gap.is_present |= name == "has_key"
        is_header = "hdr" in test
        if is_header:
            self.headers.add("Host" if name.startswith("for_") else "X-Api-Key")
        if name in proxy.acls or self.maybe(0.7):
            line = f"acl {name} {test}"
            line = self.port_gap.mark(line) if name.startswith("for_") else line
            proxy.acls.setdefault(name, self.mark_limit(line) if is_header else line)
            return word
        term = word.replace(name, f"{{ {test} }}")
        return self.port_gap.mark(term) if name.startswith("for_") else term

    def add_list(self, name: str) -> str:
        self.config.add_file(name, LISTS[name])
        return name

    def condition(self, proxy: Proxy, words: str) -> str:
        return " ".join(self.term(proxy, word) for word in words.split())

    def add_early_answers(self, scale: float = 1) -> None:
        rules = {
            'return status 200 content-type text/plain string "ok" if { path /healthz }': "",
            "redirect prefix /api/v1 code 301 if { path_beg /old/ }": "",
            "return status 204 if METH_OPTIONS": "",
            "deny deny_status 404 if { path_beg /admin }": "!is_trusted",
            "allow if": self.chance.choice(["is_trusted", "is_static", "is_partner"]),
            "redirect location https://shop.test/ if": "for_site",
            r"replace-path ^/old/(.*) /api/v1/\1": "",
        }
        for rule, words in rules.items():
            if self.maybe(0.08 * scale):
                self.rewrite_gap.is_present |= rule.startswith("replace-path")
                line = f"http-request {rule} {self.condition(self.frontend, words)}".rstrip()
                self.frontend.http_rules.append(self.mark_limit(line) if words else line)
        if self.maybe(0.06 * scale):
            gap = self.gap("an answer by user agent", lambda request: request.is_bot)
            line = f"http-request deny deny_status 410 if {{ hdr_sub(user-agent) -i {BOT} }}"
            self.frontend.http_rules.append(gap.mark(line))
        if self.maybe(0.08 * scale):
            gap = self.gap("an unlogged path", lambda request: request.path.startswith(("/static/", "/healthz")))
            line = "http-request set-log-level silent if { path_beg /static/ /healthz }"
            self.frontend.http_rules.append(gap.mark(line))

    def add_switching(self) -> None:
        if self.api_backend.lines() or self.maybe(0.4):
            condition = self.condition(self.frontend, self.chance.choice(["is_api", "for_api"]))
            line = self.mark_limit(f"use_backend api if {condition}")
            self.frontend.switching_rules.insert(0 if self.maybe(0.3) else SLOT_COUNT, line)
        self.frontend.switching_rules.append("default_backend site")
        if self.maybe(0.08):
            gap = self.gap("a monitor that is counted and not logged", lambda request: request.target == "/healthz")
            self.frontend.switching_rules.append(gap.mark("monitor-uri /healthz"))

    def choose_key(self, slot: int) -> Key:
        kind = self.chance.choice(["src"] * 7 + ["header"] * 4 + ["fallback"] * 2 + ["url", "path", "host", "argument"])
        if kind == "src":
            return Key("src", self.chance.choice(["ip", "ipv6"]))
        if kind == "path":
            return Key("path", "string len 128")
        if kind == "argument":
            self.reads_argument = True
            return Key(ARGUMENT, "string len 64")
        if kind in ("url", "host"):
            self.headers.add("Host")
            sample, table_type = (
                ("base32+src", "binary len 20") if kind == "url" else ("req.hdr(host),lower", "string len 64")
            )
            return Key(sample, table_type, gap=self.port_gap)
        headers = self.chance.sample(["X-Api-Key", "X-Api-Key", "Authorization", "X-Forwarded-For"], 2)
        if kind == "header":
            self.headers.add(headers[0])
            return Key(f"req.hdr({headers[0]})", "string len 64")
        headers = list(dict.fromkeys(headers[: self.chance.randint(1, 2)]))
        self.headers.update(headers)
        self.fallback_gap.is_present = True
        variable = f"txn.client{slot}"
        first, *others = [f"req.hdr({name})" for name in headers] + ["src"]
        rules = [f"http-request set-var({variable}) {first}"]
        rules += [f"http-request set-var({variable}) {other} unless {{ var({variable}) -m found }}" for other in others]
        return Key(f"var({variable})", "string len 64", rules)

    def add_table(self, proxy: Proxy, slot: int, key: Key, counters: str, gap: Gap | None) -> str:
        """Returns the table's name, or nothing for the proxy's own."""
        line = f"stick-table type {key.table_type} size 10k expire 3h store {counters}"
        line = gap.mark(line) if gap else line
        if not proxy.table and self.maybe(0.5):
            proxy.table.append(line)
            return ""
        if self.maybe(0.85):
            self.sections += ["", f"backend rates{slot}", *indent([line])]
            return f"rates{slot}"
        self.sections += ["", f"backend st_{slot}", *indent(["# Holds a table, and has no servers.", line])]
        return f"st_{slot}"

    def add_limit(self, slot: int) -> None:
        weights: dict[Callable[[Limit], None], int] = {
            Limit.track_then_deny: 12,
            Limit.deny_then_track: 3,
            Limit.from_map: 3,
            Limit.two_thresholds: 2,
            Limit.by_backend_switch: 3,
            Limit.in_tcp_content_rules: 2,
            Limit.for_each_connection: 1,
            Limit.by_other_counter: 1,
        }
        kind = self.chance.choices(list(weights), list(weights.values()))[0]
        kind(Limit(self, slot))


class Limit:
    """One table and its rules. Each public method writes them in one shape."""

    def __init__(self, haproxy: Haproxy, slot: int) -> None:
        self.haproxy, self.chance, self.maybe, self.slot = haproxy, haproxy.chance, haproxy.maybe, slot
        self.proxy = haproxy.frontend
        self.period = self.chance.choice(["10m", "1h", "1800s"])
        self.rate = self.chance.choice([f"sc_http_req_rate({slot})", f"sc{slot}_http_req_rate"])
        self.gap: Gap | None = None
        self.table = ""

    def marked(self, line: str) -> str:
        line = self.haproxy.mark_limit(line)
        return self.gap.mark(line) if self.gap else line

    def prepare(self, key: Key | None = None, counters: str = "") -> None:
        self.key = key or self.haproxy.choose_key(self.slot)
        self.gap = self.gap or self.key.gap
        counters = counters or f"http_req_rate({self.period})" + self.chance.choice(["", "", ",conn_cur,bytes_out_cnt"])
        self.table = self.haproxy.add_table(self.proxy, self.slot, self.key, counters, self.gap)
        self.proxy.http_rules += map(self.marked, self.key.preparation)

    def choose_condition(self, share: float) -> str:
        return self.haproxy.condition(self.proxy, self.chance.choice(CONDITIONS)) if self.maybe(share) else ""

    def tracking(self, rule_set: str, condition: str = "") -> str:
        table = f" table {self.table}" if self.table else ""
        return self.marked(f"{rule_set} track-sc{self.slot} {self.key.sample}{table}{condition and ' if '}{condition}")

    def excess(self, rate: str, condition: str = "") -> str:
        """The condition of a refusal. An `||` binds least, so each alternative needs the test of the rate."""
        test = f"{rate} {self.chance.choice(['gt', 'gt', 'gt', 'ge'])} {self.haproxy.size() + 1}"
        term = f"{{ {test} }}"
        if self.maybe(0.3):
            term = f"too_fast{len(self.proxy.acls)}"
            self.proxy.acls[term] = self.marked(f"acl {term} {test}")
        return " || ".join(f"{alternative} {term}".strip() for alternative in condition.split(" || "))

    def refusal(self, condition: str) -> str:
        actions = ["deny deny_status 429"] * 5 + ["deny", "deny status 503", "tarpit", "tarpit deny_status 429"]
        actions += ['return status 429 content-type text/plain string "slow down" hdr Retry-After 30', "reject"]
        return self.marked(f"http-request {self.chance.choice(actions)} if {condition}")

    def maybe_move_to_backend(self) -> None:
        self.proxy = self.haproxy.api_backend if self.maybe(0.2) else self.proxy

    def track_then_deny(self) -> None:
        self.maybe_move_to_backend()
        self.prepare()
        tracked = self.choose_condition(0.55)
        denied = tracked if tracked and self.maybe(0.5) else self.choose_condition(0.3)
        self.proxy.http_rules += [self.tracking("http-request", tracked), self.refusal(self.excess(self.rate, denied))]

    def deny_then_track(self) -> None:
        self.maybe_move_to_backend()
        self.prepare()
        rate = f"{self.key.sample},table_http_req_rate({self.table or self.own_table()})"
        if self.key.sample == "src" and self.maybe(0.6):
            rate = f"src_http_req_rate({self.table})" if self.table else "src_http_req_rate"
        condition = self.choose_condition(0.5)
        self.proxy.http_rules += [self.refusal(self.excess(rate, condition)), self.tracking("http-request", condition)]

    def own_table(self) -> str:
        return "web" if self.proxy is self.haproxy.frontend else "api"

    def from_map(self) -> None:
        if self.maybe(0.5):
            self.prepare()
            allowed = f"path,map_beg({self.haproxy.add_list('paths.map')},12)"
        else:
            self.haproxy.headers.add("X-Api-Key")
            self.prepare(Key("req.hdr(x-api-key)", "string len 64"))
            allowed = f"req.hdr(x-api-key),map_str_int({self.haproxy.add_list('keys.map')},3)"
        limit, rate = f"txn.allowed{self.slot}", f"txn.rate{self.slot}"
        self.proxy.http_rules += [
            self.tracking("http-request"),
            self.marked(f"http-request set-var({limit}) {allowed}"),
            self.marked(f"http-request set-var({rate}) {self.rate}"),
            self.refusal(f"{{ var({limit}),sub({rate}) lt 0 }}"),
        ]

    def two_thresholds(self) -> None:
        self.prepare()
        name = self.chance.choice(["is_write", "is_login", "has_key", "is_partner", "is_trusted"])
        self.proxy.http_rules.append(self.tracking("http-request"))
        for word in (name, self.chance.choice(["", f"!{name}"])):
            self.proxy.http_rules.append(self.refusal(self.excess(self.rate, self.haproxy.condition(self.proxy, word))))

    def by_backend_switch(self) -> None:
        self.prepare()
        self.proxy.http_rules.append(self.tracking("http-request", self.choose_condition(0.4)))
        self.haproxy.order_gap.is_present = True
        name, condition = f"slow_down{self.slot}", self.excess(self.rate, self.choose_condition(0.3))
        self.proxy.switching_rules.append(self.marked(f"use_backend {name} if {condition}"))
        answers = ["http-request deny deny_status 429", "http-request tarpit", "# With no server, the answer is 503."]
        self.haproxy.sections += ["", f"backend {name}", *indent([self.chance.choice(answers)])]

    def in_tcp_content_rules(self) -> None:
        self.prepare(Key("src", "ip"))
        self.haproxy.order_gap.is_present = True
        rules = ["tcp-request inspect-delay 5s", self.tracking("tcp-request content")]
        if self.maybe(0.5):
            self.proxy.http_rules.append(self.refusal(self.excess(self.rate, self.choose_condition(0.3))))
        else:
            rate = f"src_http_req_rate({self.table})" if self.table else "src_http_req_rate"
            self.gap = self.haproxy.gap("a refusal that is logged without its request", every_request)
            rules.insert(self.chance.randint(1, 2), self.marked(f"tcp-request content reject if {self.excess(rate)}"))
        self.proxy.tcp_rules += rules

    def for_each_connection(self) -> None:
        rejects_connections = self.maybe(0.5)
        if rejects_connections:
            self.gap = self.haproxy.gap("a test for each connection", every_request)
        self.prepare(Key("src", "ip"))
        self.haproxy.order_gap.is_present = True
        rules = [self.tracking("tcp-request connection")]
        if rejects_connections:
            rules.append(self.marked(f"tcp-request connection reject if {self.excess(self.rate)}"))
        else:
            self.proxy.http_rules.append(self.refusal(self.excess(self.rate)))
        self.proxy.tcp_rules[:0] = rules

    def by_other_counter(self) -> None:
        self.gap = self.haproxy.gap("a counter of errors or connections", every_request)
        counter = self.chance.choice(["http_err_rate", "conn_rate"])
        self.prepare(Key("src", "ip"), f"{counter}({self.period})")
        self.proxy.http_rules += [
            self.tracking("http-request"),
            self.refusal(self.excess(f"sc_{counter}({self.slot})")),
        ]
