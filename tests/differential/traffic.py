"""The requests of a case: who sends them, a seeded set of them, and how they are sent."""

import http.client
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

LOOPBACK = "127.0.0.1"
REQUEST_COUNT = 200
# Requests are sent one at a time and this far apart, so that a stamp in milliseconds belongs to only one.
PAUSE_S = 0.003
CLOSED = 0  # the status of a request that got no response

OFFICE, MONITOR = "127.0.1.0/24", "127.9.0.1"
ADDRESSES = ["127.0.0.2", "127.0.0.3", "127.0.2.7", "127.0.1.5", "127.0.1.6", MONITOR]
API, WWW, DOCS, APP, UNKNOWN = "api.shop.test", "www.shop.test", "docs.shop.test", "blue.apps.test", "other.test"
HOSTS = [API, WWW, DOCS, APP, UNKNOWN]
KEYS = ["key-ann", "key-bob", "key-pro-1", "key-pro-2", "key-partner"]
PLANS = {"key-ann": "free", "key-pro-1": "pro", "key-pro-2": "pro", "key-partner": "partner"}
ORGS = {"key-ann": "acme", "key-bob": "acme", "key-pro-1": "globex"}
PATHS = [
    *["/", "/", "/index.php", "/upload.php", "/blog/hello", "/docs/", "/docs/missing", "/healthz", "/admin/users"],
    *["/login", "/login", "/login/reset", "/Login", "/static/app.css", "/static/missing.js", "/old/users"],
    *["/api", "/apiary", "/api/", "/api/v1/users", "/api/v1/users/7", "/api/v1/search", "/api/v1/search"],
    *["/api/v1/users/7/orders", "/api/v2/orders", "/api/v2/export.csv"],
]
# Other spellings of those paths, which a gateway may or may not take for the same.
ODD_PATHS = ["//login", "/%6Cogin", "/static/../api/v1/search", "/api//v1/users"]
QUERIES = ["", "", "", "", "page=2", "q=/login", "debug=1", "token=t1", "token=t2&f=a.php"]
METHODS = ["GET"] * 6 + ["POST"] * 3 + ["PUT", "DELETE", "HEAD", "OPTIONS"]
BOT = "ExampleBot"


@dataclass(frozen=True)
class Request:
    address: str
    headers: dict[str, str]
    host_header: str = API
    method: str = "GET"
    path: str = "/"
    query: str = ""
    number: int = 0
    listener: int = 0
    keeps_alive: bool = False  # it uses the connection of the request before it, if that has the same address

    @property
    def host(self) -> str:
        return self.host_header.lower().partition(":")[0]

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def key(self) -> str:
        return self.headers.get("X-Api-Key", "")

    @property
    def is_bot(self) -> bool:
        return self.headers.get("User-Agent") == BOT

    def __str__(self) -> str:
        source = f"from {self.address} to listener {self.listener}"
        return f"#{self.number} {self.method} {self.host_header}{self.target} {source} {self.headers}"


Condition = Callable[[Request], bool]


@dataclass(frozen=True)
class Exchange:
    request: Request
    sent_s: float
    answered_s: float
    status: int
    headers: dict[str, str]  # of the response, with names in lower case

    @property
    def is_from_backend(self) -> bool:
        return "x-backend" in self.headers


def every_request(_: Request) -> bool:
    return True


def key_headers(key: str) -> dict[str, str]:
    """A key, and what an authenticating proxy in front would add to it."""
    headers = {"X-Api-Key": key, "X-Plan": PLANS.get(key, ""), "X-Org": ORGS.get(key, "")}
    return {name: value for name, value in headers.items() if value}


def choose_senders(chance: Random) -> list[Request]:
    """Keys that share an address, a key at two addresses, tokens, browsers, a bot, and callers behind a proxy."""
    keys = [key_headers(key) for key in [*KEYS, chance.choice(KEYS)]]
    tokens = [{"Authorization": f"Bearer tok-{number}"} for number in (1, 2)] + [
        keys[-1] | {"Authorization": "Bearer tok-1"}
    ]
    forwarded = [{"X-Forwarded-For": f"198.51.100.{number}"} for number in (1, 2)]
    # Each header comes up, since a replay takes a field that no line has for a mistake.
    identities = chance.sample(keys, 4) + chance.sample(tokens, 2) + forwarded[: chance.randint(1, 2)]
    identities += [{}, {"User-Agent": BOT}, {"Cookie": "session=s1"}]
    return [Request(chance.choice(ADDRESSES), headers) for headers in identities]


def choose_host_header(chance: Random, hosts: Sequence[str]) -> str:
    host = chance.choice(hosts if hosts and chance.random() < 0.85 else HOSTS)
    return chance.choices([host, host.upper(), f"{host}:8080"], [38, 1, 1])[0]


def choose_requests(chance: Random, hosts: Sequence[str], listener_count: int = 1) -> list[Request]:
    """Short runs of like requests, mostly to `hosts`. Within a run, one thing may change."""
    senders = choose_senders(chance)
    paths = PATHS + ODD_PATHS if chance.random() < 0.04 else PATHS
    requests: list[Request] = []
    while len(requests) < REQUEST_COUNT:
        first = replace(
            chance.choice(senders),
            host_header=choose_host_header(chance, hosts),
            method=chance.choice(METHODS),
            path=chance.choice(paths),
            query=chance.choice(QUERIES),
            listener=chance.randrange(listener_count) if chance.random() < 0.4 else 0,
            keeps_alive=chance.random() < 0.3,
        )
        for _ in range(chance.randint(1, 6)):
            variants = [
                first,
                replace(first, query=chance.choice(QUERIES)),
                replace(first, path=chance.choice(paths)),
                replace(first, address=chance.choice(ADDRESSES)),
            ]
            requests.append(replace(chance.choices(variants, [7, 1, 1, 1])[0], number=len(requests)))
    return requests[:REQUEST_COUNT]


def connect(request: Request, ports: Sequence[int]) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(LOOPBACK, ports[request.listener], 20, (request.address, 0))


def send(connection: http.client.HTTPConnection, request: Request) -> Exchange:
    agent = f"{request.headers.get('User-Agent', 'client')}/n{request.number}"
    headers = {**request.headers, "Host": request.host_header, "User-Agent": agent}
    if request.method == "OPTIONS":
        headers |= {"Origin": f"http://{WWW}", "Access-Control-Request-Method": "POST"}
    sent_s = time.time()
    try:
        connection.request(request.method, request.target, headers=headers)
        response = connection.getresponse()
        response.read()
    except ConnectionError:
        connection.close()
        return Exchange(request, sent_s, time.time(), CLOSED, {})
    received = {name.lower(): value for name, value in response.getheaders()}
    return Exchange(request, sent_s, time.time(), response.status, received)


def can_keep_alive(last: Exchange, request: Request) -> bool:
    """A gateway may close a connection after an answer of its own, without saying so."""
    same_ends = (last.request.address, last.request.listener) == (request.address, request.listener)
    return request.keeps_alive and same_ends and last.status == 200


def send_all(requests: Sequence[Request], ports: Sequence[int]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    connection = None
    for request in requests:
        if connection and not can_keep_alive(exchanges[-1], request):
            connection.close()
            connection = None
        connection = connection or connect(request, ports)
        exchanges.append(send(connection, request))
        time.sleep(PAUSE_S)
    if connection:
        connection.close()
    return exchanges
