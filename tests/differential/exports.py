"""Holds `export` to the policy: the gateway that runs it must answer as a replay of the policy does."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from configuration import Configuration, indent
from haproxy_config import DEFAULTS, GLOBAL
from judge import Case, Comparison, Result, judge
from nginx_config import TEMP_PATHS
from nginx_keys import block
from policies import POLICY, Limit, Policy
from program import Decision, ratefit, replay
from traefik_config import NO_TELEMETRY, PROVIDER, mapping, service
from traffic import HOSTS, LOOPBACK, Exchange, Request, choose_requests

SENT = "sent.csv"
RETRY_AFTER_SLACK_S = 2  # the replay has the times of sending, and both sides round up


def export(case: Case, policy: Policy, config: Configuration) -> list[str]:
    """Adds the export to `config`, within the least that the gateway needs to run it. Returns the notices."""
    listen, backend = f"{LOOPBACK}:{case.ports.listeners[0]}", f"{LOOPBACK}:{case.ports.backend}"
    options = ["--tier", "X-Plan"] if policy.reads_plan else []
    options += ["--listen", listen, "--backend", backend] if case.gateway.name == "haproxy" else []
    output = ratefit(case.folder, "export", case.gateway.name, "--policy", POLICY, *options)
    lines = output.text.splitlines()
    if case.gateway.name == "nginx":
        server = block(
            "server",
            [f"listen {listen};", f"location / {{ proxy_pass http://{backend}; }}"],
        )
        config.add_file("limits.conf", lines)
        lines = ["events {}", *block("http", [*TEMP_PATHS, "access_log off;", "include limits.conf;", *server])]
    elif case.gateway.name == "haproxy":
        lines = [*GLOBAL, "defaults", *indent(DEFAULTS), *lines]
    else:
        config.add_file("dynamic/limits.yml", lines)
        config.add_file("dynamic/app.yml", mapping("http", service(case.ports.backend)))
        lines = [NO_TELEMETRY, f'entryPoints: {{web: {{address: "{listen}"}}}}', *PROVIDER]
    config.add_file(case.gateway.main_file, lines)
    return output.notices


def write_sent(path: Path, exchanges: Sequence[Exchange], headers: list[str]) -> None:
    """A log of what was sent, which owes nothing to the gateway."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        fields = [f"http_{name.lower().replace('-', '_')}" for name in headers]
        writer.writerow(["time", "address", "host", "method", "path", *fields])
        for exchange in exchanges:
            request = exchange.request
            usual = [f"{exchange.sent_s:.6f}", request.address, request.host_header, request.method, request.target]
            writer.writerow(usual + [request.headers.get(name, "") for name in headers])


def wrong_answer(limit: Limit, is_alone: bool, exchange: Exchange, decision: Decision) -> str | None:
    """How a refusal's status or Retry-After differs from what the refusing limit says, if it does."""
    status, retry_after = Policy.answer_of(limit)
    sent = exchange.headers.get("retry-after")
    if exchange.status != status:
        return f"but {limit.name} has the status {status}"
    if retry_after is not True:
        is_right = sent == (retry_after.removesuffix("s") if retry_after else None)
    elif sent and limit.keys["algorithm"] == "traefik" and is_alone:
        is_right = abs(int(sent) - int(decision.retry_after_s)) <= RETRY_AFTER_SLACK_S
    else:
        is_right = bool(sent and sent.isdigit() and int(sent) > 0)
    return None if is_right else f"with Retry-After {sent}, but {limit.name} has retry_after: {retry_after}"


@dataclass
class Export:
    case: Case
    policy: Policy
    config: Configuration
    notices: list[str]

    def compare(self, requests: Sequence[Request]) -> Comparison:
        folder = self.case.folder
        exchanges = self.case.gateway.play(folder, self.case.ports, requests)
        write_sent(folder / SENT, exchanges, ["X-Api-Key", "X-Org"] + ["X-Plan"] * self.policy.reads_plan)
        comparison = Comparison()
        for exchange, decision in zip(exchanges, replay(folder, POLICY, SENT, exchanges), strict=True):
            is_refusal = self.config.is_refusal(exchange)
            comparison.add(exchange, is_refusal, decision)
            if is_refusal and decision.is_refused:
                self.compare_refusal(comparison, exchange, decision)
            elif not is_refusal and (not exchange.is_from_backend or "retry-after" in exchange.headers):
                comparison.differ(exchange, f"which is not the backend's answer: {exchange.headers}")
        return comparison

    def compare_refusal(self, comparison: Comparison, exchange: Exchange, decision: Decision) -> None:
        limits = self.policy.could_meet(exchange.request)
        limit = next(limit for limit in limits if limit.name in decision.limit)
        how = wrong_answer(limit, len(limits) == 1, exchange, decision)
        if how and limit.answer_gap and limit.answer_gap.is_noticed(self.notices):
            comparison.excuses.add(limit.answer_gap.name)
        elif how:
            comparison.differ(exchange, how)


def check_export(case: Case) -> Result:
    policy = Policy(case.chance("policy"), case.gateway.name)
    requests = choose_requests(case.chance("requests"), HOSTS)
    config = policy.configuration(requests)
    config.write(case.folder)
    notices = export(case, policy, config)
    config.write(case.folder)
    return judge(Export(case, policy, config, notices).compare, requests, config.gaps, notices)
