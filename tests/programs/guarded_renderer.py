"""Draws with each mistake of forgotten.py, plain and guarded, and prints as JSON what the guard made of it."""

import json
import sys
import warnings

import forgotten

import render_check


def try_out(frames, mistake, choose):
    faults, guarded = [], []

    def wrap(*objects):
        guarded.append(render_check.guard(objects[choose], on_fault=faults.append))
        return objects[-1] if choose == 0 and len(objects) > 1 else guarded[0]

    plain = forgotten.checksum(frames(mistake))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", render_check.RenderWarning)
        same = forgotten.checksum(frames(mistake, wrap)) == plain
    first = faults[0].findings[0] if faults else None
    return {
        "same_frames": same,
        "warnings": [str(each.message) for each in caught if each.category is render_check.RenderWarning],
        "counters": guarded[0].render_guard.counters,
        "step": faults[0].step if faults else None,
        "evidence": bool(faults and faults[0].evidence),
        "first": first and [first.code, first.fix, first.index, [site.line for site in first.sites]],
    }


if __name__ == "__main__":
    frames, outcomes = getattr(forgotten, f"{sys.argv[1]}_frames"), {}
    for word in sys.argv[2:]:
        mistake, _, which = word.partition("@")
        outcomes[word] = try_out(frames, mistake, int(which or 0))
    print("outcomes", json.dumps(outcomes))
