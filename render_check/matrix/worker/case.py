"""The entry point of one run of one case."""

import gc
from pathlib import Path

from render_check.isolation import channel
from render_check.isolation.events import Done
from render_check.matrix.patterns import PATTERNS
from render_check.matrix.plan import Case
from render_check.matrix.worker.context import CaseContext


def run(folder: Path, case: Case) -> None:
    # The collector runs where a pattern says so, and not at a moment that changes from run to run.
    gc.disable()
    context, pattern = CaseContext(folder, case), PATTERNS[case.pattern]
    with channel.reporting_errors(folder):
        if pattern.imports_first:
            context.import_library()
        pattern.run(context)
    context.emit(Done())
