"""`render-check memory`."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil

from render_check.cli import arguments as kinds
from render_check.cli.env_arguments import pair, with_arguments
from render_check.cli.outputs import Outputs, require_writable, save_file
from render_check.contexts.children import counted_environment
from render_check.devices.backends import BACKENDS
from render_check.devices.nvidia import Nvml
from render_check.doctor.startup_failure import with_causes
from render_check.environment import describe_environment
from render_check.envs.spec import parse_env, parse_model
from render_check.files import scratch_folder
from render_check.findings import InputError
from render_check.isolation.exits import describe_exit, keeping_returncode, shell_code
from render_check.isolation.foreground import run_in_foreground
from render_check.isolation.launcher import Launcher
from render_check.isolation.signals import stop_on_signal
from render_check.memory import env_run
from render_check.memory.log_cells import UNITS
from render_check.memory.logs import LogOptions, judge_log
from render_check.memory.results import MemoryReport
from render_check.memory.watch import ProgramWatch
from render_check.renderers.table import APIS, CLASSIC, RENDERERS
from render_check.report import plots
from render_check.report.memory_text import LiveLine, memory_headline, print_memory
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer

_FOR_ENVS = ("api", "only", "env_arg", "off_arg", "camera", "seed", "size", "backend", "device", "timeout", "ram")
# The options that each mode has a use for.
_OPTIONS = {
    "env": (*_FOR_ENVS, "renderer", "gpu_memory", "seconds"),
    "--pid": ("seconds", "interval"),
    "a command": ("interval",),
    "--log": ("column", "free_column", "time_column", "unit", "decimal", "dates", "ram", "gpu_memory"),
}
_MOST_PLOTS = 40


def _bytes(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.lower())
    if not match or match[2] not in UNITS or not float(match[1]):
        raise argparse.ArgumentTypeError(f"expected a size such as 8GB or 512MiB, got {text!r}")
    return float(match[1]) * UNITS[match[2]]


def _parser() -> kinds.Parser:
    parser = kinds.Parser(
        "memory",
        "Find out whether memory leaks, where and how fast, and how many envs fit.\n"
        "With nothing named, it measures the reference scenes in each installed API.",
        "To watch a program and its children from its start: render-check memory [OPTIONS] -- COMMAND [ARGS ...]",
    )
    which = parser.add_mutually_exclusive_group().add_argument
    which("--env", action="append", metavar="SPEC", help="as for the matrix; several take turns")
    which("--model", metavar="FILE", help="an MJCF, URDF or MJB file")
    which("--pid", action="append", type=kinds.whole_number(2**22), metavar="N", help="watch it and its children")
    which("--log", type=Path, metavar="FILE", help="judge a log, such as the CSV of nvidia-smi --query-gpu")
    add = parser.add_argument
    add("--seconds", type=kinds.seconds, metavar="N", help="for each loop (default: 4), or to watch --pid for")
    add("--interval", type=kinds.seconds, metavar="SECONDS", help="between readings of a program (default: 1)")
    add("--ram", type=_bytes, metavar="SIZE", help="the room to reckon with, such as 64GB (default: what is free)")
    add("--gpu-memory", type=_bytes, metavar="SIZE", help="the same for the GPU")
    add("--plot", type=Path, metavar="FILE", help="draw each series with its fit, as .png or .svg")
    parser.add_reports()
    parser.add_names("--only", env_run.PARTS)
    parser.add_names("--api", APIS)
    add = parser.add_argument_group("for envs").add_argument
    add("--env-arg", type=pair, action="append", default=[], metavar="KEY=VALUE", help="for the factory")
    add("--off-arg", type=pair, action="append", default=[], metavar="KEY=VALUE", help="turns its rendering off")
    add("--camera", action="append", default=[], metavar="NAME", help="draw these at each step")
    add("--seed", type=kinds.whole_number(10**7, 0), metavar="N", help="default: 0")
    add("--size", type=kinds.size, metavar="WxH", help="default: 84x84")
    add("--renderer", choices=list(RENDERERS), help="default: the env's own, or classic")
    add("--backend", choices=BACKENDS, help="default: MUJOCO_GL, or else the first that starts")
    add("--device", type=kinds.whole_number(9999, 0), metavar="N", help="an EGL device")
    add("--timeout", type=kinds.seconds, metavar="SECONDS", help="how long an env may make no progress (default: 120)")
    add = parser.add_argument_group("for a log that is ambiguous").add_argument
    add("--column", action="append", metavar="NAME", help="the column of memory in use, by name or number")
    add("--free-column", action="append", metavar="NAME", help="a column of memory that is free")
    add("--time-column", metavar="NAME", help="the column to sort the rows by, or none to keep their order")
    add("--unit", choices=["B", "kB", "KiB", "MB", "MiB", "GB", "GiB"], help="of figures that have none")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--dates", choices=["dmy", "mdy"], help="whether the day or the month comes first")
    return parser


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, str, list[str]]:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    if arguments and not arguments[0].startswith("-"):
        raise InputError("to watch a program, put -- before it: render-check memory -- python train.py")
    parsed, command = _parser().parse_args(arguments[:split]), arguments[split + 1 :]
    mode = "--log" if parsed.log else "--pid" if parsed.pid else "env"
    if split < len(arguments):
        if mode != "env" or parsed.env or parsed.model or not command:
            raise InputError("after -- comes a command to watch, in place of --env, --model, --pid or --log")
        if not shutil.which(command[0]):
            raise InputError(f"{command[0]} is not a command that can be run; for a script, write -- python SCRIPT")
        mode = "a command"
    for name in {name for names in _OPTIONS.values() for name in names} - set(_OPTIONS[mode]):
        if getattr(parsed, name) not in (None, []):
            raise InputError(f"--{name.replace('_', '-')} does not go with {'an env' if mode == 'env' else mode}")
    if parsed.plot and parsed.plot.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--plot writes .png or .svg, not {parsed.plot.name}")
    return parsed, mode, command


def main(arguments: list[str]) -> int:
    parsed, mode, command = _parse(arguments)
    outputs = Outputs(parsed, "memory", arguments)
    report = MemoryReport(describe_environment(), {"env": "env", "--log": "log"}.get(mode, "watch"))
    if parsed.plot:
        require_writable(parsed.plot.parent, "--plot")
    outputs.reserve(**vars(report))
    own_code = 0
    if mode == "--log":
        decimal = {"point": ".", "comma": ","}.get(parsed.decimal)
        size = parsed.gpu_memory or parsed.ram
        used, free = tuple(parsed.column or ()), tuple(parsed.free_column or ())
        options = LogOptions(used, parsed.unit, decimal, parsed.dates, size, parsed.time_column, free)
        with show_progress(f"Reading {parsed.log}"):
            judge_log(report, parsed.log, options)
    elif mode == "--pid":
        _watch_pids(report, parsed)
    elif command:
        with scratch_folder() as folder:
            own_code = _watch_command(report, command, parsed.interval or 1, folder)
    else:
        own_code = _measure_envs(report, parsed)
    with keeping_returncode(own_code):
        # A watched program's output may be on its way into a file or a pipe.
        print_memory(report, Printer(sys.stderr if command else sys.stdout))
        outputs.save(outputs.document(report.exit_code, headline=memory_headline(report), **vars(report)))
        if parsed.plot and (drawn := plots.plots_of(report.series)[:_MOST_PLOTS]):
            svg = parsed.plot.suffix.lower() == ".svg"
            save_file(parsed.plot, plots.to_svg(drawn).encode() if svg else plots.to_png(drawn))
    return own_code or report.exit_code


def _measure_envs(report: MemoryReport, parsed: argparse.Namespace) -> int:
    envs = [parse_model(parsed.model)] if parsed.model else list(map(parse_env, dict.fromkeys(parsed.env or ())))
    if parsed.api if envs else parsed.env_arg or parsed.off_arg or parsed.camera:
        raise InputError("--api is for the reference scenes; --env-arg, --off-arg and --camera are for --env")
    given = {name: getattr(parsed, name) for name in ("backend", "device", "size", "seconds", "timeout", "ram")}
    names = set(filter(None, [parsed.renderer, *(each.renderer for each in envs)]))
    renderer = RENDERERS[min(names, default=CLASSIC)]
    if len(names) > 1 or (not renderer.is_classic and (parsed.backend or parsed.api or parsed.model)):
        raise InputError("one renderer is measured at a time, and --backend, --api and --model go with the classic one")
    options = env_run.EnvOptions(
        renderer=renderer,
        envs=tuple(with_arguments(subject, parsed) for subject in envs),
        apis=tuple(dict.fromkeys(parsed.api)),
        off_arguments=tuple(parsed.off_arg),
        gpu_memory=parsed.gpu_memory,
        **{name: value for name, value in given.items() if value is not None},
    )
    # The classic renderer keeps next to nothing once it is closed, and a cycle shows it if it does.
    usual = tuple(part for part in env_run.PARTS if part != "close" or not renderer.is_classic)
    options = replace(options, parts=tuple(parsed.only) or usual)
    launcher = Launcher(env_run.PRELOAD)
    with launcher, stop_on_signal(launcher.cancelled.set) as signals, show_progress("Measuring", "parts") as show:
        env_run.measure_envs(report, options, launcher, show)
    report.findings = with_causes(report.findings, options.backend, [renderer])
    return 128 + signals[0] if signals and not report.complete else 0


def _watch_pids(report: MemoryReport, parsed: argparse.Namespace) -> None:
    try:
        watch = ProgramWatch([psutil.Process(pid) for pid in parsed.pid], Nvml())
    except psutil.Error as error:
        raise InputError(f"cannot watch that process: {error}") from error
    live, stopped = LiveLine(own_terminal=True), threading.Event()
    with stop_on_signal(stopped.set):
        while watch.sample() and watch.seconds < (parsed.seconds or float("inf")):
            live.show(watch)
            if stopped.wait(parsed.interval or 1):
                break
        live.close()
        watch.conclude(report)


def _watch_command(report: MemoryReport, command: list[str], interval: float, folder: Path) -> int:
    watch, live = ProgramWatch([], Nvml(), folder), LiveLine(own_terminal=False)

    def tick(pid: int) -> None:
        watch.include(pid)
        if watch.sample():
            live.show(watch)

    try:
        returncode = run_in_foreground(command, counted_environment(os.environ, folder), tick, interval)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
    with keeping_returncode(returncode):
        watch.conclude(report)
        if returncode:
            Printer(sys.stderr).line(f"render-check: the program {describe_exit(returncode)}")
    return shell_code(returncode)
