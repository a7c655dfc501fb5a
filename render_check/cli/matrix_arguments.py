"""The matrix's arguments, which `cluster` also hands on to its nodes."""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from render_check import __version__
from render_check.cli import arguments as kinds
from render_check.cli.env_arguments import add_env_arguments, parse_env_arguments, parse_other
from render_check.cli.main import QUESTIONS
from render_check.cli.outputs import DEFAULT_OUT, program
from render_check.devices.backends import BACKENDS
from render_check.devices.choosing import wanted_backends
from render_check.goldens.scenes import SCENES
from render_check.matrix.options import DEFAULT_FRAMES, DEFAULT_TIMEOUT, DEFAULT_WORKERS, Options
from render_check.matrix.patterns import PATTERNS
from render_check.renderers.table import APIS, RENDERERS


def _parser() -> kinds.Parser:
    commands = "".join(
        f"\n{question}" + "".join(f"\n  {name:<9}{summary}" for name, summary in own.items())
        for question, own in QUESTIONS.items()
    )
    parser = kinds.Parser(
        "",
        "Check that this machine renders MuJoCo correctly, and find the ways of\n"
        "handling contexts that corrupt frames.",
        f"The commands, each of which takes --help:\n{commands}\n\n"
        "exit codes: 0 sound, 1 fault found, 2 bad input, 3 could not check",
    )
    add = parser.add_argument
    add("--version", action="version", version=f"render-check {__version__}")
    parser.add_names("--renderer", [*RENDERERS, "all"])
    add("--backend", choices=[*BACKENDS, "all"], help="default: MUJOCO_GL, or else the first that starts")
    add(
        "--device",
        type=kinds.device,
        metavar="N|all",
        help="an EGL device, or every GPU that the job holds (default: its first)",
    )
    parser.add_names("--api", APIS)
    parser.add_names("--pattern", PATTERNS)
    parser.add_names("--scene", SCENES)
    add("--full", action="store_true", help="add the raw API, every scene, more sizes, workers, repeats and --protect")
    add("--protect", action="store_true", help="also run each hazard under protect(), to see if that cures it")
    add("--no-monitor", dest="monitor", action="store_false", help="do not watch the cases for causes")
    add("--verbose", action="store_true", help="show every failure in full, not only those that decide the run")
    add("--strict", action="store_true", help="let hazards fail the run")
    parser.add_gpu_demands()
    add("--allow-gpu-stall", action="store_true", help="run the fork-* hazards on a GPU; may stall all its users")
    add("--size", type=kinds.size, metavar="WxH", help="image size (default: 160x120; 84x84 for your own)")
    add("--frames", type=kinds.whole_number(10_000), metavar="N", help=f"frames a phase (default: {DEFAULT_FRAMES})")
    add(
        "--workers", type=kinds.whole_number(64), metavar="N", help=f"threads or processes (default: {DEFAULT_WORKERS})"
    )
    add("--repeat", type=kinds.whole_number(1000), metavar="N", help="runs of each case (default: 1)")
    add("--jobs", type=kinds.whole_number(64), metavar="N", help="cases at once, at most one a GPU (default: by cores)")
    add(
        "--timeout",
        type=kinds.seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long a case may make no progress (default: %(default)g)",
    )
    add("--golden", type=Path, metavar="DIR", help="your own goldens, from `golden record`")
    add("--out", type=Path, metavar="DIR", help=f"where images and the report go (default: {DEFAULT_OUT})")
    parser.add_baseline()
    parser.add_reports()
    add_env_arguments(parser, with_other=True)
    return parser


def parse_matrix_arguments(arguments: list[str]) -> tuple[argparse.Namespace, Options]:
    parsed = _parser().parse_args(arguments)
    lists = {
        f"{name}s": tuple(dict.fromkeys(getattr(parsed, name))) for name in ("renderer", "api", "pattern", "scene")
    }
    given: dict[str, Any] = {**vars(parsed), **lists, "program": program(), "env": parse_env_arguments(parsed)}
    given["other"] = parse_other(parsed)
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    # Both refuse what does not apply.
    if any(each.renderer.is_classic for each in options.for_each_renderer()):
        wanted_backends(options.backend, options.device)
    return parsed, options
