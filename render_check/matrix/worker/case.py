"""The entry point of one run of one case."""

import gc
from pathlib import Path
from typing import Any

from render_check.matrix.patterns import PATTERNS
from render_check.matrix.scenes import Setup
from render_check.matrix.worker.stage import Stage


def run(folder: Path, arguments: dict[str, Any]) -> None:
    # The collector runs where a pattern says so, and not at a moment that changes from run to run.
    gc.disable()
    stage = Stage(folder, setup=Setup(**arguments["setup"]), **arguments["stage"])
    with stage.reporting_errors():
        pattern = PATTERNS[arguments["pattern"]]
        if pattern.imports_first:
            stage.import_api()
        pattern.play(stage)
    stage.emit("done")
