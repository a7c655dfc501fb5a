"""Judging a memory log that the user already has."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from render_check.findings import InputError, finding
from render_check.memory import log_table
from render_check.memory.log_cells import UNITS, read_amounts, read_times, spread_ties, unit_in, words_of
from render_check.memory.log_table import Table
from render_check.memory.results import MemoryReport, Series
from render_check.memory.series import growth_finding, judged, too_short_finding, with_room
from render_check.memory.trend import Floats, lower_envelope

# Dates are slow to read, so a long log is thinned to so many rows first.
_MOST_ROWS = 2000
_MOST_SERIES = 256
_MOST_GPUS = 16
# More unreadable times than this share is a format that is not understood, not a stray line.
_UNREADABLE = 0.2


@dataclass(frozen=True)
class LogOptions:
    """What the user may have to settle, where a file is ambiguous."""

    columns: tuple[str, ...] = ()
    unit: str | None = None
    # "." or ",".
    decimal: str | None = None
    # "dmy" or "mdy".
    dates: str | None = None
    # The bytes at which the memory is full.
    size: float | None = None


def judge_log(report: MemoryReport, path: Path, options: LogOptions) -> None:
    table = log_table.read_table(path)
    try:
        report.series = _Log(table, options, report).series()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    leaks = [growth_finding(series) for series in report.series if series.trend.verdict == "leak"]
    unsettled = [series for series in report.series if series.trend.verdict == "too-short"]
    # A process that only passed through a long log does not hold up its verdict.
    unsettled = [series for series in unsettled if series.trend.fit] or unsettled * (unsettled == report.series)
    report.findings += leaks or map(too_short_finding, unsettled)
    report.complete = True


class _Log:
    def __init__(self, table: Table, options: LogOptions, report: MemoryReport) -> None:
        self._table, self._options, self._report = table, options, report
        self._time = log_table.time_columns(table)

    def series(self) -> list[Series]:
        table = self._table
        columns = log_table.memory_columns(table, self._time, list(self._options.columns))
        total = log_table.total_column(table)
        totals = None if total is None else self._bytes(total)
        found = []
        for column in columns:
            used = self._bytes(column)
            if column in table.named(log_table.FREE_WORDS):
                self._note(f"{table.name(column)!r} is what is free, so its fall is judged as growth")
                most = np.nanmax(used, initial=0)
                used, totals = most - used, np.full(len(used), most)
            if unread := int(np.isnan(used).sum()):
                self._note(f"{unread} row(s) have no figure in {table.name(column)!r}, and were left out")
            for group, rows in self._groups(columns, used).items():
                if len(rows := rows[np.isfinite(used[rows])]):
                    size = self._options.size or (None if totals is None else np.nan_to_num(totals[rows[-1]]))
                    found.append(self._judge(column, group, rows, used[rows], size))
        if not found:
            raise InputError("it has no memory figures")
        return found

    def _note(self, message: str) -> None:
        if (found := finding("not-measured", message, severity="warning")) not in self._report.findings:
            self._report.findings.append(found)

    def _bytes(self, column: int) -> Floats:
        table, name = self._table, self._table.name(column)
        values, units = read_amounts(table.column(column), name, self._options.decimal, table.delimiter)
        usual = UNITS[self._options.unit.lower()] if self._options.unit else unit_in(name)
        if usual is None and np.isfinite(units).any():
            usual = float(np.nanmedian(units))
        if usual is None:
            top = np.nanmax(values, initial=0)
            # ps counts in KiB, and nvidia-smi in MiB.
            from_ps = top > 3e5 or (top > 5000 and {"rss", "vsz"} & set(words_of(name)))
            guess = "B" if top > 1e8 else "KiB" if from_ps else "MiB" if top > 200 else "GB"
            self._note(f"{name!r} names no unit, so it is read as {guess}; --unit changes that")
            usual = UNITS[guess.lower()]
        return np.asarray(values * np.where(np.isfinite(units), units, usual))

    def _groups(self, columns: list[int], used: Floats) -> dict[str, np.ndarray]:
        table = self._table
        keys = log_table.group_columns(table, self._time + columns)
        if not keys:
            count = self._gpus_in_turn(used)
            return {f"GPU {n}" if count > 1 else "": np.arange(n, len(used), count) for n in range(count)}
        groups = defaultdict(list)
        for row, key in enumerate(zip(*map(table.column, keys), strict=True)):
            groups[key].append(row)
        if len(groups) > _MOST_SERIES:
            raise InputError(f"it mixes {len(groups)} GPUs or processes, and the limit is {_MOST_SERIES}")
        return {f"{table.name(keys[0])} {', '.join(key)}": np.array(rows) for key, rows in groups.items()}

    def _gpus_in_turn(self, used: Floats) -> int:
        """nvidia-smi writes a row for each GPU at each moment, even with no column to tell them apart."""
        head = np.nan_to_num(used[: 20 * _MOST_GPUS])
        if len(head) < 8:
            return 1
        if not self._time:
            # With no time to go by, rows in turn show as neighbours far more unlike than rows a round apart.
            unlike = [abs(head[lag:] - head[:-lag]).mean() for lag in range(1, min(_MOST_GPUS, len(head) // 4) + 1)]
            return next((lag for lag, each in enumerate(unlike, 1) if each < unlike[0] / 5), 1)
        gaps = np.nan_to_num(abs(np.diff(self._times(np.arange(len(head)))[0])))
        sizes = np.diff(np.flatnonzero(gaps > np.percentile(gaps, 97) / 4))
        count = int(sizes[0]) if len(sizes) > 2 and (sizes == sizes[0]).all() else 1
        apart = abs(np.diff(head)).mean() > abs(head[count:] - head[:-count]).mean()
        return count if apart and count <= _MOST_GPUS else 1

    def _times(self, rows: np.ndarray) -> tuple[Floats, str]:
        if not self._time:
            return rows.astype(float), "row"
        table, name = self._table, self._table.name(self._time[0])
        cells = [" ".join(table.rows[row][i] for i in self._time if i < len(table.rows[row])) for row in rows]
        times, per = read_times(cells, name, self._options.dates, self._options.decimal)
        unread = np.flatnonzero(np.isnan(times))
        if len(unread) > max(1, _UNREADABLE * len(rows)) or len(unread) == len(rows):
            raise InputError(f"cannot read {cells[unread[0]]!r} in {name!r} as a time; write it as 2024-03-12 16:34:15")
        return times, per

    def _judge(self, column: int, group: str, rows: np.ndarray, used: Floats, size: float | None) -> Series:
        kept, used = lower_envelope(rows, used, _MOST_ROWS)
        times, per = self._times(kept.astype(int))
        if (unread := np.isnan(times)).any():
            self._note("rows whose time cannot be read were left out")
            times, used = times[~unread], used[~unread]
        if times[0] > times[-1]:  # newest first
            times, used = times[::-1], used[::-1]
        if len(times) > 1 and not np.ptp(times):
            self._note("every row has the same time, so the rate is for each row")
            times, per = np.arange(len(used), dtype=float), "row"
        order = np.argsort(times, kind="stable")
        times, name = spread_ties(times[order]), self._table.name(column)
        words = set(words_of(name))
        quantity = "gpu" if words & {"gpu", "vram"} or name.startswith("memory.used") else "memory"
        series = judged(group or name, quantity, per, times - times[0], used[order], may_exit=True)
        return with_room(series, size - series.trend.fit[3] if size and series.trend.fit else None)
