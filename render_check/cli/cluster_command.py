"""`render-check cluster`."""

from __future__ import annotations

import argparse
import os
import resource
import sys
import threading
import time

from render_check.baseline import read_baseline
from render_check.cli import arguments as kinds
from render_check.cli.matrix_arguments import parse_matrix_arguments
from render_check.cli.outputs import Outputs
from render_check.cluster.conclusion import conclude
from render_check.cluster.merge import Merger
from render_check.cluster.node import Answer
from render_check.cluster.ray_engine import run_on_ray
from render_check.cluster.request import Request
from render_check.cluster.slurm import SlurmOptions, run_on_slurm
from render_check.documents import parse_document
from render_check.environment import describe_environment
from render_check.findings import InputError
from render_check.isolation.signals import stop_on_signal
from render_check.matrix.options import Options
from render_check.report.merged_text import print_merged
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer

_DEFAULT_DEADLINE = 1800.0
_DEFAULT_SOAK, _LEAST_DEADLINE_FOR_SOAK = 15, 120


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str], Options]:
    parser = kinds.Parser(
        "cluster",
        "Run the check once on each node, on all its GPUs, and merge the reports.",
        "Arguments after -- go to the check on each node: render-check cluster --slurm -- --full",
    )
    engine, add = parser.add_mutually_exclusive_group(required=True).add_argument, parser.add_argument
    engine("--slurm", action="store_true", help="through srun")
    engine("--ray", action="store_true", help="through a running Ray cluster")
    add("--nodes", default="", metavar="LIST", help="only these; Slurm takes ranges (default: all that have GPUs)")
    add(
        "--deadline",
        type=kinds.seconds,
        default=_DEFAULT_DEADLINE,
        metavar="SECONDS",
        help="for queueing and checking together (default: %(default)g)",
    )
    add(
        "--soak",
        type=kinds.whole_number(10**7, 0),
        metavar="SECONDS",
        help=f"after a sound check, or 0 for none (default: {_DEFAULT_SOAK})",
    )
    add("--wake", action="store_true", help="Slurm: also start the nodes that are powered down")
    add("--partition", default="", help="Slurm: only this partition")
    add("--srun-arg", action="append", default=[], metavar="ARG", help="Slurm: as in --srun-arg=--account=lab")
    add("--python", metavar="PATH", help="Slurm: the nodes' Python that has render-check (default: this one)")
    add("--address", help="Ray: the cluster's address (default: RAY_ADDRESS, or the one running here)")
    parser.add_baseline()
    parser.add_reports()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parsed, check = parser.parse_args(arguments[:split]), arguments[split + 1 :]
    if parsed.address if parsed.slurm else parsed.partition or parsed.srun_arg or parsed.python or parsed.wake:
        raise InputError("--address is for --ray; --partition, --srun-arg, --python and --wake are for --slurm")
    if parsed.soak is None:
        parsed.soak = _DEFAULT_SOAK * (parsed.deadline >= _LEAST_DEADLINE_FOR_SOAK)
    if parsed.soak >= parsed.deadline:
        raise InputError(
            f"a soak of {parsed.soak} s does not fit the deadline of {parsed.deadline:g} s; raise --deadline"
        )
    # A slip is better found here than on every node, after the queue.
    on_nodes, options = parse_matrix_arguments(check)
    if on_nodes.json or on_nodes.html or on_nodes.junit or on_nodes.baseline:
        raise InputError("--json, --html, --junit and --baseline go before the --")
    return parsed, check, options


def _soak_arguments(options: Options, seconds: int) -> list[str]:
    """It draws what the check does. Of the reference scenes, only the classic renderer's can be soaked."""
    first = options.for_each_renderer()[0]
    if not seconds or not (first.env or first.renderer.is_classic):
        return []
    same = {
        "--seconds": seconds,
        "--timeout": options.timeout,
        "--backend": None if options.backend == "all" else options.backend,
        "--device": options.device,
        "--expect-gpus": options.expect_gpus,
        "--renderer": first.renderer.name,
        "--golden": None if options.env else options.golden,
    }
    what = options.env.words() if options.env else ["--scene", first.scene_names()[0]]
    return [*(word for flag, value in same.items() if value is not None for word in (flag, str(value))), *what]


def main(arguments: list[str]) -> int:
    parsed, check, options = _parse(arguments)
    outputs, environment, merger = Outputs(parsed, "cluster", arguments), describe_environment(), Merger()
    soak = _soak_arguments(options, parsed.soak)
    baseline = parsed.baseline and read_baseline(parsed.baseline, "merged")
    outputs.reserve(environment=environment, findings=[])
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    started, lock, cancelled = time.monotonic(), threading.Lock(), threading.Event()
    with stop_on_signal(cancelled.set) as signals:
        with show_progress("Checking", "nodes") as show:

            def take(answer: Answer, nodes: int) -> None:
                with lock:
                    try:
                        if answer.problem:
                            raise InputError(answer.problem)
                        for report in answer.reports:
                            merger.add(parse_document(report, "its report"), "its report", answer.node)
                    except InputError as error:
                        merger.add_missing(
                            answer.node, str(error), "node-left-out" if answer.left_out else "node-unchecked"
                        )
                    show(len(merger.nodes), nodes, f"the latest: {answer.node}")

            request = Request(check, parsed.deadline, take, Printer(sys.stderr).line, parsed.nodes, cancelled, soak)
            if parsed.slurm:
                python = parsed.python or sys.executable
                run_on_slurm(request, SlurmOptions(python, parsed.partition, tuple(parsed.srun_arg), parsed.wake))
            else:
                run_on_ray(request, parsed.address or os.environ.get("RAY_ADDRESS", "auto"))
        limited = bool(parsed.nodes or parsed.partition)
        code, fields = conclude(
            merger, environment, baseline, complete=not signals, only_these=limited, options=options, soaked=bool(soak)
        )
        document = outputs.document(code, seconds=time.monotonic() - started, **fields)
        print_merged(document, Printer())
        outputs.save(document)
    return 128 + signals[0] if signals else code
