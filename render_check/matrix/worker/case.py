"""The entry point of one run of one case."""

import gc
from pathlib import Path
from typing import Any

from render_check.matrix.patterns import CONTROL, PATTERNS
from render_check.matrix.scenes import Setup
from render_check.matrix.subjects import Subject
from render_check.matrix.worker.stage import Stage
from render_check.matrix.worker.subject_plays import control
from render_check.matrix.worker.subject_stage import SubjectStage


def run(folder: Path, arguments: dict[str, Any]) -> None:
    # The collector runs where a pattern says so, and not at a moment that changes from run to run.
    gc.disable()
    fields = {"setup": Setup(**arguments["setup"]), **arguments["stage"]}
    if own := "subject" in fields:
        fields["subject"] = Subject(**fields["subject"])
    stage = (SubjectStage if own else Stage)(folder, **fields)
    with stage.reporting_errors():
        pattern = PATTERNS[arguments["pattern"]]
        if pattern.imports_first:
            stage.import_api()
        (control if own and arguments["pattern"] == CONTROL else pattern.play)(stage)
    stage.emit("done")
