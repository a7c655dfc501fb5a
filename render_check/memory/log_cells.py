"""Reading a log's columns of amounts and of times, as people and spreadsheets spell them."""

import datetime
import itertools
import re
import warnings
from collections.abc import Sequence

import numpy as np
from dateutil import parser as dates

from render_check.findings import InputError
from render_check.memory.trend import Floats

UNITS = {"b": 1.0, "byte": 1.0, "bytes": 1.0} | {
    prefix + suffix: float(base**power)
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("i", 1024), ("", 1024))
}
_SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}
# Spaces and apostrophes inside a number only ever group its digits. A leading apostrophe is a spreadsheet's.
AMOUNT = re.compile(r"'?\s*([-+]?[\d.,]*\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?)\s*([kKmMgGtT]?i?[bB]?|bytes)\s*")
_GROUPING = re.compile(r"['\u2019\s]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# A spreadsheet saves a time that has milliseconds as minutes, seconds and tenths.
_MINUTES = re.compile(r"(\d\d?):(\d\d[.,]\d+)")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_SHORT_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d\d")
_DAY = 86_400


def words_of(header: str) -> list[str]:
    return re.findall(r"[a-z]+|%", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).lower())


def unit_in(header: str) -> float | None:
    return next((UNITS[word] for word in reversed(words_of(header)) if word in UNITS and len(word) > 1), None)


def read_amounts(cells: Sequence[str], name: str, decimal: str | None, delimiter: str) -> tuple[Floats, Floats]:
    """Each cell's number, and the bytes in its own unit. NaN where it has none."""
    parts = {cell: (_GROUPING.sub("", m[1]), m[2].lower()) for cell in set(cells) if (m := AMOUNT.fullmatch(cell))}
    decimal = decimal or _decimal_mark([digits for digits, _ in parts.values()], name, delimiter)
    grouping, missing = "," if decimal == "." else ".", (np.nan, np.nan)
    values = {}
    for cell, (digits, unit) in parts.items():
        try:
            values[cell] = float(digits.replace(grouping, "").replace(decimal, ".")), UNITS.get(unit, np.nan)
        except ValueError:
            continue
    table = np.array([values.get(cell, missing) for cell in cells], float).reshape(-1, 2)
    return np.where(np.isfinite(table[:, 0]), table[:, 0], np.nan), table[:, 1]


def _decimal_mark(numbers: list[str], name: str, delimiter: str) -> str:
    marked = [digits for digits in numbers if "," in digits or "." in digits]
    for digits in marked:
        last = "," if digits.rfind(",") > digits.rfind(".") else "."
        if digits.count(last) > 1:
            return "," if last == "." else "."
        if not _GROUPED.fullmatch(digits):
            return last
    if not marked:
        return "."
    # All read like 5,918. Beside a plain 544, that is thousands.
    mark = "," if "," in marked[0] else "."
    if any(len(digits) == 3 for digits in numbers) and all(len(digits) <= 6 for digits in marked):
        return "," if mark == "." else "."
    if mark == "." and delimiter != ";":
        return "."
    raise InputError(
        f"in the column {name!r}, {min(marked)} may have a decimal mark or a thousands mark; "
        "pass --decimal point or --decimal comma"
    )


def read_times(cells: Sequence[str], name: str, date_order: str | None, decimal: str | None) -> tuple[Floats, str]:
    """Each cell's place along the run, NaN where unreadable, and the unit: "second", or "step" for a plain count."""
    cells = [cell.strip().lstrip("'") for cell in cells]
    if _mostly([AMOUNT.fullmatch(cell) and not _SHORT_DATE.match(cell) for cell in cells]):
        return _scaled(read_amounts(cells, name, decimal, ",")[0], name)
    for pattern, units, period in ((_CLOCK, [_DAY, 3600, 60, 1], _DAY), (_MINUTES, [60, 1], 3600)):
        if _mostly(clocks := [pattern.fullmatch(cell) for cell in cells]):
            unread = ("nan",) * len(units)
            parts = [[float(part.replace(",", ".")) for part in (m.groups("0") if m else unread)] for m in clocks]
            return _unwrapped(np.array(parts) @ units, period), "second"
    day_first = {"dmy": [True], "mdy": [False]}.get(date_order or "") or _possible_orders(cells)
    readings = [np.array([_timestamp(cell, order) for cell in cells]) for order in day_first]
    if np.nanmax(abs(np.diff(readings[0]) - np.diff(readings[-1])), initial=0) > 1:
        example = next(filter(_SHORT_DATE.match, cells))
        raise InputError(f"the date {example!r} may start with the day or the month; pass --dates dmy or --dates mdy")
    undated = not any(re.search(r"\d[/.-]\d+[/.-]\d|\d{4}|[a-zA-Z]{3}", cell) for cell in cells)
    return _unwrapped(readings[0], _DAY) if undated else readings[0], "second"


def _mostly(matches: Sequence[object]) -> bool:
    return sum(map(bool, matches)) > len(matches) / 2


def _scaled(values: Floats, name: str) -> tuple[Floats, str]:
    header, typical = words_of(name), float(np.nanmedian(values))
    if unit := next((_SECONDS[word] for word in header if word in _SECONDS), None):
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
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=period)
    return seconds


def _possible_orders(cells: list[str]) -> list[bool]:
    """Whether the day comes first: both, if the dates allow both."""
    found = [match for cell in cells if (match := _SHORT_DATE.match(cell))]
    if any(int(match[1]) > 12 or match[2] == "." for match in found):
        return [True]
    return [False] if not found or any(int(match[3]) > 12 for match in found) else [False, True]


def _timestamp(cell: str, day_first: bool) -> float:
    if not re.search(r"\d", cell):
        return np.nan
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about a zone's name that it does not know, which cancels out
            moment = dates.parse(cell.replace("_", " "), dayfirst=day_first and not re.match(r"\d{4}", cell))
        return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return np.nan


def spread_ties(times: Floats) -> Floats:
    """A spreadsheet drops the seconds, and leaves several rows in each minute. They are spaced out evenly."""
    values, starts = np.unique(times, return_index=True)
    if len(values) < 2 or len(values) == len(times):
        return times
    tick = float(np.median(np.diff(values)))
    usual = max(np.diff([*starts, len(times)]))
    spread = times.copy()
    for start, end in itertools.pairwise([*starts, len(times)]):
        # The first minute began before the log did.
        spread[start:end] += (np.arange(end - start) + (usual - end if start == 0 else 0)) * tick / usual
    return np.maximum.accumulate(spread)
