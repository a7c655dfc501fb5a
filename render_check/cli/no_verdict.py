"""What the report files hold after a command that ended without a verdict: why it did, and never an older verdict.

It works from the words of the command line, because they may not have parsed. So it is more careful than a command
that ran: it writes only over our own reports, and never where another word may name the same file.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from render_check.cli import outputs, replacing
from render_check.cli.arguments import own_options
from render_check.documents import Document, make_document
from render_check.environment import describe_environment
from render_check.files import write_atomically
from render_check.findings import Exit, finding

_FIXES = {Exit.BAD_INPUT: "Correct the command or its input, and run it again."}


def replace_older_verdicts(command: str, arguments: list[str], code: Exit, why: str) -> None:
    if {"-h", "--help", "--version"}.intersection(arguments[: own_options(command, arguments)]):
        return
    files, others = outputs.split_outputs(command, arguments)
    named = [*replacing.paths_in(others), Path("/dev/stdin")]
    for path in files.values():
        form = replacing.written_by(path)
        if not form or form in replacing.NO_VERDICTS or path in outputs.delivered or _may_be_read(command, path, named):
            continue
        try:
            if form not in outputs.VIEWS:
                path.resolve().unlink()
            else:
                write_atomically(path, outputs.VIEWS[form](_document(command, arguments, code, why)))
        except Exception:
            # On a full disk, or with a library that does not load, an empty file is still no verdict.
            with contextlib.suppress(OSError):
                os.truncate(path, 0)
    page = outputs.summary_page()
    if page and page not in outputs.delivered and not replacing.is_among(page, [*named, *files.values()]):
        outputs.add_to_summary(page, _document(command, arguments, code, why))


def _may_be_read(command: str, path: Path, named: list[Path]) -> bool:
    # Only merge reads the reports in a folder, and a mistyped command may have been merge.
    reads_folders = command == "merge" or command not in {*outputs.KINDS, "report"}
    in_folder = reads_folders and replacing.report_kind(path) not in (None, "merged")
    return replacing.is_among(path, named) or (in_folder and replacing.is_inside(path, named))


def _document(command: str, arguments: list[str], code: Exit, why: str) -> Document:
    fields = outputs.unfinished_fields(command, describe_environment())
    fields.update(headline=why, command=outputs.command_line(command, arguments))
    fields["findings"] = [finding("incomplete", why, fix=_FIXES.get(code, ""))]
    document = make_document(outputs.KINDS.get(command, "matrix"), code, **fields)
    if command == "doctor":
        from render_check.doctor.layers import without_home

        return dict(without_home(document))
    return document
