"""What people's nginx zones count by, with the `map` and `geo` blocks that each key needs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from configuration import Gap, Generator, indent
from traffic import BOT, MONITOR, OFFICE, PLANS

ADDRESS, API_KEY = "$binary_remote_addr", "$http_x_api_key"


@dataclass
class Key:
    text: str
    logged: list[str] = field(default_factory=list)  # the variables that a log needs, to tell its counters apart
    gap: Gap | None = None


def block(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{", *indent(lines), "}"]


class Keys:
    """Each public method gives the keys of zones that are used together."""

    def __init__(self, generator: Generator) -> None:
        self.chance = generator.chance
        self.config = generator.config
        self.maybe = generator.maybe
        self.fallback_gap = generator.fallback_gap
        self.blocks: list[str] = []
        self.reads_plan = False
        self.lists_keys = False  # whether limits depend on which API key a request has

    def choose(self, count: int) -> list[list[Key]]:
        weights: dict[Callable[[], list[Key]], int] = {
            self.by_address: 8,
            self.by_api_key: 4,
            self.outside_networks: 4,
            self.with_fallback: 4,
            self.by_plan: 4,
            self.key_or_anonymous: 2,
            self.by_bearer_token: 2,
            self.by_server: 2,
            self.by_two_variables: 2,
            self.by_method: 2,
            self.by_path: 2,
            self.except_listed_keys: 2,
            self.by_bot: 1,
            self.by_cookie_or_argument: 1,
            self.by_request_uri: 1,
        }
        return [kind() for kind in self.chance.choices(list(weights), list(weights.values()), k=count)]

    def add_map(self, source: str, name: str, entries: dict[str, str], gap: Gap | None = None) -> str:
        variable = f"${name}_{len(self.blocks)}"
        self.lists_keys |= source == API_KEY and name != "client"
        lines = block(f"map {source} {variable}", [f"{key} {value};" for key, value in entries.items()])
        self.blocks += gap.mark_all(lines) if gap else lines
        return variable

    def by_address(self) -> list[Key]:
        return [Key(self.chance.choice([ADDRESS, ADDRESS, "$remote_addr"]))]

    def by_api_key(self) -> list[Key]:
        return [Key(API_KEY, [API_KEY])]

    def by_server(self) -> list[Key]:
        variable = self.chance.choice(["$server_name", "$host"])
        return [Key(variable, [variable])]

    def by_two_variables(self) -> list[Key]:
        return [self.chance.choice([Key(f"{ADDRESS}$uri"), Key(f"$host{ADDRESS}", ["$host"]), self.key_and_method()])]

    def key_and_method(self) -> Key:
        return Key(f'"{API_KEY}:$request_method"', [API_KEY])

    def by_request_uri(self) -> list[Key]:
        gap = self.config.add_gap("a key with the query in it", lambda request: bool(request.query))
        return [Key(f"{ADDRESS}$request_uri", gap=gap)]

    def outside_networks(self) -> list[Key]:
        variable = f"$limited_{len(self.blocks)}"
        networks = [f"{OFFICE} 0;", f"{MONITOR} 0;", "10.0.0.0/8 0;", "127.0.1.6/32 1;"]
        networks = self.chance.sample(networks, self.chance.randint(1, 4))
        lines, gap = block(f"geo {variable}", ["default 1;", *networks]), None
        if f"{OFFICE} 0;" in networks and "127.0.1.6/32 1;" in networks:
            gap = self.config.add_gap("an exception to an exempt network", lambda r: r.address == "127.0.1.6", "exempt")
        self.blocks += gap.mark_all(lines) if gap else lines
        inner = self.by_api_key()[0] if self.maybe(0.25) else Key(ADDRESS)
        return [Key(self.add_map(variable, "outsider", {"0": '""', "1": inner.text}), inner.logged, gap)]

    def with_fallback(self) -> list[Key]:
        headers = [API_KEY, "$http_authorization", "$http_x_forwarded_for"]
        headers = self.chance.sample(headers, self.chance.randint(1, 2))
        text = self.chance.choice(["$remote_addr", ADDRESS, '""']) if len(headers) > 1 else "$remote_addr"
        self.fallback_gap.is_present = True
        is_readable = text != ADDRESS
        for header in reversed(headers):
            entries = {"default": header, '""': text} if self.maybe(0.7) else {"default": text, '"~.+"': header}
            text = self.add_map(header, "client", entries)
        return [Key(text, [text] if is_readable and self.maybe(0.5) else headers)]

    def key_or_anonymous(self) -> list[Key]:
        anonymous = self.add_map(API_KEY, "anonymous", {"default": '""', '""': ADDRESS})
        return [Key(API_KEY, [API_KEY]), Key(anonymous, [API_KEY])]

    def by_bearer_token(self) -> list[Key]:
        entries = {"default": self.chance.choice(['""', API_KEY]), r'"~^Bearer\s+(.+)$"': "$1"}
        variable = self.add_map("$http_authorization", "token", entries)
        return [Key(variable, [variable])]

    def by_plan(self) -> list[Key]:
        if self.maybe(0.6):
            plan = self.add_map(API_KEY, "plan", {"default": "free", **PLANS})
            logged = [API_KEY, plan] if self.maybe(0.4) else [API_KEY]
        else:
            plan = self.add_map("$http_x_plan", "plan", {"default": "free", "pro": "pro", "partner": "partner"})
            logged = [API_KEY, self.chance.choice([plan, "$http_x_plan"])]
            self.reads_plan = True
        names = ["free", "pro", "partner"][: self.chance.randint(2, 3)]
        return [Key(self.add_map(plan, name, {"default": '""', name: API_KEY}), logged) for name in names]

    def except_listed_keys(self) -> list[Key]:
        entries = {"default": self.chance.choice([API_KEY, ADDRESS]), '"key-partner"': '""'}
        if self.maybe(0.7):
            return [Key(self.add_map(API_KEY, "unlisted", entries), [API_KEY])]
        gap = self.config.add_gap("a pattern of keys", lambda request: request.key.startswith("key-pro"))
        return [Key(self.add_map(API_KEY, "unlisted", {**entries, "~^key-pro": '""'}, gap), [API_KEY], gap)]

    def by_method(self) -> list[Key]:
        entries = [
            {"default": '""', "POST": ADDRESS},
            {"default": ADDRESS, "GET": '""', "HEAD": '""', "OPTIONS": '""'},
            {"default": '""', "~^(POST|PUT|DELETE)$": ADDRESS},
        ]
        return [Key(self.add_map("$request_method", "writer", self.chance.choice(entries)))]

    def by_path(self) -> list[Key]:
        choices = [
            ("$uri", {"default": ADDRESS, "/healthz": '""', r"~\.(css|js)$": '""'}),
            ("$request_uri", {"default": '""', "~^/api/": ADDRESS, "~*^/login": ADDRESS}),
            ('"$request_method:$uri"', {"default": '""', '"~^POST:/(login|api/)"': ADDRESS}),
        ]
        source, entries = self.chance.choice(choices)
        return [Key(self.add_map(source, "visitor", entries))]

    def by_bot(self) -> list[Key]:
        gap = self.config.add_gap("a limit by user agent", lambda request: request.is_bot)
        bots, others = self.chance.choice([(ADDRESS, '""'), ('""', ADDRESS), ("bots", '""')])
        return [Key(self.add_map("$http_user_agent", "bot", {"default": others, f"~*{BOT}": bots}, gap), gap=gap)]

    def by_cookie_or_argument(self) -> list[Key]:
        variable = self.chance.choice(["$cookie_session", "$arg_token"])
        return [Key(variable, [variable])]
