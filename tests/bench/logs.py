"""The benchmark's logs, each written once and then kept."""

import shlex
import subprocess
from pathlib import Path

MONTH = Path(__file__).resolve().parent.parent / "data" / "saas-month"
USUAL = "{generate} --lines 5M --callers 20k"
SPLIT = "mkdir {out} && split -a 5 -d -l"

# Shell commands that write {out}; {name} stands for another log.
RECIPES = {
    "combined": USUAL + " --format combined >{out}",
    "labelled": USUAL + " >{out}",
    "timed": USUAL + " --format timed >{out}",
    "envoy": USUAL + " --format envoy >{out}",
    "gzipped": SPLIT + " 500000 --filter 'gzip -6 >$FILE.gz' {combined} {out}/access.",
    "tiny-files": SPLIT + " 250 {combined} {out}/access.",
    "reordered": r"LC_ALL=C sed -E 's/^([^ ]+) - ([^ ]+) ([^]]+\])/\3 \1 \2/' {combined} >{out}",
    "reversed": "tac {combined} >{out}",
    "first-million": "head -n 1000000 {combined} >{out}",
    "one-heavy": USUAL + " --shape one-heavy --format combined >{out}",
    "one-second": USUAL + " --shape one-second --format combined >{out}",
    "all-new": "{generate} --lines 2M --callers 20k --shape all-new --format combined >{out}",
    "fifty-million": "{generate} --lines 50M --callers 20k --format combined >{out}",
    "large-store": "{generate} --lines 50M --callers 20k --format combined | {ratefit} ingest - --db {out} >/dev/null",
    "month": "python3 {month}/write.py {out}",
}


class Logs:
    def __init__(self, folder: Path, generator: Path, program: str) -> None:
        self.folder = folder
        self.generator = generator
        self.program = program
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> str:
        path = self.folder / f"{name}.log"
        if not path.exists():
            recipe = RECIPES[name]
            unfinished = path.with_suffix(".part")
            command = recipe.format(
                generate=shlex.quote(str(self.generator)),
                ratefit=shlex.quote(self.program),
                month=shlex.quote(str(MONTH)),
                out=shlex.quote(str(unfinished)),
                combined=shlex.quote(self.path("combined")) if "{combined}" in recipe else "",
            )
            subprocess.run(["rm", "-rf", unfinished], check=True)
            subprocess.run(command, shell=True, check=True)
            unfinished.rename(path)
        return str(path)
