"""Judging a memory log that the user already has, and saying how its columns were read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from render_check.findings import InputError, finding
from render_check.memory.log_cells import TIME, jitter, names_memory, read_times
from render_check.memory.log_columns import group_rows, is_free, is_size, memory_columns, quantity_of, time_candidates
from render_check.memory.log_table import Table, read_table, require_size
from render_check.memory.results import LogColumns, MemoryColumn, MemoryReport
from render_check.memory.series import growth_finding, judged, too_short_finding, with_room
from render_check.memory.trend import Floats, lower_envelope
from render_check.wording import counted

_MOST_ROWS = 2000  # dates are slow to read, so a long log is thinned first
_MOST_GPUS = 16
_UNREADABLE = 0.2  # more unreadable times than this share is a format that is not understood, not a stray line


@dataclass(frozen=True)
class LogOptions:
    """What the user may have to settle, where a file is ambiguous. A column is a name, or a number from 1."""

    columns: tuple[str, ...] = ()
    unit: str | None = None
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    size: float | None = None  # the bytes at which the memory is full
    time_column: str | None = None  # "none" for the order of the rows
    free_columns: tuple[str, ...] = ()


def judge_log(report: MemoryReport, path: Path, options: LogOptions) -> None:
    try:
        _Log(read_table(path), options, report).judge()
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

    def judge(self) -> None:
        table, options, names = self._table, self._options, self._table.names
        times = time_candidates(table, options.time_column)
        sizes = {quantity_of(name): index for index, name in enumerate(names) if is_size(table, index)}
        columns = {index: bool(is_free(names[index])) for index in map(table.find, options.columns)}
        columns.update(dict.fromkeys(map(table.find, options.free_columns), True))
        columns = columns or memory_columns(table, list(times))
        amounts = {i: table.read_bytes(i, options.decimal, options.unit, insist=len(columns) == 1) for i in columns}
        liveliest = max((used for used, _ in amounts.values()), key=jitter)
        keys, groups = group_rows(table, [*columns, *times], liveliest)
        self._time = self._choose_time(times, max(groups.values(), key=len))
        if bare := next((names[index] for index, (_, unit) in amounts.items() if not unit), None):
            raise InputError(f"{bare!r} names no unit; pass --unit, such as --unit MiB, or choose another --column")
        if not keys and (count := self._gpus_in_turn(liveliest)) > 1:
            groups = {f"GPU {n}": np.arange(n, len(liveliest), count) for n in range(count)}
        require_size(len(groups) * len(columns))
        self._report.log_columns = LogColumns(
            time=[names[index] for index in self._time],
            memory=[MemoryColumn(names[index], amounts[index][1], free) for index, free in columns.items()],
            groups=[names[index] for index in keys] or ["rows in turn"] * (len(groups) > 1),
            not_judged=[name for index, name in enumerate(names) if index not in columns and names_memory(name)],
        )
        for column, (used, unit) in amounts.items():
            name, size = names[column], sizes.get(quantity_of(names[column]))
            totals = np.zeros(len(used)) if size is None else table.read_bytes(size, options.decimal, unit)[0]
            if columns[column]:
                used, totals = np.nanmax(used, initial=0) - used, np.full(len(used), np.nanmax(used, initial=0))
            self._left_out = int(np.isnan(used).sum())
            for group, rows in groups.items():
                if len(rows := rows[np.isfinite(used[rows])]):
                    of = f"{group}, {name}" if group and len(columns) > 1 else group or name
                    self._add_series(of, quantity_of(name), rows, used, options.size or totals[rows[-1]])
            if self._left_out:
                message = f"left out {counted(self._left_out, 'row')} with no figure in {name!r}, or no time"
                self._report.findings.append(finding("not-measured", message, severity="warning"))
        if not self._report.series:
            raise InputError("it has no memory figures")

    def _choose_time(self, candidates: dict[int, str], rows: np.ndarray) -> list[int]:
        """The first that runs forwards, or else dates in any order. Anything else that falls may be a countdown."""
        table, rows = self._table, rows[:: len(rows) // 500 + 1]
        unclear: dict[int, list[int]] = {}
        for index, kind in candidates.items():
            timed = [":" in table.columns[i][rows[0]] for i in (index, index + 1) if i in candidates]
            columns = [index, index + 1] if timed == [False, True] and table.holds(index, TIME) else [index]
            if kind != "chosen" and np.mean([not table.columns[index][row] for row in rows]) > _UNREADABLE:
                continue
            times = (times := self._times(columns, rows)[0])[np.isfinite(times)]
            forwards = (np.maximum.accumulate(times) - times).max() <= np.ptp(times) / 20
            if kind == "chosen" or (forwards and np.ptp(times) and not (unclear and kind == "other")):
                return columns
            if not forwards and (kind != "other" or (np.diff(times) <= 0).all()):
                unclear[index] = columns
        if unclear and candidates[(index := next(iter(unclear)))] != "date":
            how = f"--time-column {index + 1} to sort the rows by it, or --time-column none if they are in order"
            raise InputError(f"{table.names[index]!r} does not run forwards; pass {how}")
        return next(iter(unclear.values()), [])

    def _gpus_in_turn(self, used: Floats) -> int:
        """nvidia-smi writes a row for each GPU at each moment, even with no column to tell them apart."""
        if not self._time:  # then rows in turn show as neighbours far more unlike than rows a round apart
            lags = range(2, min(_MOST_GPUS, len(used) // 4) + 1)
            return next((lag for lag in lags if jitter(used) / 5 > jitter(used, lag)), 1)
        timed, counts, mixed = np.flatnonzero(list(map(bool, self._table.columns[self._time[0]]))), set(), False
        for start in range(0, len(timed) - 8, max(320, len(timed) // 12)):  # stretches from all over the log
            gaps = np.nan_to_num(abs(np.diff(self._times(self._time, rows := timed[start : start + 320])[0])))
            firsts, at_once = rows[1:][gaps > np.percentile(gaps, 97) / 4], abs(np.diff(used[rows]))[gaps < 0.05]
            counts.update(np.diff(firsts).tolist())
            mixed |= len(firsts) > 8 < len(at_once) and float(np.median(at_once)) > max(8e6, 5 * jitter(used[firsts]))
        if mixed and len(counts) > 1:
            raise InputError("it mixes a changing number of GPUs or processes; log their index or pid too")
        count = counts.pop() if len(counts) == 1 else 1
        return count if count <= _MOST_GPUS and jitter(used) > jitter(used, count) else 1

    def _times(self, columns: list[int], rows: np.ndarray) -> tuple[Floats, str]:
        cells = [" ".join([self._table.columns[index][row] for index in columns]) for row in rows.tolist()]
        name = self._table.names[columns[0]]
        times, per = read_times(cells, name, self._options.dates, self._options.decimal)
        if len(unread := np.flatnonzero(np.isnan(times))) > max(1, _UNREADABLE * len(rows)) or len(unread) == len(rows):
            raise InputError(f"cannot read {cells[unread[0]]!r} in {name!r} as a time; pass --time-column NAME or none")
        return times, per

    def _add_series(self, of: str, quantity: str, rows: np.ndarray, used: Floats, size: float) -> None:
        kept, used = lower_envelope(rows, used[rows], _MOST_ROWS)
        times, per = self._times(self._time, kept.astype(int)) if self._time and len(kept) > 1 else (kept, "row")
        self._left_out += round(np.isnan(times).mean() * len(rows))
        order = np.flatnonzero(np.isfinite(times))
        order = order[::-1] if times[order[0]] > times[order[-1]] else order  # newest first, also within one time
        order = order[np.argsort(times[order], kind="stable")]
        moments, starts = np.unique(times[order], return_index=True)
        times, per = np.arange(len(order), dtype=float), per if len(moments) > 1 else "row"
        if len(moments) > 1:  # a spreadsheet drops the seconds, so rows of one time are spread evenly up to the next
            end = moments[-1] + np.median(np.diff(moments) / np.diff(starts)) * (len(order) - starts[-1])
            times = np.interp(times, [*starts, len(order)], [*moments, end])
        series = judged(
            of, quantity, per, times - times[0], used[order], may_exit=True, size=size if size > 0 else None
        )
        self._report.series.append(with_room(series, size - fit[3] if (fit := series.trend.fit) and size > 0 else None))
