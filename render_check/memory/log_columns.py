"""What each column of a log may be, going by its name and its cells. Where that is unclear, the user is asked."""

from __future__ import annotations

import re

import numpy as np

from render_check.findings import InputError
from render_check.memory.log_cells import AMOUNT, MEMORY, SECONDS, TIME, UNITS, jitter, names_memory, unit_in, words_of
from render_check.memory.log_table import Table
from render_check.memory.trend import MIN_SAMPLES, Floats

_IN_USE, _FREE = {"rss", "pss", "uss", "used", "usage", "allocated"}, {"free", "available", "avail"}
_PLACES = {"gpu", "cuda", "cpu", "sys", "system", "host", "node", "device", "proc", "total", "perf", "stats"}
_SHARES = {"utilization", "util", "percent", "perc", "pct", "%", "clock", "clocks", "temp", "temperature"}
_TRAFFIC = {"disk", "network", "io", "sent", "recv", "received", "read", "write", "written", "rx", "tx"}
# nvidia-smi's memory.reserved is the driver's own, and wandb repeats each column as its least and most.
_NEVER_JUDGED = re.compile(r"(?i)^memory\.reserved|__(MIN|MAX)$|(?<![a-z])(virtual(?!.memory)|vms|vsz)(?![a-z])|/s\b")
_TIMES = {"time", "timestamp", "datetime", "date", "elapsed", "runtime", "t", "ts", "seconds", "minutes", "hours"}
_STEPS = {word + end for word in ("step", "timestep", "iteration", "iter", "episode", "epoch") for end in ("", "s")}
_PLAIN = {"wall", "relative", "process", "total", "global", "trainer", "training", "env", "num", "utc", *SECONDS}
_NOT_TIME = {"eta", "remaining", "remain", "left", "until", "deadline", "estimated", "per", "fps", "version", "bus"}
_SERIALS = {"uuid", "pid", "bus", "serial"}
_NAMES = {"index", "id", "gpu", "device", "name", "host", "hostname", "rank", "worker", "process", "container", "node"}
_DATED = re.compile(r"\d[/.-]\d\d?[/.-]\d|^\d{8}[T_-]\d{6}|[A-Za-z]{3}.*\d{4}|^1\d{9}(\d{3}){0,3}\b")


def quantity_of(name: str) -> str:
    return "gpu" if {"gpu", "vram"} & set(words_of(name)) or re.match(r"memory\.(used|free|total)", name) else "memory"


def is_free(name: str) -> bool | None:
    """None if the name could be either, as model_free_mem could."""
    words = set(words_of(name))
    if not words & _FREE or words & _IN_USE:
        return False
    return True if "free" not in words or words <= {*_FREE, *MEMORY, *_PLACES, *UNITS} else None


def is_size(table: Table, index: int) -> bool:
    """Whether it is how much there is. A total that moves is a sum of what is in use."""
    name, words = table.header[index], set(words_of(table.header[index]))
    named = words & {"total", "limit", "capacity"} and not words & (_IN_USE | _FREE | _TRAFFIC)
    sized = named and (name == "total" or names_memory(name)) and table.holds(index, AMOUNT)
    return bool(sized) and (name.startswith("memory.total") or len(set(table.columns[index]) - {""}) < 3)


def memory_columns(table: Table, taken: list[int]) -> dict[int, bool]:
    """Those to judge, and whether each is what is free."""
    numeric = [index for index in range(len(table.header)) if table.holds(index, AMOUNT)]
    possible = [index for index in numeric if index not in taken and _may_be_memory(table, index)]
    named = {index: table.header[index] for index in possible if names_memory(table.header[index])}
    if unclear := [index for index, name in named.items() if is_free(name) is None]:
        raise InputError(f"{table.listed(unclear)} may be in use or free; pass --column or --free-column with it")
    # Small figures with no unit may be percentages, and what is free falls as files are cached: so these come last.
    small = [i for i in named if not unit_in(named[i]) and table.holds(i, re.compile(r"^(\d\d?|100)([.,]\d*)?$"))]
    rank = {i: (i in small, is_free(name), is_free(name) and "free" in words_of(name)) for i, name in named.items()}
    best = {quantity_of(named[i]): rank[i] for i in sorted(named, key=rank.__getitem__, reverse=True)}
    chosen = [index for index, name in named.items() if rank[index] == best[quantity_of(name)]]
    sized = [index for index in possible if table.holds(index, re.compile("B$"))]
    if not table.doubt and (chosen or len(sized or possible) == 1):
        return {index: bool(is_free(table.header[index])) for index in chosen or sized or possible}
    how = f"; pass --column with one of {table.listed(numeric)}, and --unit if it names none" * bool(numeric)
    raise InputError((table.doubt or "no column is named for memory in use") + how)


def _may_be_memory(table: Table, index: int) -> bool:
    name, words = table.header[index], set(words_of(table.header[index]))
    other = (words & _SHARES and not unit_in(name)) or (words & _TRAFFIC and not words & MEMORY) or name == "pid"
    return not (other or _NEVER_JUDGED.search(name.rpartition(" - ")[2]) or is_size(table, index))


def time_candidates(table: Table, chosen: str | None) -> dict[int, str]:
    """Each column that may be the time, with its kind, the most trusted first."""
    if chosen:
        return {} if chosen.lower() == "none" else {table.find(chosen): "chosen"}
    kinds: dict[str, list[int]] = {"date": [], "time": [], "step": [], "other": []}
    for index, name in enumerate(table.header):
        words, clock = set(words_of(re.sub(r"^\w+/", "", name))), table.holds(index, TIME)
        if words & _NOT_TIME or (not clock and names_memory(name)) or not any(table.columns[index]):
            continue
        time, step = words & _TIMES and words <= _TIMES | _PLAIN, words & _STEPS and words <= _STEPS | _PLAIN
        if (clock or time or not (index or name)) and table.holds(index, _DATED):
            kinds["date"].append(index)
        elif time or step or clock or (words & (_TIMES | _STEPS) and table.holds(index, AMOUNT)):
            kinds["time" if time or (clock and not name) else "step" if step else "other"].append(index)
    return {index: kind for kind, columns in kinds.items() for index in columns}


def group_rows(table: Table, taken: list[int], used: Floats) -> tuple[list[int], dict[str, np.ndarray]]:
    """By the columns named for a GPU or a process, or else by one that sorts figures that zigzag into smooth series."""
    kinds = {i: count for i, cells in enumerate(table.columns) if i not in taken and (count := len(set(cells))) > 1}
    # A column called gpu with many values is its load.
    words = {i: set(words_of(table.header[i])) for i in kinds if table.header[i].lower() != "gpu" or kinds[i] <= 16}
    named = [i for i in words if words[i] & _SERIALS or (set() < words[i] <= _NAMES and kinds[i] <= len(used) / 2)]
    for keys in [named] if named else ([i] for i in kinds if kinds[i] <= len(used) / MIN_SAMPLES):
        rows: dict[str, list[int]] = {}
        for row in range(len(used)):
            rows.setdefault(", ".join([table.columns[index][row] for index in keys]), []).append(row)
        if named or sum(jitter(used[each]) * len(each) for each in rows.values()) < jitter(used) * len(used) / 3:
            return keys, {f"{table.names[keys[0]]} {group}": np.array(each) for group, each in rows.items()}
    return [], {"": np.arange(len(used))}
