"""Runs commands on a job, and on one that is ten times as large along one axis. Times are processor time."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from costs import Cost, print_row, try_measure
from logs import Logs

KEY = "--key X-Api-Key"
GATEWAYS = ("nginx", "haproxy", "envoy", "envoy-gateway", "traefik")

# {name} stands for a file of the job.
READING_LOGS = {
    "audit": "audit {log}",
    "simulate": "simulate {log} --policy {policy}",
    "sweep": "sweep {log} --rate 30/min,60/min,120/min --burst 10,30,100",
    "recommend": "recommend {log} --policy {policy}",
    "recommend, no policy": "recommend {log}",
    "check": "check {log} --policy {policy}",
    "check --baseline --notify": "check {log} --policy {cut} --baseline {policy} --notify {output}",
    "report": "report {log} --policy {policy} -o {output}",
    "why": "why {log} --caller key-1 --policy {cut}",
    "calibrate": "calibrate {log} --policy {policy}",
    "ingest": "ingest {log} --db {output}",
    "query 'SELECT * FROM requests' --csv": "query {store} {all_requests} --csv",
    "export nginx, with a log": "export nginx {log} --policy {policy} " + KEY,
}
READING_POLICIES = {
    "explain": "explain --policy {policy}",
    **{f"export {name}": f"export {name} --policy {{policy}} {KEY}" for name in (*GATEWAYS, "cloudflare", "redis")},
}
READING_GATEWAYS = {
    **{f"import {name}": f"import {name} {{{name}}}" for name in GATEWAYS},
    **{f"export {name} --patch": f"export {name} --policy {{cut}} {KEY} --patch {{{name}}}" for name in GATEWAYS[:2]},
}
COMMANDS = READING_LOGS | READING_POLICIES | READING_GATEWAYS


@dataclass(frozen=True)
class Size:
    lines: int = 200_000
    callers: int = 2000
    paths: int = 1000
    days: int = 7
    tiers: int = 3
    routes: int = 1
    overrides: int = 0


# Each axis at 1×.
AXES = {
    "lines": Size(lines=460_000),
    "callers": Size(lines=500_000, callers=10_000),
    "paths": Size(lines=500_000, paths=10_000),
    "days": Size(days=30),
    "tiers": Size(tiers=10),
    "routes": Size(routes=99),  # a tier has at most 1,000 limits
    "overrides": Size(callers=10_000, overrides=1000),
}
# An import acts each kind of request out on every rule, so its work grows with the square. These sizes end in time.
IMPORT_AXES = {"routes": Size(routes=10), "overrides": Size(callers=10_000, overrides=30)}


def policy_lines(size: Size, rate: int) -> Iterator[str]:
    """Each route has a limit, and each override its own numbers. One caller in five is listed."""
    yield "routes:"
    yield from (f"  r{n}: {{path: /v1/r{n}/*}}" for n in range(size.routes))
    yield "limits:"
    yield from (f"  - {{name: r{n}, rate: {60 + 3 * n}/min, burst: 50, routes: [r{n}]}}" for n in range(size.routes))
    yield "tiers:"
    for n in range(size.tiers):
        yield f"  t{n}: {{limits: [{{name: rate, rate: {rate * (n + 1)}/min, burst: {rate * (n + 1)}}}]}}"
    yield "default_tier: t0"
    yield "callers:"
    yield from (f"  key-{n}: t{n % size.tiers}" for n in range(1, max(size.callers // 5, size.overrides) + 1))
    if size.overrides:
        yield "overrides:"
    for n in range(1, size.overrides + 1):
        yield f"  key-{n}: {{limits: [{{name: rate, rate: {600 + 3 * n}/min, burst: {100 + n}}}]}}"


class Job(dict[str, str]):
    """The files of one size by name, each written when a command first names it."""

    def __init__(self, logs: Logs, program: str, size: Size) -> None:
        self.logs, self.program, self.size = logs, program, size
        self.folder = logs.folder / "growth" / "-".join(str(count) for count in vars(size).values())
        self.folder.mkdir(parents=True, exist_ok=True)
        super().__init__(output=str(self.folder / "output"), all_requests="SELECT * FROM requests")

    def __missing__(self, name: str) -> str:
        path = self.folder / name
        if not path.exists():
            unfinished = path.with_suffix(".part")
            unfinished.unlink(missing_ok=True)
            self.write(name, unfinished)
            unfinished.rename(path)
        return str(path)

    def write(self, name: str, path: Path) -> None:
        if name == "log":
            self.write_log(path)
        elif name in ("policy", "cut"):
            path.write_text("\n".join(policy_lines(self.size, 60 if name == "policy" else 30)) + "\n")
        else:
            command = "ingest {log} --db" if name == "store" else COMMANDS[f"export {name}"] + " -o"
            subprocess.run([*self.arguments(command), path], check=True, capture_output=True)

    def write_log(self, path: Path) -> None:
        """The generator's log, with the size's paths. Callers' tiers come from the policy."""
        size = self.size
        options = [f"--lines={size.lines}", f"--callers={size.callers}", f"--days={size.days}", "--burst=60"]
        rewrite = (
            f'{{ n = NR % {size.paths}; $7 = "/v1/r" n % {size.routes} "/item" n; sub(/ plan=[^ ]*/, ""); print }}'
        )
        with (
            subprocess.Popen([self.logs.generator, *options], stdout=subprocess.PIPE) as generator,
            path.open("w") as log,
        ):
            subprocess.run(["awk", rewrite], stdin=generator.stdout, stdout=log, check=True)

    def arguments(self, command: str) -> list[str]:
        return [self.program, *(word.format_map(self) for word in command.split())]

    def cost(self, command: str) -> Cost | None:
        """None where ratefit refuses the job, as for a gateway that cannot hold so many limits."""
        Path(self["output"]).unlink(missing_ok=True)
        try:
            return try_measure(self.arguments(command))
        except subprocess.CalledProcessError:
            return None


@dataclass
class Growth:
    small: Cost
    large: Cost

    def time(self) -> float:
        """Times under 10 ms are mostly noise."""
        return self.large.processor_seconds / max(self.small.processor_seconds, 0.01)

    def memory(self) -> float:
        return self.large.megabytes / self.small.megabytes


class Table:
    HEAD = ("work", "1×", "10×", "time", "memory", "target")
    TARGET = "at most 10×"

    def __init__(self, logs: Logs, program: str) -> None:
        self.job = partial(Job, logs, program)

    def growth(self, axis: str, name: str, options: str = "") -> Growth | None:
        size, command = size_for(axis, name), COMMANDS[name] + options
        larger = replace(size, **{axis: getattr(size, axis) * 10})
        small, large = self.job(size).cost(command), self.job(larger).cost(command)
        return Growth(small, large) if small and large else None

    def print(self, name: str, growth: Growth | None, target: str = TARGET) -> None:
        if not growth:
            print_row(name, "refused", "", "", "", "")
            return
        costs = (f"{cost.processor_seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in (growth.small, growth.large))
        print_row(name, *costs, f"{growth.time():.1f}×", f"{growth.memory():.1f}×", target)

    def one(self, axis: str, command: str, bounded: bool = False) -> Callable[[str], None]:
        options = " --memory 64M" * bounded
        return lambda name: self.print(
            name, self.growth(axis, command, options), self.TARGET + ", near 64 MB" * bounded
        )

    def worst(self, axis: str, commands: list[str], name: str) -> None:
        found = {command: growth for command in commands if (growth := self.growth(axis, command))}
        command = max(found, key=lambda command: max(found[command].time(), found[command].memory()))
        self.print(f"{name}: `{command}`, the worst of {len(found)}", found[command])

    def rows(self) -> dict[str, Callable[[str], None]]:
        watched = [("overrides", "export nginx", False)]
        watched += [("overrides", command, True) for command in ("export nginx, with a log", "recommend", "report")]
        watched += [("routes", command, False) for command in ("export envoy", "export haproxy", "explain")]
        watched += [("lines", "query 'SELECT * FROM requests' --csv", True)]
        rows = {f"growth: {title(row[0], row[1])}, `{row[1]}`": self.one(*row) for row in watched}
        for axis in AXES:
            for kind, is_import in (("commands", False), ("imports and patches", True)):
                if commands := [name for name in commands_of(axis) if (name in READING_GATEWAYS) == is_import]:
                    rows[f"growth: {title(axis, commands[0])}, {kind}"] = partial(self.worst, axis, commands)
        return rows

    def rows_on_request(self) -> dict[str, Callable[[str], None]]:
        return {f"every {axis}: {name}": self.one(axis, name) for axis in AXES for name in commands_of(axis)}


def size_for(axis: str, name: str) -> Size:
    return (AXES | IMPORT_AXES if name in READING_GATEWAYS else AXES)[axis]


def title(axis: str, name: str) -> str:
    return f"{getattr(size_for(axis, name), axis):,} {axis}"


def commands_of(axis: str) -> list[str]:
    """Those whose input changes along the axis."""
    if axis in ("lines", "paths", "days"):
        return list(READING_LOGS)
    unchanged = ("audit", "sweep", "recommend, no policy", "ingest", "query 'SELECT * FROM requests' --csv")
    return [name for name in COMMANDS if axis == "callers" or name not in unchanged]
