"""Printing: in colour on a terminal, and plain when piped."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from typing import TextIO, Tuple, Union

from rich.console import Console
from rich.text import Text

from render_check.findings import Exit, Finding, Site

STYLES = {
    "ok": "green",
    "skipped": "dim",
    "unsure": "yellow",
    "warning": "yellow",
    "error": "yellow",
    "crash": "magenta",
    "hang": "magenta",
    "corrupt": "bold red",
}
VERDICT_WORDS = {
    Exit.SOUND: "SOUND",
    Exit.FAULT: "FAULT",
    Exit.BAD_INPUT: "BAD INPUT",
    Exit.UNCHECKED: "COULD NOT CHECK",
}
_VERDICT_STYLES = {Exit.SOUND: "bold green", Exit.FAULT: "bold red"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST = 120
Piece = Union[str, Tuple[str, str]]  # text, or text and its style


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Printer:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self._console = _Console(file=self._stream, soft_wrap=True, highlight=False)

    def line(self, *pieces: Piece) -> None:
        """Text from drivers, paths and exceptions stays text: no markup, and no escape sequences."""
        text = Text()
        for piece in pieces:
            words, style = (piece, "") if isinstance(piece, str) else piece
            encoding = self._console.encoding
            text.append(
                _CONTROL_CHARACTERS.sub("?", words).encode(encoding, "backslashreplace").decode(encoding), style
            )
        try:
            self._console.print(text)
        except OSError:
            # The reader has left, as `head` does. The run's files and exit code still matter.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def overwrite(self, text: str) -> None:
        """Replace the terminal's last line. Written directly, as this runs every second for days."""
        shown = _CONTROL_CHARACTERS.sub("?", text).replace("\n", " ").encode("ascii", "replace").decode()
        with contextlib.suppress(OSError):
            print(f"\r{shown[: self._console.width - 1]}\x1b[K", end="", file=self._stream, flush=True)

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """The first row is the heading."""
        widths = [max(map(len, column)) + 2 for column in zip(*rows)]
        for index, row in enumerate(rows):
            self.line(("".join(map(str.ljust, row, widths)).rstrip(), "" if index else "bold"))

    def verdict(self, code: Exit, text: str, prefix: str = "") -> None:
        self.line(prefix, (VERDICT_WORDS[code], _VERDICT_STYLES.get(code, "bold yellow")), f": {text}")

    def field(self, label: str, text: str, indent: int = 4, *, wrap: bool = True) -> None:
        """A labelled value. Paths and commands pass wrap=False, so that they can be copied."""
        width = min(self._console.width, _WIDEST) - indent - 8
        wrapped = wrap and self._console.is_terminal and width > 20
        lines = (
            textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) if wrapped else text.split("\n")
        )
        for index, line in enumerate(lines):
            self.line(" " * indent, (f"{'' if index else label:<7} ", "dim"), line)

    def item(self, text: str) -> None:
        """One entry of a list, wrapped on a terminal."""
        width = min(self._console.width, _WIDEST) if self._console.is_terminal else sys.maxsize
        self.line(textwrap.fill(text, width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))

    def finding(self, found: Finding, indent: int = 0) -> None:
        style = "bold red" if found.severity == "error" else STYLES["warning"]
        self.line(" " * indent, (f"{found.severity} [{found.code}]", style), f" {found.message}{self.times(found)}")
        self.sites(found.sites, indent + 2)
        if found.step is not None and found.time is not None:
            self.field("when", f"first at frame {found.step}, after {found.time:.1f} s", indent + 2)
        for label, text in (("limits", found.expected), ("cause", found.cause), ("fix", found.fix)):
            if text:
                # Several lines are a traceback, or commands to paste.
                self.field(label, text, indent + 2, wrap="\n" not in text)

    def sites(self, sites: Sequence[Site], indent: int) -> None:
        for site in sites:
            self.line(" " * indent, (f"{site.role}: ", "bold"), f"{site.file}:{site.line} in {site.function}")
            if source := site.source or linecache.getline(site.file, site.line).strip():
                self.line(" " * (indent + 4), (source[:_WIDEST], "cyan"))
            for label, place in [("through", site.library), *(("called from", caller) for caller in site.callers)]:
                if place:
                    self.line(" " * (indent + 4), (f"{label} {place}", "dim"))

    @staticmethod
    def times(found: Finding) -> str:
        return f" ({found.count} times)" if found.count > 1 else ""
