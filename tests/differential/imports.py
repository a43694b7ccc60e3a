"""Holds `import` to the gateway: a replay of its own log, under the imported policy, must give its verdicts."""

from collections.abc import Sequence
from functools import partial

from configuration import Configuration
from gateways import LOG
from haproxy_config import Haproxy
from judge import Case, Comparison, Result, judge
from nginx_config import Nginx
from program import Decision, Output, Refused, ratefit, replay
from traefik_config import Traefik
from traffic import Request, choose_requests

GENERATORS: dict[str, type[Nginx | Haproxy | Traefik]] = {"nginx": Nginx, "haproxy": Haproxy, "traefik": Traefik}
IMPORTED = "now.yaml"


def generate(case: Case) -> tuple[Configuration, list[Request]]:
    config = GENERATORS[case.gateway.name](case.chance("configuration"), case.ports).generate()
    config.write(case.folder)
    return config, choose_requests(case.chance("requests"), config.hosts, config.listener_count)


def import_policy(case: Case) -> Output:
    output = ratefit(case.folder, "import", case.gateway.name, case.gateway.main_file)
    (case.folder / IMPORTED).write_text(output.text)
    return output


def compare_with_log(case: Case, config: Configuration, policy: str, requests: Sequence[Request]) -> Comparison:
    exchanges = case.gateway.play(case.folder, case.ports, requests)
    decisions = [Decision()] * len(exchanges)
    if (case.folder / LOG).stat().st_size:
        try:
            decisions = replay(case.folder, policy, LOG, exchanges)
        except Refused as error:
            return Comparison({}, {request.number: f"the log cannot be replayed: {error}" for request in requests})
    comparison = Comparison()
    for exchange, decision in zip(exchanges, decisions, strict=True):
        comparison.add(exchange, config.is_refusal(exchange), decision)
    return comparison


def check_import(case: Case) -> Result:
    config, requests = generate(case)
    notices = import_policy(case).notices
    return judge(partial(compare_with_log, case, config, IMPORTED), requests, config.gaps, notices)
