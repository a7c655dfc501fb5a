"""Logs that are no plain table, as one record of named values for each reading: JSON, key=value, and tools' output."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

_STAMP = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?"
_KEY = r"(?i:(?:free|available|used|total|gpu|cpu) )?[A-Za-z_][\w./]*(?: ?[(\[]\w+[)\]])?"
_NUMBER = r"[-+]?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?: ?[kKMGT]i?B\b|[KMG]\b|%)?"
_NAMED_STAMP = re.compile(rf"(?:\b([A-Za-z_]+)[=: ] ?(?:\d+ days?, )?)?({_STAMP})")
_PAIR = re.compile(rf"\b({_KEY}|(?i:rank|worker|gpu|pid)(?= ?\d+[]:]))(?: ?[=:] ?| (?=\d+[]:]))({_NUMBER}|(?<==)\w+)")
# The headers of free, of ps and top, and of nvidia-smi dmon, and the units that these tools leave unsaid.
_TOOL = re.compile(r" +total +used +free|(?=[A-Z%+ ]+$)(?=.*\bPID\b).*\b(RSS|RES)\b|#.* gpu .* (fb|sm)\b")
_RENAMED = {"RSS": "RSS [KiB]", "RES": "RES [KiB]", "fb": "memory.used [MiB]", "mem": "mem [%]", "Time": "time"}


def from_messages(lines: list[str]) -> Iterator[dict[str, str]]:
    if re.match(r"\s*\[\s*\{", "".join(lines[:2])):  # one JSON array
        with contextlib.suppress(ValueError, RecursionError):
            lines = list(map(json.dumps, json.loads("".join(lines))))
    for line in filter(re.compile(r"=|[A-Za-z_)\]\"] ?:").search, lines):
        with contextlib.suppress(ValueError, RecursionError):
            yield dict(_flattened(json.loads(line), "")) if line.startswith("{") else _from_pairs(line)


def _from_pairs(line: str) -> dict[str, str]:
    record: dict[str, str] = {}
    line = re.sub(r"\[(\d+:)?(\d\d:\d\d)<[\d:?]+", lambda m: f" elapsed={m[1] or '0:'}{m[2]}", line)  # tqdm's times
    for key, value in _NAMED_STAMP.findall(line) + _PAIR.findall(_NAMED_STAMP.sub("-", line)):
        record[f"{key} ({len(record)})" if (key or "time") in record else key or "time"] = value
    return record


def _flattened(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, str(value))]


def from_tools(lines: list[str]) -> Iterator[dict[str, str]]:
    """Nothing, if no line is such a tool's header. A time on a line of its own holds for the rows below it."""
    headers, stamp, names = set(filter(_TOOL.match, lines)), "", ["time"]
    for line in lines if headers else ():
        cells = line.strip("#").split()
        if line in headers:
            names = ["row"] * (cells[0] == "total") + [_RENAMED.get(name, name) for name in cells]
            continue
        # A command has blanks in it, so the columns after it are counted from the end.
        command = next((n for n, name in enumerate(names) if name in ("CMD", "COMMAND")), len(names))
        del cells[command + 1 : command + 1 + max(0, len(cells) - len(names))]
        row = {name: cells[n] for n, name in enumerate(names) if len(cells) == len(names)}
        if row.get("row") == "Mem:" or row.get("PID", row.get("gpu", "")).isdigit():
            yield {"time": stamp, **{key: row[key] for key in row if not re.search("TIME|START|ELAPSED|Date", key)}}
        elif found := re.search(_STAMP, line):
            stamp = found[0]
