"""Changes to the variables, and notes, as text to paste into a shell."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping

from render_check.doctor.facts import VENDOR_FILES, Change, Facts

THIS_JOB_ONLY = "That number is for this job. A later job may be given another GPU, so look it up for each."


def changed(variables: Mapping[str, str], change: Change) -> dict[str, str]:
    return {name: value for name, value in {**variables, **change}.items() if value is not None}


def quoted(value: str) -> str:
    """In double quotes, so that a home folder can be written as $HOME. A prompt expands ! even there."""
    escaped = re.sub(r'([\\"$`])', r"\\\1", value).replace("!", "\"'!'\"")
    return value if shlex.quote(value) == value else f'"{escaped}"'


def note(*texts: str) -> str:
    """Comments, even where a name in the text holds a line break."""
    return "\n".join(f"# {line}" for text in texts for line in text.splitlines())


def untried(command: str, *notes: str) -> str:
    """The command comes last, or the line after it would be taken for the answer to its question."""
    return f"{note(*notes, 'Not tried here:')}\n{command}"


def shell_lines(change: Change) -> str:
    lines = [f"unset {name}" if value is None else f"export {name}={quoted(value)}" for name, value in change.items()]
    if any(name.startswith("LD_") for name in change):
        lines.append(note("Every program started after it is affected: keep it to this job, and out of your profile."))
    if any(name.endswith("EGL_DEVICE_ID") and value for name, value in change.items()):
        lines.append(note(THIS_JOB_ONLY))
    return "\n".join(lines)


def as_root(facts: Facts, command: str) -> str:
    return command if facts.root else f"sudo {command}"


def vendor_file(library: str) -> str:
    return json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": library}})


def write_vendor_file(library: str) -> str:
    """Needs no root, and replaces no file."""
    folder = "$HOME/.local/share/render-check"
    path = f"{folder}/{library.partition('.')[0]}.json"
    write = f'[ -e "{path}" ] || echo {shlex.quote(vendor_file(library))} > "{path}"'
    return f'mkdir -p "{folder}"\n{write}\nexport {VENDOR_FILES}="{path}"'
