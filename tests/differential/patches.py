"""Holds `export --patch` to a changed policy, and its shadow to the verdicts that were in force."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from changes import Changes
from configuration import Configuration
from imports import IMPORTED, compare_with_log, generate, import_policy
from judge import Case, Comparison, Outcome, Result, judge
from policy_file import read_policy
from program import Broken, Output, ratefit
from traffic import LOOPBACK, Exchange, Request

CHANGED = "new.yaml"


def write_changed_policy(case: Case, imported: Output) -> str:
    policy = read_policy(imported.text)
    names = Changes(case.chance("changes"), case.gateway.name, policy).make()
    (case.folder / CHANGED).write_text(json.dumps(policy, indent=1))
    return f"changes: {', '.join(names) or 'none'}"


def make_patch(case: Case, policy: str, *options: str) -> Output:
    return ratefit(
        case.folder, "export", case.gateway.name, "--policy", policy, "--patch", case.gateway.main_file, *options
    )


def apply_patch(case: Case, diff: str) -> None:
    (case.folder / "patch.diff").write_text(diff)
    command = ["patch", "-p0", "--batch", "--fuzz=0", "--backup", "--input=patch.diff"]
    done = subprocess.run(command, cwd=case.folder, capture_output=True, text=True)
    if done.returncode:
        raise Broken(f"the patch does not apply: {done.stdout}{done.stderr}")


def add_gap_for_own_answers(case: Case, config: Configuration, requests: Sequence[Request]) -> None:
    """A new limit cannot see what the gateway answers before its limiters. Only its own answers can be such."""
    exchanges = case.gateway.play(case.folder, case.ports, requests)
    numbers = {each.request.number for each in exchanges if not each.is_from_backend and not config.is_refusal(each)}
    gap = config.add_gap("answers before a new limit", lambda request: request.number in numbers, "before any limit")
    gap.places.add(CHANGED)


def check_patch(case: Case) -> Result:
    config, requests = generate(case)
    imported = import_policy(case)
    if diff := make_patch(case, IMPORTED).text:
        raise Broken(f"the unchanged policy gives a diff:\n{diff}")
    changes = write_changed_policy(case, imported)
    patch = make_patch(case, CHANGED)
    if "new limit" in changes:
        add_gap_for_own_answers(case, config, requests)
    apply_patch(case, patch.text)
    # The import's notices are of the lines as they were, like the gaps.
    notices = list(dict.fromkeys(imported.notices + patch.notices))
    result = judge(partial(compare_with_log, case, config, CHANGED), requests, config.gaps, notices)
    return replace(result, details=[*result.details, changes])


def compare_answers(config: Configuration, before: Sequence[Exchange], after: Sequence[Exchange]) -> Comparison:
    comparison = Comparison({old.request.number: config.is_refusal(old) for old in before})
    for old, new in zip(before, after, strict=True):
        if (old.status, "retry-after" in old.headers) != (new.status, "retry-after" in new.headers):
            comparison.differ(new, f"but {old.status} without the shadow (or Retry-After came or went)")
    return comparison


def check_shadow(case: Case) -> Result:
    """No notice excuses a shadow that changes an answer."""
    config, requests = generate(case)
    changes = write_changed_policy(case, import_policy(case))
    listen = ["--listen", f"{LOOPBACK}:{case.ports.listeners[-1]}"] if case.gateway.name == "nginx" else []
    diff = make_patch(case, CHANGED, "--shadow", *listen).text
    if not diff:
        raise Broken("the shadow's diff is empty")
    before = case.gateway.play(case.folder, case.ports, requests)
    apply_patch(case, diff)
    after = case.gateway.play(case.folder, case.ports, requests)
    comparison = compare_answers(config, before, after)
    if comparison.differences:
        return Result(Outcome.FAILED, [*comparison.first_differences(), changes])
    return Result(Outcome.EXACT, [changes], comparison)
