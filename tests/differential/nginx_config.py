"""Seeded nginx configurations. No limit refills in under 20 s, and none holds a request."""

import re
from collections.abc import Callable

from configuration import DRY_RUN_HEADER, Configuration, Gap, Generator
from nginx_keys import API_KEY, Key, Keys, block
from traffic import API, APP, BOT, DOCS, LOOPBACK, OFFICE, WWW, Condition, every_request

TEMP_PATHS = [f"{name}_temp_path spool;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
FILES = ["/index.php", "/upload.php", "/static/app.css", "/docs/index.html", "/errors/slow.html"]
COMBINED = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" '
COMBINED += '"$http_user_agent"'
SERVER_NAMES = {
    API: [API, API, API, f"{API} legacy.shop.test", r"~^api\d*\.shop\.test$"],
    WWW: [WWW, f"shop.test {WWW}", ".shop.test", "www.*"],
    DOCS: [DOCS],
    APP: ["*.apps.test", "*.apps.test", r"~^(?<tenant>[a-z]+)\.apps\.test$"],
}
HARMLESS = [
    "client_max_body_size 10m;",
    "proxy_read_timeout 30s;",
    "proxy_buffering off;",
    "proxy_set_header X-Real-IP $remote_addr;",
    "gzip on;",
    "server_tokens off;",
    "limit_req_log_level warn;",
    "# Reviewed with the platform team.",
]


def is_on_disk(path: str) -> bool:
    return any(file == path or file.startswith(path.rstrip("/") + "/") for file in FILES)


class Nginx(Generator):
    def generate(self) -> Configuration:
        self.keys = Keys(self)
        self.zone_groups = [
            {f"zone{group}{'abc'[number]}": key for number, key in enumerate(keys)}
            for group, keys in enumerate(self.keys.choose(self.chance.randint(1, 3)))
        ]
        self.used_zones: dict[str, Key] = {}
        self.status = self.chance.choice([429, 429, 429, 503, 444])
        self.config.refusal_statuses = {429, 503, 444, 0}
        self.has_dry_run = self.maybe(0.06)
        self.tests_host = self.tests_key = False
        self.hosts_gap = self.add_limit_gap("hosts that the log does not record", every_request, "host")
        self.durations_gap = self.add_limit_gap(
            "a cap in flight with no durations logged", every_request, "request_time"
        )
        self.plans_gap = self.add_limit_gap(
            "a plan header beside a list of keys", lambda r: bool(r.key), "listed callers"
        )
        servers = self.servers()
        inherited = self.limits(0.3 if self.used_zones else 1)
        http = [*TEMP_PATHS, *self.log(), *self.settings(), *self.included("conf.d/limits.conf", self.zones())]
        http += [*inherited, "", *servers]
        self.config.add_file("nginx.conf", ["events {}", "", *block("http", http)])
        for file in FILES:
            self.config.add_file(f"html{file}", ["text"])
        return self.config

    def included(self, name: str, lines: list[str], share: float = 0.3) -> list[str]:
        if name in self.config.files or not self.maybe(share):
            return lines
        self.config.add_file(name, lines)
        return [f"include {name.replace('conf.d/limits', 'conf.d/*')};"]

    def settings(self) -> list[str]:
        lines = ["root html;", f"upstream app {{ server {LOOPBACK}:{self.ports.backend}; }}"]
        lines += self.chance.sample(HARMLESS, 2)
        lines += [f"limit_req_status {self.status};"] if self.status != 503 else []
        lines += [f"add_header {DRY_RUN_HEADER} $limit_req_status always;"] if self.has_dry_run else []
        cap = self.sometimes(0.1, "limit_conn_zone $binary_remote_addr zone=busy:1m;", "limit_conn busy 50;")
        self.durations_gap.is_present = bool(cap) and not self.logs_durations
        return lines + self.durations_gap.mark_all(cap)

    def zones(self) -> list[str]:
        lines = [self.mark_limit(line) for line in self.keys.blocks]
        for name, key in (zone for group in self.zone_groups for zone in group.items()):
            line = f"limit_req_zone {key.text} zone={name}:1m rate={self.chance.randint(1, 3)}r/m;"
            lines.append(self.marked(line, key))
        return lines

    def marked(self, line: str, key: Key) -> str:
        line = self.mark_limit(line)
        return key.gap.mark(line) if key.gap else line

    def limits(self, share: float) -> list[str]:
        if not self.maybe(share):
            return []
        lines = []
        for group in self.chance.sample(self.zone_groups, min(len(self.zone_groups), self.chance.choice([1, 1, 2]))):
            self.used_zones |= group
            for name, key in group.items():
                burst = self.size() - 1
                options = f" burst={burst} {'nodelay' if self.maybe(0.9) else f'delay={burst}'}" if burst else ""
                lines.append(self.marked(f"limit_req zone={name}{options};", key))
        return lines

    def log(self) -> list[str]:
        wanted = sorted({variable for key in self.used_zones.values() for variable in key.logged} - {"$host"})
        wanted += [API_KEY] if self.tests_key and API_KEY not in wanted else []
        self.second_key_gap.is_present = self.keys.lists_keys and bool(set(wanted) - {API_KEY, "$server_name"})
        self.plans_gap.is_present = self.keys.lists_keys and self.keys.reads_plan
        self.unlogged_gap.is_present = bool(wanted) and self.maybe(0.05)
        wanted = [] if self.unlogged_gap.is_present else wanted
        if self.maybe(0.93 if self.server_count > 1 else 0.4) or self.counts_by_host():
            wanted.append("$host")
        self.hosts_gap.is_present = "$host" not in wanted and (self.server_count > 1 or self.tests_host)
        wanted += ["$limit_req_status"] if self.has_dry_run or self.maybe(0.3) else []
        lines = [f"log_format main {self.log_format(wanted)};", *self.access_log()]
        self.logs_durations = "$request_time" in lines[0]
        return [self.mark_limit(line) for line in lines]

    def counts_by_host(self) -> bool:
        return any("$host" in key.logged for key in self.used_zones.values())

    def log_format(self, variables: list[str]) -> str:
        kind = self.chance.choice(["combined", "timed", "timed", "json"])
        if kind == "json":
            usual = ["$msec", "$request_time", "$remote_addr", "$request_method", "$request_uri", "$status"]
            return "escape=json '{" + ",".join(f'"{name[1:]}":"{name}"' for name in usual + variables) + "}'"
        times = " $msec $request_time" if kind == "timed" else ""
        return f"'{COMBINED}{times}" + "".join(f' "{name}"' for name in variables) + "'"

    def access_log(self) -> list[str]:
        if not self.maybe(0.06):
            return [f"access_log access.log main{self.chance.choice(['', '', ' buffer=32k'])};"]
        gap = self.config.add_gap("a conditional log", lambda request: request.path.startswith(("/healthz", "/static")))
        lines = block("map $request_uri $loggable", ["default 1;", "~^/(healthz|static) 0;"])
        return gap.mark_all([*lines, "access_log access.log main if=$loggable;"])

    def servers(self) -> list[str]:
        hosts = self.config.hosts = self.chance.sample(list(SERVER_NAMES), self.chance.choice([1, 1, 2, 2, 3]))
        default = self.chance.choice([*hosts, "the first", "its own"])
        listen = f"listen {LOOPBACK}:{self.ports.listeners[0]}"
        servers = []
        for host in hosts:
            head = [f"{listen}{' default_server' * (host == default)};"]
            lines = self.hosts_gap.mark_all(block("server", [*head, self.server_name(host), *Server(self).body()]))
            servers.append(self.included(f"sites-enabled/{host}.conf", lines))
        if default == "its own":
            lines = block("server", [f"{listen} default_server;", "server_name _;", "return 404;"])
            servers.insert(self.chance.randint(0, len(servers)), self.hosts_gap.mark_all(lines))
        if self.maybe(0.15):
            servers.insert(self.chance.randint(0, len(servers)), self.redirecting_server())
        self.server_count = len(servers)
        return [line for server in servers for line in [*server, ""]]

    def server_name(self, host: str) -> str:
        line = f"server_name {self.chance.choice(SERVER_NAMES[host])};"
        if "~" not in line:
            return line
        return self.config.add_gap("a regex for hosts", lambda request: request.host == host).mark(line)

    def redirecting_server(self) -> list[str]:
        """The port that sends browsers on to HTTPS."""
        self.config.listener_count = 2
        lines = [f"listen {LOOPBACK}:{self.ports.listeners[1]};", f"server_name {' '.join(self.config.hosts)};"]
        lines += self.sometimes(0.5, "access_log off;") + ["return 301 https://$host$request_uri;"]
        if "access_log off;" in lines:
            return block("server", lines)
        gap = self.config.add_gap("two ports in one log", lambda request: request.listener == 1)
        return gap.mark_all(block("server", lines))


class Server:
    """The body of one `server` block."""

    def __init__(self, nginx: Nginx) -> None:
        self.nginx = nginx
        self.chance, self.maybe, self.sometimes, self.limits = nginx.chance, nginx.maybe, nginx.sometimes, nginx.limits
        self.needed: dict[str, list[str]] = {}  # the locations that others send requests to

    def gap(self, name: str, meets: Condition) -> Gap:
        return self.nginx.config.add_gap(name, meets)

    def body(self) -> list[str]:
        lines = self.limits(0.3) + self.early_answers() + self.refusal_page()
        lines += self.sometimes(0.5 * self.nginx.has_dry_run, "limit_req_dry_run on;")
        kinds: list[Callable[[], list[str]]] = [self.api, self.api, self.login, self.static, self.health, self.admin]
        kinds += [self.old_paths, self.docs, self.users, self.php]
        locations = [kind() for kind in dict.fromkeys(self.chance.sample(kinds, self.chance.randint(1, 5)))]
        locations += [self.root()] if self.maybe(0.9) else []
        locations += self.needed.values()
        self.chance.shuffle(locations)
        return lines + [line for location in locations for line in location]

    def proxy(self, limit_share: float) -> list[str]:
        lines = (
            self.limits(limit_share)
            + self.sometimes(0.04, "limit_req_status 429;")
            + self.sometimes(0.3, self.chance.choice(HARMLESS))
        )
        proxy = ["proxy_set_header Host $host;", "proxy_pass http://app;"]
        return lines + (proxy if self.maybe(0.8) else self.shared_proxy(proxy))

    def shared_proxy(self, lines: list[str]) -> list[str]:
        self.nginx.config.add_file("snippets/proxy.conf", lines)
        return ["include snippets/proxy.conf;"]

    def need(self, name: str, limit_share: float = 0.7) -> str:
        if name not in self.needed:
            self.needed[name] = block(f"location {name}", self.proxy(limit_share))
        return name

    def early_answers(self) -> list[str]:
        lines = self.sometimes(0.08, "if ($request_method !~ ^(GET|HEAD|POST)$) { return 405; }")
        lines += self.sometimes(0.05, "rewrite ^/old/(.*)$ /api/v1/$1 last;")
        lines += self.sometimes(0.04, "rewrite ^/blog/(.*)$ https://blog.shop.test/$1 permanent;")
        if self.maybe(0.05):
            self.nginx.tests_host = True
            lines.append(f"if ($host = {WWW}) {{ return 301 https://shop.test$request_uri; }}")
        if self.maybe(0.06):
            gap = self.gap("an answer by user agent", lambda request: request.is_bot)
            lines.append(gap.mark(f"if ($http_user_agent ~* ({BOT}|scanner)) {{ return 403; }}"))
        return lines

    def refusal_page(self) -> list[str]:
        status = self.nginx.status
        if status == 444 or not self.maybe(0.25):
            return []
        if self.maybe(0.4):
            self.needed["page"] = block("location = /errors/slow.html", ["internal;"])
            gap = self.gap(
                "a refusal that is logged as a GET with no query", lambda r: bool(r.query) or r.method != "GET"
            )
            return [gap.mark(f"error_page {status} /errors/slow.html;")]
        lines = self.sometimes(0.5, "add_header Retry-After 30 always;")
        self.needed["page"] = block("location @slow_down", [*lines, """return 429 '{"error": "slow down"}';"""])
        return [f"error_page {status} {self.chance.choice(['=', '=429'])} @slow_down;"]

    def root(self) -> list[str]:
        kind = self.chance.choice(["proxy", "proxy", "proxy", "named", "named", "front", "front", "index", "closed"])
        if kind == "proxy":
            return block("location /", self.proxy(0.5))
        if kind == "closed":
            return block("location /", [*self.limits(0.3), "return 404;"])
        if kind == "named":
            return block("location /", [*self.limits(0.25), self.try_files("$uri", self.need("@app"))])
        self.php()
        gap = self.gap("an index file", lambda request: request.path.endswith("/"))
        lines = [*self.limits(0.25), gap.mark(f"index {self.chance.choice(['index.php', 'index.html index.php'])};")]
        if kind == "front":
            lines.append(gap.mark(self.try_files("$uri $uri/", "/index.php$is_args$args")))
        return block("location /", lines)

    def try_files(self, files: str, fallback: str) -> str:
        gap = self.gap("a file that exists", lambda request: is_on_disk(request.path))
        return gap.mark(f"try_files {files} {fallback};")

    def php(self) -> list[str]:
        self.need(r"~ \.php$")
        return []

    def api(self) -> list[str]:
        lines = self.proxy(0.85)
        if self.maybe(0.2):
            lines.insert(0, "if ($request_method = OPTIONS) { return 204; }")
        if self.maybe(0.08):
            gap = self.gap("an answer to requests with no key", lambda request: not request.key)
            self.nginx.tests_key = self.nginx.keyed_gap.is_present = self.nginx.keys.lists_keys = True
            lines.insert(0, gap.mark('if ($http_x_api_key = "") { return 401; }'))
        if self.maybe(0.05):
            gap = self.gap("an answer by argument", lambda request: "debug" in request.query)
            lines.insert(0, gap.mark("if ($arg_debug) { return 403; }"))
        if self.maybe(0.08):
            lines += block("limit_except GET POST", ["deny all;"])
        for head in self.chance.sample(["/api/v1/search", r"~ \.csv$", "/api/v2/"], self.chance.choice([0, 0, 1, 2])):
            lines += block(f"location {head}", self.proxy(0.6))
        return block(f"location {self.chance.choice(['/api/', '/api/', '/api', '^~ /api/'])}", lines)

    def users(self) -> list[str]:
        head = self.chance.choice([r"~ ^/api/v\d+/users/(\d+)$", "~ ^/api/v1/(users|search)", "/api/v1/users"])
        return block(f"location {head}", self.proxy(0.7))

    def login(self) -> list[str]:
        head = self.chance.choice(["= /login", "/login", "~* ^/login", "~ ^/(login|register)$"])
        if self.maybe(0.8):
            return block(f"location {head}", self.proxy(0.9))
        # An `if` cannot hold a limit, so people send the requests to a location that can.
        lines = [f"error_page 418 = {self.need('@writes', 1)};", "if ($request_method = POST) { return 418; }"]
        return block(f"location {head}", lines + self.proxy(0.2))

    def unlogged(self, pattern: str) -> list[str]:
        if not self.maybe(0.5):
            return []
        gap = self.gap("an unlogged path", lambda request: bool(re.search(pattern, request.path)))
        return [gap.mark("access_log off;")]

    def static(self) -> list[str]:
        head = self.chance.choice(["/static/", "^~ /static/", r"~* \.(css|js|png)$"])
        lines = ["expires 7d;", *self.unlogged("^/static/"), *self.limits(0.15)]
        return block(f"location {head}", lines + self.sometimes(0.4, "try_files $uri =404;"))

    def health(self) -> list[str]:
        answer = ['return 200 "ok";'] if self.maybe(0.6) else self.proxy(0.1)
        return block("location = /healthz", self.unlogged("^/healthz$") + answer)

    def admin(self) -> list[str]:
        guards = [[f"allow {OFFICE};", "deny all;"], ['auth_basic "staff";', "auth_basic_user_file html/index.php;"]]
        return block("location /admin/", self.chance.choice([*guards, ["internal;"]]) + self.proxy(0.5))

    def old_paths(self) -> list[str]:
        flag = self.chance.choice(["last", "last", "break", "permanent"])
        return block("location /old/", [f"rewrite ^/old/(.*)$ /api/v1/$1 {flag};", *self.proxy(0.3)])

    def docs(self) -> list[str]:
        gap = self.gap("a page for the backend's errors", lambda request: request.path == "/docs/missing")
        lines = gap.mark_all(["proxy_intercept_errors on;", f"error_page 404 = {self.need('@app')};"])
        return block("location /docs/", lines + self.proxy(0.2))
