"""What to do about the hazards that failed, in a few lines: first what protect() cures, then how to avoid the rest."""

from __future__ import annotations

from render_check.grouping import grouped
from render_check.matrix.patterns import PATTERNS
from render_check.matrix.results import Result
from render_check.renderers.table import RENDERERS
from render_check.report.terminal import Printer

# The causes that protect() removes. The tests hold this against what --protect finds on each stack.
_CURED_CAUSES = {"no-context", "wrong-context", "freed-under-other"}


def protect_cures(result: Result) -> bool:
    """As was tried under --protect, or else as follows from the causes that the monitor saw."""
    if result.protection:
        return result.protection == "cured"
    causes = {found.code for found in result.findings if found.sites}
    return bool(causes) and causes <= _CURED_CAUSES


def _how_to_avoid(result: Result) -> str:
    own = RENDERERS[result.backend].fixes if result.backend in RENDERERS else {}
    return own.get(result.pattern, PATTERNS[result.pattern].fix)


def print_hazard_advice(failed: list[Result], out: Printer) -> None:
    if not failed:
        return
    out.line()
    out.line(("What to do about the hazards", "bold"), ", which are ordinary code that this stack does not survive:")
    by_pattern = grouped(failed, lambda result: result.pattern)

    def named(results: list[Result]) -> str:
        """Each pattern, with its APIs if they are not all those that failed."""
        names = []
        for pattern, some in grouped(results, lambda result: result.pattern).items():
            apis = ", ".join(dict.fromkeys(result.api for result in some))
            names.append(pattern if len(some) == len(by_pattern[pattern]) else f"{pattern} ({apis})")
        return ", ".join(names)

    if cured := [result for result in failed if protect_cures(result)]:
        out.item(f"Call render_check.protect() at start-up. That cures {named(cured)}.")
    others = [result for result in failed if not protect_cures(result)]
    for fix, results in grouped(others, _how_to_avoid).items():
        out.item(f"For {named(results)}: {fix}")
    out.line(("  --verbose shows each failure, with its cause, its images and the command that repeats it.", "dim"))
