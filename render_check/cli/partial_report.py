"""Keeping a report on disk while the matrix or a soak runs, so that a kill loses only what was in flight."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

from render_check.cli.outputs import Outputs, save_file
from render_check.documents import Document, to_json
from render_check.files import write_atomically
from render_check.findings import InputError
from render_check.matrix.results import MatrixReport
from render_check.report.checks import UNFINISHED
from render_check.report.terminal import Printer


class PartialReport:
    """It goes to the --json file if that may be written early, and otherwise into the run's own folder."""

    def __init__(self, outputs: Outputs, run_folder: Path) -> None:
        self._outputs, self._own_file = outputs, run_folder / "report.json"
        self._new_folders = [folder for folder in (run_folder, *run_folder.parents) if not folder.exists()]

    def save(self, report: MatrixReport, headline: str = UNFINISHED) -> None:
        document = self._outputs.document(report.exit_code, complete=False, headline=headline)
        # Not through to_json, whose indenting takes many times as long, and this runs for every case.
        content = json.dumps({**document, **vars(report)}, default=vars).encode()
        with contextlib.suppress(OSError):  # the final report says so if its place cannot be written
            write_atomically(self._outputs.early_json or self._own_file, content)

    def finish(self, document: Document, out: Printer, *, keep: bool) -> None:
        """With `keep`, the run's folder gets the whole report."""
        if not keep:
            self.discard()
            return
        try:
            save_file(self._own_file, to_json(document))
            out.line((f"Full report: {self._own_file}", "dim"))
        except InputError as error:
            out.line((str(error), "yellow"))

    def discard(self) -> None:
        """Leave nothing of a run whose folder is not wanted."""
        with contextlib.suppress(OSError):
            self._own_file.unlink(missing_ok=True)
            for folder in self._new_folders:
                folder.rmdir()
