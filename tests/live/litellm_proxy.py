"""Sends seeded calls through LiteLLM's real proxy, in this process, on a clock that jumps over every wait.

    litellm_proxy.py FOLDER...

Each folder has config.yaml, world.yaml (the calls to make, and how the mock providers behave), and perhaps teams.json,
as /team/list returns it. It gains calls.csv (the demand, and what became of each call), attempts.csv (what reached the
providers) and log.jsonl (LiteLLM's own records). No network is used: the providers are a transport of httpx, and
teams.json stands in for the database.
"""

import asyncio
import concurrent.futures
import csv
import json
import logging
import math
import os
import random
import selectors
import socket
import sys
import threading
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

BEGIN_S = 1_800_000_000
OFFLINE = (
    "LITELLM_LOCAL_MODEL_COST_MAP LITELLM_LOCAL_BLOG_POSTS LITELLM_LOCAL_POLICY_TEMPLATES HF_HUB_OFFLINE "
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS AWS_EC2_METADATA_DISABLED"
)


def refuse_network(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        raise OSError(f"this test uses no network: {arguments}")


os.environ.update(dict.fromkeys(OFFLINE.split(), "True"), LITELLM_MODE="PRODUCTION", TZ="UTC", JITTER="0")
os.environ.update(OPENAI_API_BASE="http://127.0.0.1", OPENAI_API_KEY="none")
sys.addaudithook(refuse_network)
# The admin pages' single sign-on is imported at the start, and never used here.
for module in ("fastapi_sso", "fastapi_sso.sso", "fastapi_sso.sso.base", "fastapi_sso.sso.microsoft"):
    sys.modules[module] = SimpleNamespace(DiscoveryDocument=dict, OpenID=object, MicrosoftSSO=object)

import httpx  # noqa: E402
import litellm  # noqa: E402
import redis  # noqa: E402
import time_machine  # noqa: E402
import yaml  # noqa: E402
from fastapi import Request  # noqa: E402
from litellm.integrations.custom_logger import CustomLogger  # noqa: E402
from litellm.litellm_core_utils.thread_pool_executor import executor  # noqa: E402
from litellm.proxy import proxy_server  # noqa: E402
from litellm.proxy._types import UpdateKeyRequest, UpdateTeamRequest, UserAPIKeyAuth  # noqa: E402
from litellm.proxy.hooks import parallel_request_limiter_v3 as limiter  # noqa: E402


class Clock(selectors.DefaultSelector):
    """The event loop's selector. Where the loop would sleep, the time of day moves on instead."""

    elapsed_s = 0.0

    def __init__(self):
        super().__init__()
        self.traveller = time_machine.travel(BEGIN_S, tick=False).start()

    def select(self, timeout=None):
        if timeout:
            self.elapsed_s += timeout
            self.traveller.move_to(BEGIN_S + self.elapsed_s)
        return super().select(0)


def run_now(function, *arguments, **keywords):
    """Stands in for a thread, which the clock would not wait for."""
    future = concurrent.futures.Future()
    try:
        future.set_result(function(*arguments, **keywords))
    except Exception as error:
        future.set_exception(error)
    return future


class InlineThread(threading.Thread):
    def start(self):
        self.run()


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = Clock()
        super().__init__(self.clock)

    def time(self):
        return self.clock.elapsed_s

    def run_in_executor(self, executor, func, *args):
        return asyncio.wrap_future(run_now(func, *args), loop=self)


class Counters:
    """Runs the limiter's scripts in a real Redis. Redis has its own clock, so its keys are expired from here."""

    FAR_S = 1_000_000

    def __init__(self, path):
        self.redis = redis.Redis(unix_socket_path=path, decode_responses=True)
        self.ends_s = {}

    def script(self, text):
        async def run(keys, args):
            now_s = asyncio.get_running_loop().time()
            for key in keys:
                if self.ends_s.get(key, math.inf) <= now_s:
                    self.redis.delete(key)
                    del self.ends_s[key]
            result = self.redis.eval(text, len(keys), *keys, *args)
            for key in keys:
                if 0 < (left_s := self.redis.ttl(key)) < self.FAR_S / 2:
                    self.ends_s[key] = now_s + left_s
                    self.redis.expire(key, self.FAR_S)
            return result

        return run

    def serve(self, hook):
        hook.batch_rate_limiter_script = self.script(limiter.BATCH_RATE_LIMITER_SCRIPT)
        hook.token_increment_script = self.script(limiter.TOKEN_INCREMENT_SCRIPT)


class Recorder(CustomLogger):
    def __init__(self, file):
        super().__init__()
        self.file = file

    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        print(json.dumps(kwargs.get("standard_logging_object"), default=str), file=self.file)

    async_log_failure_event = async_log_success_event


class Providers:
    """Each may have `rpm` (in minutes of the clock), `retry_after`, and `down` (seconds from and to, with 503)."""

    def __init__(self, behaviours, calls):
        self.behaviours, self.calls = behaviours, calls
        self.admitted = Counter()
        self.attempts = []

    async def answer(self, request):
        body = json.loads(request.content)
        name, call = body["model"], self.calls[int(body["messages"][0]["content"])]
        now_s = asyncio.get_running_loop().time()
        response = await self.decide(name, call, now_s)
        self.attempts.append({"time": BEGIN_S + now_s, "provider": name, "answer": response.status_code})
        return response

    async def decide(self, name, call, now_s):
        behaviour = self.behaviours.get(name, {})
        down_from_s, down_to_s = behaviour.get("down", (0, 0))
        if down_from_s <= now_s < down_to_s:
            return httpx.Response(503, json={"error": {"message": "down"}})
        if self.admitted[name, now_s // 60] >= behaviour.get("rpm", math.inf):
            headers = {"retry-after": str(math.ceil(60 - now_s % 60))} if behaviour.get("retry_after", True) else {}
            return httpx.Response(429, headers=headers, json={"error": {"message": "slow down"}})
        self.admitted[name, now_s // 60] += 1
        await asyncio.sleep(call["duration"])
        usage = {
            "prompt_tokens": call["prompt_tokens"],
            "completion_tokens": call["completion_tokens"],
            "total_tokens": call["prompt_tokens"] + call["completion_tokens"],
            "prompt_tokens_details": {"cached_tokens": call["cached_tokens"]},
        }
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": name}}
        return httpx.Response(200, json={"id": f"call-{call['id']}", "choices": [choice], "usage": usage})


def seeded_calls(world):
    draw = random.Random(world["seed"] + int(os.environ.get("SEED_OFFSET", 0)))
    times_ms = sorted(draw.sample(range(world["seconds"] * 1000), world["calls"]))
    return [
        {
            "id": number,
            "time": BEGIN_S + time_ms / 1000,
            "caller": draw.choice(world["callers"]),
            "model": draw.choice(world["models"]),
            "duration": draw.randrange(200, 6000) / 1000,
            "prompt_tokens": draw.randrange(500, 3000),
            "cached_tokens": draw.choice((0, 400)),
            "completion_tokens": draw.randrange(10, 800),
        }
        for number, time_ms in enumerate(times_ms)
    ]


def apply_requests(requests):
    """The teams that an export's requests would leave, once LiteLLM's own types have checked each body."""
    teams, keys = [], {}
    for request in requests:
        body, is_team = request["body"], request["path"] == "/team/update"
        checked = UpdateTeamRequest(**body) if is_team else UpdateKeyRequest(**body, key="looked up by its alias")
        row = {name: getattr(checked, name) for name in body}
        row["metadata"] = {name: row.pop(name) for name in ("model_rpm_limit", "model_tpm_limit") if name in row}
        if is_team:
            members = [{"key_alias": alias, "token": alias, "team_id": row["team_id"]} for alias in request["keys"]]
            keys.update({member["key_alias"]: member for member in members})
            teams.append({**row, "team_alias": request["name"], "keys": members})
        else:
            keys[row["key_alias"]].update(row)
    return teams


def authenticator(folder):
    """Gives the proxy what its database would: a key's row, joined with its team's."""
    path = folder / "teams.json"
    requests = yaml.safe_load((folder / "config.yaml").read_text()).get("management_api", [[]])[0]
    rows = {}
    for team in json.loads(path.read_text()) if path.exists() else apply_requests(requests):
        joined = {f"team_{name}": team.get(name) for name in ("rpm_limit", "tpm_limit", "metadata")}
        for key in team["keys"]:
            rows[key["key_alias"]] = {**key, **joined, "team_alias": team["team_alias"], "api_key": key["token"]}

    async def authenticate(request: Request):
        alias = request.headers["authorization"].removeprefix("Bearer ")
        return UserAPIKeyAuth(**rows.get(alias, {"api_key": alias, "key_alias": alias}), request_route=request.url.path)

    return authenticate


async def send(client, call):
    loop = asyncio.get_running_loop()
    await asyncio.sleep(call["time"] - BEGIN_S)
    response = await client.post(
        "/v1/chat/completions",
        headers={"Authorization": f"Bearer {call['caller']}"},
        json={"model": call["model"], "messages": [{"role": "user", "content": str(call["id"])}]},
    )
    call["answer"] = response.status_code
    call["served_by"] = response.json()["choices"][0]["message"]["content"] if response.is_success else ""
    call["limited"] = int("Rate limit exceeded for" in response.text)
    call["took_s"] = round(BEGIN_S + loop.time() - call["time"], 3)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


async def run(folder):
    world = yaml.safe_load((folder / "world.yaml").read_text())
    calls = seeded_calls(world)
    providers = Providers(world.get("providers", {}), calls)
    random.seed(world["seed"])
    litellm.aclient_session = httpx.AsyncClient(transport=httpx.MockTransport(providers.answer))
    await proxy_server.initialize(config=str(folder / "config.yaml"), telemetry=False)
    proxy_server.app.dependency_overrides[proxy_server.user_api_key_auth] = authenticator(folder)
    proxy_server.proxy_logging_obj.startup_event(llm_router=proxy_server.llm_router, redis_usage_cache=None)
    if "redis" in world:
        Counters(world["redis"]).serve(proxy_server.proxy_logging_obj.get_proxy_hook("parallel_request_limiter"))
    with (folder / "log.jsonl").open("w") as log:
        litellm.logging_callback_manager.add_litellm_callback(Recorder(log))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(proxy_server.app), base_url="http://127.0.0.1")
        await asyncio.gather(*(send(client, call) for call in calls))
        await asyncio.sleep(1)
    write_rows(folder / "calls.csv", calls)
    write_rows(folder / "attempts.csv", providers.attempts)


def main():
    """The proxy keeps its state in globals and is slow to import, so each folder gets a fork."""
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    logging.disable(logging.CRITICAL)
    executor.submit = run_now
    litellm.router.threading = SimpleNamespace(Thread=InlineThread)
    children = []
    for folder in sys.argv[1:]:
        children.append(os.fork())
        if not children[-1]:
            Loop().run_until_complete(run(Path(folder)))
            os._exit(0)
    sys.exit(any([os.waitpid(child, 0)[1] for child in children]))


if __name__ == "__main__":
    main()
