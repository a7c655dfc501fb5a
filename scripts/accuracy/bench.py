"""Print what each way into render_check finds in the labelled set, and its false alarms.

Usage: MUJOCO_GL=egl python scripts/accuracy/bench.py FOLDER [--save FILE] [--against FILE]
FOLDER is where record.py has put the scenes. With --against, it exits 1 if any way does worse than it did in that file.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, cases_of
from ways import WAYS, Said

_BETTER_IF_MORE = {"found": 1, "found as errors": 1, "false errors": -1, "false warnings": -1}


def outcome(case: Case, said: list[Said]) -> dict[str, Any]:
    """A false alarm is one for each episode and code. Of a faulty case only the finds count."""
    if not case.fault:
        return {"false": sorted({(each.episode, each.code, each.severity) for each in said})}
    on_fault = [each for each in said if each.episode == len(case.episodes) - 1]
    on_fault = [each for each in on_fault if each.first <= case.last and each.last >= case.first]
    first = min(on_fault, key=lambda each: each.first, default=None)
    return {"code": first and first.code, "error": any(each.severity == "error" for each in on_fault)}


def totals(outcomes: dict[str, dict[str, Any]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in outcomes.values():
        counts.update(f"false {severity}s" for _, _, severity in each.get("false", ()))
        if "code" in each:
            counts.update({"faults": 1, "found": int(bool(each["code"])), "found as errors": int(each["error"])})
    return counts


def agreement(results: dict[str, Any], split: str) -> str:
    live, stored = (results.get(f"{split}: {way}", {}) for way in ("guard, pixels only", "scan"))
    pairs = [(each["code"], stored[name]["code"]) for name, each in live.items() if "code" in each and name in stored]
    both = [one == other for one, other in pairs if one and other]
    return f"{split}: the guard and scan give the same code for {sum(both)} of the {len(both)} faults that both find"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ways", default="", help="only those in whose names this pattern is found")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out scenes")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    results: dict[str, dict[str, Any]] = {}
    for path in sorted(options.folder.glob("*.npz")):
        held_out = bool(np.load(path)["held_out"])
        cases = [] if held_out and options.tuning else list(cases_of(path))
        for name, way in WAYS.items():
            if cases and re.search(options.ways, name):
                with contextlib.redirect_stderr(io.StringIO()):  # the guard writes each fault there
                    answers = zip(cases, way(cases))
                own = results.setdefault(f"{'held out' if held_out else 'tuning'}: {name}", {})
                own.update({case.name: outcome(case, said) for case, said in answers if said is not None})
    if options.save:
        options.save.write_text(json.dumps(results))
    earlier, is_worse = json.loads(options.against.read_text()) if options.against else {}, False
    print(f"{'':32}{'faults':>8}" + "".join(f"{name:>20}" for name in _BETTER_IF_MORE))
    for name in sorted(results, key=lambda each: each.startswith("held out")):
        now, before = totals(results[name]), totals(earlier[name]) if name in earlier else None
        cells = [f"{now[each]}{f' (was {before[each]})' if before else ''}" for each in _BETTER_IF_MORE]
        is_worse |= bool(before) and any(
            sign * (now[each] - (before or now)[each]) < 0 for each, sign in _BETTER_IF_MORE.items()
        )
        print(f"{name:32}{now['faults']:>8}" + "".join(f"{cell:>20}" for cell in cells))
    print(*(agreement(results, split) for split in ("tuning", "held out")), sep="\n")
    return int(is_worse)


if __name__ == "__main__":
    sys.exit(main())
