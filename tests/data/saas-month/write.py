#!/usr/bin/env python3
"""usage: write.py FOLDER [SEED]

Writes a synthetic November of a SaaS company into FOLDER: nginx/ (its configuration), logs/ (what that nginx would
have logged, refusals included), customers.csv, and truth.json (who is who, and what was refused)."""

import collections
import datetime
import hashlib
import json
import random
import shutil
import sys
from pathlib import Path

folder, seed = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 7
rng = random.Random(seed)
START, DAY, HOUR = 1793491200, 86400, 3600  # 2026-11-01T00:00Z
API, APP, SANDBOX = "api.example.com", "app.example.com", "sandbox.example.com"
SDK, AGENT, BROWSER = "python-requests/2.32", "tool-agent/1.2", "Mozilla/5.0"
OFFICE = ["192.0.2.10", "192.0.2.11"]
ZONES = {
    "anon": (500, 10),
    "free": (1000, 20),
    "pro": (10000, 100),
    "enterprise": (50000, 500),
    "exports": (500, 10),
    "www": (10000, 40),
}  # thousandths of a request a second, and burst
customers, requests = {}, []


def customer(name, plan, org=None):
    key = "sk_test_" + hashlib.sha256(f"{seed}{name}".encode()).hexdigest()[:20]
    customers[name] = {"key": key, "plan": plan, "org": org or name, "address": f"203.0.113.{rng.randint(1, 250)}"}
    return name


def usual_call():
    """(method, path, seconds)"""
    x = rng.random()
    if x < 0.6:
        return "GET", f"/v1/contacts/{rng.randint(1, 99999)}", rng.lognormvariate(-3.2, 0.4)
    if x < 0.8:
        return "GET", f"/v1/contacts?page={rng.randint(1, 500)}", rng.lognormvariate(-2.5, 0.4)
    if x < 0.9:
        return "POST", "/v1/contacts", rng.lognormvariate(-2, 0.4)
    if x < 0.995:
        return "POST", "/v1/search", rng.lognormvariate(-0.3, 0.5)
    return "POST", "/v1/exports", rng.lognormvariate(2.2, 0.4)


def send(at, name, call=None, agent=SDK, host=API, address=None, status=200):
    method, path, seconds = call or usual_call()
    requests.append(
        (
            int(at * 1000),
            name,
            method,
            path,
            max(1, int(seconds * 1000)),
            agent,
            host,
            address or customers[name]["address"],
            status,
        )
    )


def office_hours(day):
    return START + day * DAY + min(85000, max(100, rng.gauss(14, 3.5) * HOUR))


def sessions(name, per_day, steps, pause, fan_out=1, days=range(30), agent=SDK, addresses=None):
    for day in days:
        expected = per_day * (0.25 if (day + 6) % 7 >= 5 else 1)
        for _ in range(int(expected) + (rng.random() < expected % 1)):
            at = office_hours(day)
            for _ in range(1 + int(rng.expovariate(1 / steps))):
                for n in range(rng.randint(1, fan_out)):
                    send(at + n * 0.004, name, agent=agent, address=addresses and rng.choice(addresses))
                at += rng.expovariate(1 / pause) + (1.5 if fan_out > 1 else 0)


def pages(name, at, count, gap):
    for n in range(count):
        send(at + n * gap + rng.random() * 0.02, name, ("GET", f"/v1/contacts?page={n}", 0.08))


for i in range(150):
    sessions(customer(f"free{i}", "free"), rng.uniform(0.1, 2), 12, 6)
for i in range(40):
    name = customer(f"pro{i}", "pro", f"org{i // 2}")
    sessions(name, rng.uniform(0.5, 3), 25, 2)
    if i < 12:  # a job on the hour
        calls = rng.randint(3, 12)
        for hour in range(720):
            for n in range(calls):
                send(START + hour * HOUR + 0.2 + n * 0.08 + rng.random() * 0.03, name, agent="cron-sync/1.0")
for i in range(8):
    sessions(customer(f"agent{i}", "pro"), 2, 15, 3, rng.choice([10, 20, 30]), agent=AGENT, addresses=OFFICE)
for i in range(4):
    sessions(customer(f"enterprise{i}", "enterprise"), 4, 25, 1.5, rng.choice([5, 30]), agent=AGENT)
for name in ("weekly0", "weekly1"):
    customer(name, "pro")
    for day in (1, 8, 15, 22):
        pages(name, START + day * DAY + 3 * HOUR, 1900, 0.125)
sessions(customer("batch", "pro"), 1, 20, 2)
pages("batch", START + 29 * DAY + 2 * HOUR, 16000, 0.111)
sessions(customer("acme", "pro"), 6, 20, 2, 6, agent=AGENT)
for n in range(260):
    send(
        START + 16 * DAY + 14 * HOUR + 310 + n * 0.03,
        "acme",
        ("GET", f"/v1/contacts/{rng.randint(1, 99999)}", 0.05),
        AGENT,
    )
sessions(customer("old-key", "pro", "rotating"), 3, 20, 2, 15, range(15))
sessions(customer("new-key", "pro", "rotating"), 3, 20, 2, 15, range(14, 30))
for i in range(3):
    sessions(customer(f"upgrade{i}", "pro"), 2, 15, 2, 12, agent=AGENT)
sessions(customer("downgrade", "free"), 3, 15, 2, 25, range(19), AGENT)
sessions("downgrade", 1, 8, 8, days=range(19, 30))
storm = [f"free{i}" for i in range(6)] + [f"pro{i}" for i in range(12, 18)]
for name in storm:
    begin = START + 11 * DAY + 9 * HOUR
    at, call = begin + rng.random() * 30, ("GET", f"/v1/contacts/{rng.randint(1, 999)}", 2.0)
    while at < begin + 600:
        send(at, name, call, status=502)
        at += rng.expovariate(6 if name.startswith("free") else 18)
customer("scraper", "free")
for day in (20, 21):
    for n in range(9000):
        send(
            START + day * DAY + HOUR + n * 0.2 + rng.random() * 0.05,
            "scraper",
            ("GET", f"/v1/contacts/{n + day * 9000}", 0.04),
            "Go-http-client/1.1",
        )
for name in ("free20", "free21"):
    for day in range(2, 30, 3):
        for n in range(400):
            send(START + day * DAY + 11 * HOUR + n * 0.02, name, ("GET", f"/v1/contacts/{n}", 0.02), host=SANDBOX)
for second in range(0, 30 * DAY, 30):
    send(START + second + 0.5, None, ("GET", "/healthz", 0.001), "ELB-HealthChecker/2.0", address="10.0.0.5")
for _ in range(5000):
    address, at = f"198.51.100.{rng.randint(1, 250)}", office_hours(rng.randrange(30))
    send(at, None, ("GET", "/dashboard", 0.1), BROWSER, APP, address)
    for n in range(14):
        send(at + 0.15 + n * 0.005, None, ("GET", f"/static/chunk-{n}.js", 0.005), BROWSER, APP, address)
    for n in range(rng.choice([0, 2, 14])):
        send(at + 0.5 + n * 0.02, None, ("GET", f"/v1/me/widgets/{n}", 0.05), BROWSER, APP, address)


def plan_at(name, ms):
    if name is None:
        return "anon"
    if name.startswith("upgrade") and ms < (START + 15 * DAY) * 1000:
        return "free"
    if name == "downgrade" and ms < (START + 19 * DAY) * 1000:
        return "pro"
    return customers[name]["plan"]


backlog, lines, refused, by_host = {}, [], collections.Counter(), collections.Counter()
for ms, name, method, path, took, agent, host, address, status in sorted(requests, key=lambda r: r[0]):
    if ms >= (START + 30 * DAY - 60) * 1000:
        continue
    plan, key, zones = plan_at(name, ms), customers[name]["key"] if name else "", []
    if host == API and path.startswith("/v1/"):
        zones = [(plan, key)] + [("exports", key)] * path.startswith("/v1/exports")
    elif host == APP and not path.endswith(".js"):
        zones = [("www", address)]
    excess = {
        z: max(0, backlog[z][0] - ZONES[z[0]][0] * (ms - backlog[z][1]) // 1000 + 1000) if z in backlog else 0
        for z in zones
    }
    passed = all(excess[z] <= ZONES[z[0]][1] * 1000 for z in zones)
    if passed:
        backlog.update({z: (excess[z], ms) for z in zones})
    else:
        status, took = 429, 0
        refused[name or address] += 1
    by_host[host] += 1
    end = ms + took
    stamp = datetime.datetime.fromtimestamp(end // 1000, datetime.timezone.utc)
    lines.append(
        (
            end,
            f"{stamp:%Y%m%d}",
            f'{address} - - [{stamp:%d/%b/%Y:%H:%M:%S} +0000] "{method} {path} HTTP/1.1" {status} 512 "-" "{agent}" '
            f'"{"-" if address.startswith("10.") else address}" host={host} key={key} plan={plan} '
            f"org={customers[name]['org'] if name and passed else '-'} user=- rt={took / 1000:.3f} "
            f"urt={f'{took / 1000:.3f}' if passed else '-'} msec={end // 1000}.{end % 1000:03d} "
            f"lrs={'-' if not zones else 'PASSED' if passed else 'REJECTED'}\n",
        )
    )

shutil.copytree(Path(__file__).parent / "nginx", folder / "nginx", copy_function=shutil.copyfile, dirs_exist_ok=True)
for made in (folder / "nginx", *(p for p in (folder / "nginx").iterdir() if p.is_dir())):
    made.chmod(0o755)
for made in ("nginx/maps", "logs"):
    (folder / made).mkdir(exist_ok=True)
days = collections.defaultdict(list)
for _, day, line in sorted(lines, key=lambda row: row[0]):
    days[day].append(line)
for day, text in days.items():
    (folder / f"logs/access.log-{day}").write_text("".join(text))
(folder / "nginx/maps/plans.map").write_text(
    "".join(f"{c['key']} {c['plan']};\n" for c in customers.values() if c["plan"] != "free")
)
(folder / "customers.csv").write_text(
    "api_key,plan,org,name,email\n"
    + "".join(f"{c['key']},{c['plan']},{c['org']},{name},ops@{name}.example\n" for name, c in customers.items())
)
(folder / "truth.json").write_text(
    json.dumps(
        {
            "requests": len(lines),
            "by_host": by_host,
            "refused": refused,
            "storm": storm,
            "keys": {name: c["key"] for name, c in customers.items()},
        },
        indent=1,
    )
)
