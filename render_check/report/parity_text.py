"""`parity` for a person: a line for each camera, each fix, and the verdict last."""

from __future__ import annotations

from render_check.likeness.comparing import ParityResult
from render_check.report.terminal import Printer
from render_check.wording import counted

_STYLES = {"same": "green", "differs": "bold red", "not checked": "yellow"}


def print_parity(result: ParityResult, left_out: list[str], out: Printer) -> None:
    for camera in result.cameras:
        name = camera.key or camera.trained_key
        own = [each for each in result.findings if each.key == name]
        notes = [f"as {camera.trained_key}" if camera.trained_key not in (name, "") else ""]
        notes.append(f"resized from {camera.sizes[0]} to {camera.sizes[1]}" if len(set(camera.sizes)) > 1 else "")
        notes.append("at the dataset's own states" if camera.is_exact else "")
        aside = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
        told = "; ".join(f"{each.severity} [{each.code}] {each.message}" for each in own)
        out.line(
            (name, "bold"), (aside, "dim"), ": ", (camera.status, _STYLES[camera.status]), f": {told}" if told else ""
        )
        for each in own:
            out.field("fix", each.fix, 2, wrap=False)
    if left_out:
        out.line((f"not compared, as they are not colour: {', '.join(dict.fromkeys(left_out))}", "dim"))
    out.verdict(result.exit_code, parity_headline(result))


def parity_headline(result: ParityResult) -> str:
    statuses = [each.status for each in result.cameras]
    words = {"differs": "unlike training", "not checked": "not checked", "same": "as in training"}
    counts = ((statuses.count(status), text) for status, text in words.items())
    return ", ".join(f"{counted(count, 'camera is', 'cameras are')} {text}" for count, text in counts if count) + "."
