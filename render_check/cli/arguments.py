"""The parts that the commands' parsers share. A bad argument gets one line, with what would have been valid."""

from __future__ import annotations

import argparse
import difflib
import math
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from render_check.findings import InputError

# The largest side that every driver's framebuffer allows, and the smallest that the judges can use.
_SIDES = (8, 4096)
REPORT_FLAGS = {"--json": "JSON", "--html": "one offline page", "--junit": "JUnit XML"}


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            prog=f"render-check {command}".strip(),
            description=description,
            epilog=epilog,
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            message += f"; choose from {', '.join(flags)}"
        raise InputError(message)

    def add_reports(self) -> None:
        for flag, form in REPORT_FLAGS.items():
            self.add_argument(flag, type=Path, metavar="FILE", help=f"also write the report as {form}")

    def add_baseline(self) -> None:
        self.add_argument("--baseline", type=Path, metavar="FILE", help="fail on anything worse than this JSON report")

    def add_gpu_demands(self) -> None:
        add = self.add_argument
        add("--require-gpu", action="store_true", help="exit 3 if rendering is in software")
        add("--expect-gpus", type=whole_number(1024), metavar="N", help="with --device all: exit 3 if there are fewer")

    def add_names(self, flag: str, valid: Collection[str]) -> None:
        """A flag that takes a comma-separated list, or repeats."""

        def parse(text: str) -> list[str]:
            return [choose(name.strip(), valid) for name in text.split(",")]

        self.add_argument(flag, type=parse, action="extend", default=[], metavar="NAME", help=", ".join(valid))


def own_options(command: str, arguments: list[str]) -> int:
    """How many of the words are ours. The rest are for a watched program, or for the check on a cluster's nodes."""
    end = 0
    while end < len(arguments) and arguments[end] != "--":
        if command == "run" and not (arguments[end].startswith("--") or arguments[end] == "-h"):
            break
        end += 2 if command == "run" and arguments[end] in (*REPORT_FLAGS, "--ignore") else 1
    return min(end, len(arguments))


def choose(name: str, valid: Collection[str]) -> str:
    if name in valid:
        return name
    hint = "".join(f" (did you mean {close}?)" for close in difflib.get_close_matches(name, valid, 1))
    raise argparse.ArgumentTypeError(f"unknown name {name!r}{hint}; choose from {', '.join(valid)}")


def whole_number(most: int, least: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most}, got {text!r}")
        return int(text)

    return parse


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, got {text!r}")
    return value


def size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})(?:[xX]([0-9]{1,9}))?", text)
    sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(_SIDES[0] <= side <= _SIDES[1] for side in sides):
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, each from {_SIDES[0]} to {_SIDES[1]}, got {text!r}")
    return sides


def device(text: str) -> int | str:
    if text != "all" and not re.fullmatch(r"[0-9]{1,4}", text):
        raise argparse.ArgumentTypeError(f"expected an EGL device number or 'all', got {text!r}")
    return text if text == "all" else int(text)
