"""Reads the YAML that `ratefit import` writes: blocks by indentation, with one-line flow values."""

import json
import re
from typing import Any

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\""""
TOKEN = re.compile(rf"\s*({QUOTED}|[\[\]{{}},]|:(?=\s)|(?:[^\[\]{{}},:]|:(?!\s))+)")
ENTRY = re.compile(rf"({QUOTED}|[^\[{{'\"].*?):(?: +(.*))?$")


def scalar(text: str) -> Any:
    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    return json.loads(text) if re.fullmatch(r'".*|true|false|0|[1-9]\d*', text) else text


def flow(tokens: list[str]) -> Any:
    """Takes one value off the front of `tokens`."""
    first = tokens.pop(0)
    if first not in ("{", "["):
        return scalar(first.strip())
    items = []
    while tokens[0] not in ("}", "]"):
        if tokens[0] in (",", ":"):
            tokens.pop(0)
        items.append(flow(tokens))
    tokens.pop(0)
    return items if first == "[" else dict(zip(items[::2], items[1::2], strict=True))


def value(text: str) -> Any:
    return flow(TOKEN.findall(text)) if text[0] in "{[" else scalar(text)


def depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def block(lines: list[str]) -> Any:
    """Takes the lines that are indented like the first off the front of `lines`."""
    own_depth = depth(lines[0])
    items, entries = [], {}
    while lines and depth(lines[0]) == own_depth:
        line = lines.pop(0).strip()
        if line.startswith("- "):
            items.append(value(line[2:]))
        elif entry := ENTRY.match(line):
            entries[scalar(entry[1])] = value(entry[2]) if entry[2] else block(lines)
        else:
            raise ValueError(f"this line of a policy cannot be read: {line}")
    return items or entries


def read_policy(text: str) -> dict[str, Any]:
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    policy = dict(block(lines))
    if lines:
        raise ValueError(f"this line of a policy cannot be read: {lines[0]}")
    return policy
