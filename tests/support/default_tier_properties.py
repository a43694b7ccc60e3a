"""usage: default_tier_properties.py RATEFIT SEEDS

Prints how many trials ran, and a line for each in which an abuser or an excuse loosened the default tier."""

import json
import random
import subprocess
import sys
from pathlib import Path

from small_site import DAY, HEADER, START, customers, flood


def recommend(lines, *flags):
    Path("site.csv").write_text(HEADER + "".join(lines))
    command = [sys.argv[1], "recommend", "site.csv", "--json", "--quiet", *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def default_tier(result):
    """Its rate, what it allows in a minute, and what in a day."""
    bucket, *quotas = result["policy"]["tiers"]["default"]["limits"]
    rate = int(bucket["rate"].split("/")[0])
    return rate, rate + bucket["burst"], min([rate * 1440] + [2 * int(q["rate"].split("/")[0]) for q in quotas])


def trials(seed):
    rng = random.Random(seed)
    callers, days = rng.choice([30, 99, 250]), rng.choice([3, 7])
    site = customers(seed, callers, days)
    base = recommend(site)
    limits = default_tier(base)
    midnight = START + rng.randrange(1, days) * DAY
    botnet = [each for n in range(callers // 20) for each in flood(f"bad{n}", midnight + 9000, limits[0] / 6, 240)]
    for name, added in (
        ("a runaway", flood("bad", midnight + 3600, 20, 600)),
        ("a runaway over midnight", flood("bad", midnight - 300, 20, 600)),
        ("a slow scraper", flood("bad", midnight + 60, limits[0] / 70, 80000 if limits[0] < 30 else 0)),
        ("a botnet", botnet),
    ):
        result = recommend(site + added)
        promoted = [caller for caller in result["policy"].get("callers", {}) if caller.startswith("bad")]
        yield name, limits, default_tier(result), promoted
    setters = [base["fits"][0][key] for key in ("rate_set_by", "burst_set_by")]
    for caller in {base["callers"][0]["caller"], f"c{rng.randrange(callers)}", *(s["caller"] for s in setters if s)}:
        yield f"excusing {caller}", limits, default_tier(recommend(site, "--target", f"excused={caller}")), []


count = 0
for seed in range(int(sys.argv[2])):
    for name, before, after, promoted in trials(seed):
        count += 1
        if promoted or any(new > old for old, new in zip(before, after, strict=True)):
            print(f"seed {seed}: {name}: {before} became {after}, and {len(promoted)} were promoted")
print("enough trials" if count >= 5 * int(sys.argv[2]) else f"only {count} trials")
