"""Keeping each finished case on disk while the matrix runs, so that a kill loses only the cases in flight."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

from render_check.cli.outputs import Outputs
from render_check.files import write_atomically
from render_check.matrix.results import MatrixReport
from render_check.report.checks import UNFINISHED


class PartialReport:
    """It goes to the --json file if that may be written early, and otherwise into the run's own folder."""

    def __init__(self, outputs: Outputs, run_folder: Path) -> None:
        self._outputs, self._own_file = outputs, run_folder / "report.json"
        self._new_folders = [folder for folder in (run_folder, *run_folder.parents) if not folder.exists()]

    def save(self, report: MatrixReport) -> None:
        document = self._outputs.document(report.exit_code, complete=False, headline=UNFINISHED)
        # Not through to_json, whose indenting takes many times as long, and this runs for every case.
        content = json.dumps({**document, **vars(report)}, default=vars).encode()
        with contextlib.suppress(OSError):  # the final report says so if its place cannot be written
            write_atomically(self._outputs.early_json or self._own_file, content)

    def discard(self) -> None:
        """Leave nothing of a run whose folder is not wanted."""
        with contextlib.suppress(OSError):
            self._own_file.unlink(missing_ok=True)
            for folder in self._new_folders:
                folder.rmdir()
