"""Reading a log's amounts and times, as people and spreadsheets spell them. What cannot be read becomes NaN."""

from __future__ import annotations

import contextlib
import datetime
import functools
import re
import warnings

import numpy as np
from dateutil import parser as dates

from render_check.findings import InputError
from render_check.memory.trend import Floats

_BASES = {"b": 1000.0, "ib": 1024.0, "i": 1024.0, "": 1024.0}
UNITS = {prefix + end: base**power for power, prefix in enumerate("kmgt", 1) for end, base in _BASES.items()}
UNITS.update(b=1.0, byte=1.0, bytes=1.0)
UNIT_NAMES = {UNITS[name.lower()]: name for name in ("B", "kB", "KiB", "MB", "MiB", "GB", "GiB", "TB", "TiB")}
SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}
MEMORY = {"memory", "mem", "ram", "vram", "rss", "pss", "uss", "used"}
# Blanks and apostrophes in a number only group its digits. Docker writes its limit after a slash.
AMOUNT = re.compile(r"^'?\s*([-+]?[.,]?\d[\d.,'\u2019\s]*(?:e[-+]?\d+)?) ?([kmgt]?i?b?|bytes)\s*(?:/ .*B)?$", re.I)
TIME = re.compile(r"\d:\d\d|\d[/.-]\d\d?[/.-]\d|^\d{8}[T_-]\d{6}")
# A spreadsheet saves a time that has milliseconds as minutes, seconds and tenths.
_MINUTES = re.compile(r"(\d\d?):(\d\d[.,]\d+)")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_SHORT_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d\d")
_DAY = 86_400


@functools.lru_cache(2**14)
def words_of(header: str) -> list[str]:
    """Without the run's name, which wandb puts before " - "."""
    header = re.sub(r"^.* - (?![(\[]?[kKMGT]i?B\b|(?i:free|used|total)\b)", "", header)
    return re.findall(r"[a-z]+|%", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).lower())


def unit_in(header: str) -> str | None:
    named = next((word for word in reversed(words_of(header)) if word in UNITS and len(word) > 1), None)
    return "mib" if header == "mem_real" else named  # psrecord's


def names_memory(header: str) -> bool:
    return bool(MEMORY.intersection(words_of(header)) or unit_in(header))


def read_amounts(cells: list[str], name: str, decimal: str | None, delimiter: str) -> tuple[Floats, Floats]:
    """Each cell's number, and the bytes in its own unit."""
    parts = {cell: (re.sub(r"['\u2019\s]", "", m[1]), m[2].lower()) for cell in set(cells) if (m := AMOUNT.match(cell))}
    decimal = decimal or _decimal_mark(sorted(digits for digits, _ in parts.values()), name, delimiter)
    grouping, values = "," if decimal == "." else ".", {}
    for cell, (digits, unit) in parts.items():
        with contextlib.suppress(ValueError):
            values[cell] = float(digits.replace(grouping, "").replace(decimal, ".")), UNITS.get(unit, np.nan)
    table = np.array([values.get(cell, (np.nan, np.nan)) for cell in cells], float).reshape(-1, 2)
    return np.where(np.isfinite(table[:, 0]), table[:, 0], np.nan), table[:, 1]


def jitter(values: Floats, lag: int = 1) -> float:
    changes = abs(values[lag:] - values[:-lag])
    return float(np.nansum(changes) / max(1, np.isfinite(changes).sum()))


def _decimal_mark(numbers: list[str], name: str, delimiter: str) -> str:
    marked, mark, other = [digits for digits in numbers if "," in digits or "." in digits], ".", ","
    for digits in marked:
        mark, other = (",", ".") if digits.rfind(",") > digits.rfind(".") else (".", ",")
        if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", digits):
            return other if digits.count(mark) > 1 else mark
    # All read like 5,918. Beside a plain 544, that is thousands.
    if marked and any(len(digits) == 3 for digits in numbers) and all(len(digits) <= 6 for digits in marked):
        return other
    if marked and (mark == "," or delimiter == ";"):
        raise InputError(f"in {name!r}, {marked[0]} may have a thousands mark; pass --decimal point or --decimal comma")
    return "."


def read_times(cells: list[str], name: str, date_order: str | None, decimal: str | None) -> tuple[Floats, str]:
    """Each cell's place along the run, and the unit: "second", or "step" for a plain count."""
    cells = [cell.strip().lstrip("'") for cell in cells]
    if sum(bool(AMOUNT.match(cell) and not _SHORT_DATE.match(cell)) for cell in cells) > len(cells) / 2:
        return _scaled(read_amounts(cells, name, decimal, ",")[0], name)
    for pattern, units, period in ((_CLOCK, [_DAY, 3600, 60, 1], _DAY), (_MINUTES, [60, 1], 3600)):
        if sum(map(bool, clocks := [pattern.fullmatch(cell) for cell in cells])) > len(cells) / 2:
            parts = [clock.groups("0") if clock else ("nan",) * len(units) for clock in clocks]
            return _unwrapped(np.char.replace(parts, ",", ".").astype(float) @ units, period), "second"
    short = [match for cell in cells if (match := _SHORT_DATE.match(cell))]
    order = date_order or ("dmy" if any(int(match[1]) > 12 or match[2] == "." for match in short) else None)
    orders = [order] if order or not short or any(int(match[3]) > 12 for match in short) else ["mdy", "dmy"]
    readings = [np.array([_timestamp(cell, each == "dmy") for cell in cells]) for each in orders]
    if np.nanmax(abs(np.diff(readings[0]) - np.diff(readings[-1])), initial=0) > 1:
        raise InputError(f"{short[0].string!r} may start with the day or the month; pass --dates dmy or --dates mdy")
    undated = not any(re.search(r"\d[/.-]\d+[/.-]\d|\d{4}|[a-zA-Z]{3}", cell) for cell in cells)
    return _unwrapped(readings[0], _DAY) if undated else readings[0], "second"


def _scaled(values: Floats, name: str) -> tuple[Floats, str]:
    header, typical = words_of(re.sub(r"^\w+/(?=..)|(?i:timestep)", "", name)), float(np.nanmedian(values))
    if unit := next((SECONDS[word] for word in header if word in SECONDS), None):
        return values * unit, "second"
    if not any("time" in word or word in ("date", "elapsed", "t", "ts") for word in header) and typical < 1e9:
        return values, "step"
    # Since 1970 in nano-, micro- or milliseconds; or a spreadsheet's days since 1900.
    if scale := next((scale for scale in (1e9, 1e6, 1e3) if typical > 1e8 * scale), None):
        return values / scale, "second"
    in_days = np.nanmin(values) > 30_000 and np.nanmax(values) < 70_000 and np.nanmedian(abs(np.diff(values))) < 0.05
    return values * (_DAY if in_days else 1), "second"


def _unwrapped(seconds: Floats, period: int) -> Floats:
    """A clock starts again at midnight, or on the hour."""
    seconds[np.isfinite(seconds)] = np.unwrap(seconds[np.isfinite(seconds)], period=period)
    return seconds


@functools.lru_cache(2**16)
def _timestamp(cell: str, day_first: bool) -> float:
    with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a zone's name that it does not know, which cancels out
        cell = re.sub(r"_(\d\d)-(\d\d)-", r" \1:\2:", cell)  # as Ray writes it
        moment = dates.parse(cell.replace("_", " "), dayfirst=day_first and not re.match(r"\d{4}", cell))
        return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()
    return np.nan
