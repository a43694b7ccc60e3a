"""Joins a run of litellm_proxy.py with ratefit's replay of it.

litellm_compare.py policy FOLDER     adds the mock providers' behaviour to FOLDER/imported.yaml, and prints it
litellm_compare.py verdicts FOLDER   compares FOLDER/calls.csv with FOLDER/decisions.csv and FOLDER/replay.json
"""

import csv
import json
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import yaml

BEGIN_S = 1_800_000_000


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def policy(folder):
    imported = yaml.safe_load((folder / "imported.yaml").read_text())
    for name, behaviour in yaml.safe_load((folder / "world.yaml").read_text()).get("providers", {}).items():
        provider = imported["providers"][name]
        retry_after = behaviour.get("retry_after", True)
        provider["limits"] = [
            {"algorithm": "fixed-window", "rate": f"{behaviour['rpm']}/min", "retry_after": retry_after}
        ]
        if "down" in behaviour:
            from_s, to_s = behaviour["down"]
            begin = datetime.fromtimestamp(BEGIN_S + from_s, UTC).strftime("%Y-%m-%dT%H:%M:%S")
            provider["incidents"] = [{"during": f"{begin}/{to_s - from_s}s", "status": 503}]
    print(yaml.safe_dump(imported, sort_keys=False))


def verdicts(folder):
    calls, replay = rows(folder / "calls.csv"), json.loads((folder / "replay.json").read_text())["candidates"][0]
    real = Counter(call["served_by"] or "lost" for call in calls)
    real.update(f"calls to {attempt['provider']}" for attempt in rows(folder / "attempts.csv"))
    model = Counter({"lost": replay["lost"]})
    for provider in replay["providers"]:
        model.update(
            {provider["provider"]: provider["served"], f"calls to {provider['provider']}": provider["attempts"]}
        )
    limited = {
        round(datetime.fromisoformat(row["time"]).timestamp(), 3)
        for row in rows(folder / "decisions.csv")
        if row["verdict"] == "refused" and row["layer"] == "limits"
    }
    differing = [call["id"] for call in calls if (float(call["time"]) in limited) != (call["limited"] == "1")]
    figures = {name: [real[name], model[name]] for name in sorted(real | model)}
    records = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    price = sum(record["response_cost"] for record in records)
    print(
        json.dumps(
            {"calls": len(calls), "differing": differing, "figures": figures, "price": [price, replay.get("price")]}
        )
    )


if __name__ == "__main__":
    {"policy": policy, "verdicts": verdicts}[sys.argv[1]](Path(sys.argv[2]))
