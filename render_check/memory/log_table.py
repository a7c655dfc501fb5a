"""A log file as a table, whether it is one, or holds records or tools' output. Any sample is of the whole file."""

from __future__ import annotations

import contextlib
import csv
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from render_check.findings import InputError
from render_check.memory.log_cells import AMOUNT, TIME, UNIT_NAMES, UNITS, names_memory, read_amounts, unit_in
from render_check.memory.trend import Floats

MAX_BYTES, MAX_COLUMNS, _MAX_CELLS = 200_000_000, 5000, 100_000_000
# In order of trust: a comma may be a decimal mark, and a space part of a date. " " is any run of blanks.
_DELIMITERS = "\t;|, "
# A time stays with its date, a unit with its number, and docker's limit with its usage.
_BLANKS = re.compile(r"(?<![/\s])\s+(?!\s|[AP]M\b|[kKMGT]i?B\b|[(\[/]|%(?!\w)|(?<=\d\s)\d\d?:\d\d)")
_NO_READING = re.compile(r'(?i)[\s;|,"\x1a]*$|"?(total|sum|average|mean)"?[\t;,][\s\d.,;"]*$')  # blank, or a summary
_FEWEST_RECORDS = 8  # fewer could be the title lines of a table
_STAMP = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?"
_KEY = r"(?i:(?:free|available|used|total|gpu|cpu|memory|mem|ram) ){0,3}[A-Za-z_][\w./]*(?: ?[(\[]\w+[)\]])?"
# Not the first of a row of figures, as in free's "Mem:".
_NUMBER = r"(?!\S+ +\d\S* +\d\S* +\d)[-+]?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?: ?[kKMGT]i?B\b|[KMG]\b|%)?"
_NAMED_STAMP = re.compile(rf"(?:\b([A-Za-z_]+)[=: ] ?(?:\d+ days?, )?)?(?<![<\d])({_STAMP})(?!<)")
_PAIR = re.compile(rf"\b({_KEY}|(?i:rank|worker|gpu|pid)(?= ?\d+[]:]))(?: ?[=:] ?| (?=\d+[]:]))({_NUMBER}|(?<==)\w+)")
# The headers of free, of ps and top, and of nvidia-smi dmon, and the units that these tools leave unsaid.
_TOOL = re.compile(r" +total +used +free|(?=[A-Z%+ ]+$)(?=.*\bPID\b).*\b(RSS|RES)\b|#.* gpu .* (fb|sm)\b")
_RENAMED = {"RSS": "RSS [KiB]", "RES": "RES [KiB]", "fb": "memory.used [MiB]", "mem": "mem [%]", "Time": "time"}


class Table:
    """A name in `header` is empty if the file gives none. `doubt` says why the file's own names were not used."""

    def __init__(self, header: list[str], rows: list[list[str]], delimiter: str, doubt: str = "") -> None:
        require_size(len(header), len(rows))
        self.header, self.delimiter, self.doubt = header, delimiter, doubt
        self.names = [name or f"column {index + 1}" for index, name in enumerate(header)]
        self.columns = [[row[index] if index < len(row) else "" for row in rows] for index in range(len(header))]
        self._samples = list(map(_sample, self.columns))

    def holds(self, index: int, pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.search(cell.strip())) for cell in self._samples[index]) > len(self._samples[index]) / 2

    def read_bytes(self, index: int, decimal: str | None, unit: str | None, insist: bool = False) -> tuple[Floats, str]:
        """With their unit, if known: a cell's own, else the header's (unless `unit` is insisted on), else `unit`."""
        values, units = read_amounts(self.columns[index], self.names[index], decimal, self.delimiter)
        named = unit_in(self.header[index]) or unit or self._unit_of_free()
        own, size = np.sort(units[np.isfinite(units)]), UNITS.get((unit if unit and insist else named).lower(), 0)
        usual = own[len(own) // 2] if len(own) else size
        return values * np.where(np.isfinite(units), units, size or usual or 1), UNIT_NAMES.get(usual, "")

    def _unit_of_free(self) -> str:
        """`free` names no unit, but often only one leaves the machine between 256 MiB and 4 TiB."""
        total = self.columns[2][0] if self.header[1:3] == ["row", "total"] else ""
        fit = [u for u in ("b", "kib", "mib", "gib") if total.isdecimal() and 2**28 <= float(total) * UNITS[u] <= 2**42]
        return fit[0] if len(fit) == 1 else ""

    def find(self, wanted: str) -> int:
        for index, name in enumerate(self.names):
            if wanted.lower() in (name.lower(), str(index + 1)):
                return index
        raise InputError(f"there is no column called {wanted!r}; choose from {self.listed(range(len(self.names)))}")

    def listed(self, columns: list[int] | range) -> str:
        return ", ".join(f"{index + 1}: {self.names[index]!r}" for index in columns[:40])


def _sample(texts: list[str]) -> list[str]:
    figures = list(filter(re.compile(r"\d").search, texts))
    return random.Random(0).sample(figures, 200) if len(figures) > 200 else figures


def require_size(columns: int, rows: int = 1) -> None:
    if columns > MAX_COLUMNS or columns * rows > _MAX_CELLS:
        raise InputError(f"it is past the limit of {MAX_COLUMNS:,} columns or series, or {_MAX_CELLS:,} cells")


def read_table(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig", errors="ignore") as file:
            if path.stat().st_size > MAX_BYTES or len(text := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(f"it is past the limit of {MAX_BYTES:,} bytes; keep every tenth line of it")
        # Terminals leave colour codes, and crashes and UTF-16 leave NULs.
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text.replace("\0", ""))
        if re.search(r"[\x01-\x06]", text[:4096]):
            raise InputError("it is not a text file in UTF-8; unpack it, or save it as CSV")
        lines = [line for line in text.splitlines() if not _NO_READING.match(line)]
        messages = [record for record in _from_messages(lines) if any(map(names_memory, record))]
        if records := list(_from_tools(lines)) or messages * (len(messages) >= min(_FEWEST_RECORDS, len(lines) / 2)):
            require_size(len(keys := list(dict.fromkeys(key for record in records for key in record))), len(records))
            return Table(keys, [[record.get(key, "") for key in keys] for record in records], "\t")
        return _find_table(lines)
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from error


def _find_table(lines: list[str]) -> Table:
    if lines[1:] and all(map(TIME.search, lines[::2])) and not any(map(TIME.search, lines[1::2])):
        # A shell loop of `date; nvidia-smi ...` writes each time on a line of its own.
        lines = [f"{lines[n - 1]}\t" + lines[n].replace(", ", "\t") for n in range(1, len(lines), 2)]
    # The delimiter that splits most lines alike. csv.Sniffer takes a decimal comma for it.
    sample = _sample(lines)
    layouts = ((mark, n) for mark in _DELIMITERS for n, _ in Counter(map(len, _split(sample, mark))).most_common(1))
    delimiter, width = next((layout for layout in layouts if layout[1] > 1), ("\t", 1))
    rows = _split(lines, delimiter)
    start = next((n for n, row in enumerate(rows) if len(row) >= width and any(map(AMOUNT.match, row))), None)
    if start is None:
        raise InputError("it has no rows of numbers; expected a column of times and a column of memory")
    # Under the header may come a rule, shorter rows, or the name of pandas' index.
    above = [n for n in range(start)[::-1] if len(rows[n]) >= width - 1 and not any(map(AMOUNT.match, rows[n]))]
    if (top := next((n for n in above if names_memory(lines[n])), above[0] if above else None)) is None:
        return Table([""] * width, rows[start:], delimiter)
    header = [cell.strip(" #\ufeff") for cell in rows[top]]
    if delimiter == " ":
        line = re.sub(r"(?i)\bdate +time\b", "date_time", lines[top]).strip("# ")
        ways = [_BLANKS.split(line), re.split(r"\s{2,}", line)]
        if lines[top].startswith(" " * len(re.split(r"(?<=\S)\s", lines[start])[0])):  # pandas' row labels
            ways = [["", *way] for way in ways] + ways
        header = next((way for way in ways if len(way) == width), header)
    body = [row for row in rows[start if delimiter == " " else top :] if row != rows[top]]
    if other := next((row for row in body if row[:1] == rows[top][:1] and any(map(names_memory, row))), None):
        raise InputError(f"its columns change at the header {other}; split the file there")
    longer = [row for row in body if len(row) > len(header) and AMOUNT.match(row[len(header)])]
    if len(longer) <= len(body) / 50 and (len(header) == width or delimiter != " "):
        return Table(header, body, delimiter)
    doubt = f"{(longer or body)[0][:9]} has {'more' if longer else 'fewer'} values than the header has names"
    return Table([""] * width, body, delimiter, f"{doubt} (if its numbers hold commas, quote them)")


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        return [_BLANKS.split(line.strip()) for line in lines]
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _from_messages(lines: list[str]) -> Iterator[dict[str, str]]:
    if re.match(r"\s*\[\s*\{", "".join(lines[:2])):  # one JSON array
        with contextlib.suppress(ValueError, RecursionError):
            lines = list(map(json.dumps, json.loads("".join(lines))))
    for line in filter(re.compile(r"=|[A-Za-z_)\]\"] ?:").search, lines):
        with contextlib.suppress(ValueError, RecursionError):
            yield dict(_flattened(json.loads(line), "")) if line.startswith("{") else _from_pairs(line)


def _from_pairs(line: str) -> dict[str, str]:
    record: dict[str, str] = {}
    for key, value in _NAMED_STAMP.findall(line) + _PAIR.findall(_NAMED_STAMP.sub("-", line)):
        record[f"{key} ({len(record)})" if (key or "time") in record else key or "time"] = value
    return record


def _flattened(fields: dict[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, str(value))]


def _from_tools(lines: list[str]) -> Iterator[dict[str, str]]:
    """Nothing, if no line is such a tool's header. A time on a line of its own holds for the rows below it."""
    headers, stamp, names = set(filter(_TOOL.match, lines)), "", ["time"]
    for line in lines if headers else ():
        cells = line.strip("#").split()
        if line in headers:
            names = ["row"] * (cells[0] == "total") + [_RENAMED.get(name, name) for name in cells]
            continue
        # A command has blanks in it, so the columns after it are counted from the end.
        after = next((n for n, name in enumerate(names, 1) if name in ("CMD", "COMMAND")), len(cells))
        del cells[after : after + max(0, len(cells) - len(names))]
        row = {name: cells[n] for n, name in enumerate(names) if len(cells) == len(names)}
        if row.get("row") == "Mem:" or row.get("PID", row.get("gpu", "")).isdigit():
            yield {"time": stamp, **{key: row[key] for key in row if not re.search("TIME|START|ELAPSED|Date", key)}}
        elif found := re.search(_STAMP, line):
            stamp = found[0]
