"""`render-check`: the matrix."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from render_check import __version__
from render_check.backends import BACKENDS
from render_check.baseline import Difference, apply_baseline, read_baseline, scenes_of
from render_check.cli import arguments as kinds
from render_check.cli.main import COMMANDS
from render_check.cli.outputs import DEFAULT_OUT, Outputs, program, run_folder, save_file
from render_check.cli.subject_arguments import add_subject_arguments, parse_subject
from render_check.doctor.referral import with_causes
from render_check.documents import to_json
from render_check.environment import describe_environment
from render_check.findings import InputError
from render_check.isolation.signals import stop_on_signal
from render_check.matrix.apis import APIS
from render_check.matrix.cases import start_launcher
from render_check.matrix.options import DEFAULT_FRAMES, DEFAULT_TIMEOUT, DEFAULT_WORKERS, Options
from render_check.matrix.patterns import PATTERNS
from render_check.matrix.results import MatrixReport, Result
from render_check.matrix.run import goldens_for, run_matrix
from render_check.matrix.scenes import SCENES
from render_check.matrix.targets import wanted_backends
from render_check.report.matrix_text import matrix_headline, print_matrix
from render_check.report.pictures import Album, load_pictures
from render_check.report.terminal import Printer, show_progress

# What a JSON report carries of the images of the failures that decide it.
_PICTURE_BUDGET = 1_000_000


def _parser() -> kinds.Parser:
    commands = "".join(f"\n  {name:<9}{summary}" for name, summary in COMMANDS.items())
    parser = kinds.Parser(
        "",
        "Check that this machine renders MuJoCo correctly, and find the ways of\n"
        "handling contexts that corrupt frames.",
        f"other commands (each takes --help):{commands}\n\n"
        "exit codes: 0 sound, 1 fault found, 2 bad input, 3 could not check",
    )
    add = parser.add_argument
    add("--version", action="version", version=f"render-check {__version__}")
    add("--backend", choices=[*BACKENDS, "all"], help="default: MUJOCO_GL, or else the first that starts")
    add("--device", type=kinds.device, metavar="N|all", help="an EGL device, or every GPU (default: MuJoCo's choice)")
    parser.add_names("--api", APIS)
    parser.add_names("--pattern", PATTERNS)
    parser.add_names("--scene", SCENES)
    add("--full", action="store_true", help="add the raw API, every scene, more sizes, workers, repeats and --protect")
    add("--protect", action="store_true", help="also run each hazard under protect(), to see if that cures it")
    add("--no-monitor", dest="monitor", action="store_false", help="do not watch the cases for causes")
    add("--strict", action="store_true", help="let hazards fail the run")
    add("--require-gpu", action="store_true", help="exit 3 if rendering is in software")
    add("--allow-gpu-stall", action="store_true", help="run the fork-* hazards on a GPU; may stall all its users")
    add("--size", type=kinds.size, metavar="WxH", help="image size (default: 160x120; 84x84 for your own)")
    add("--frames", type=kinds.whole_number(10_000), metavar="N", help=f"frames a phase (default: {DEFAULT_FRAMES})")
    add(
        "--workers", type=kinds.whole_number(64), metavar="N", help=f"threads or processes (default: {DEFAULT_WORKERS})"
    )
    add("--repeat", type=kinds.whole_number(1000), metavar="N", help="runs of each case (default: 1)")
    add("--jobs", type=kinds.whole_number(64), metavar="N", help="cases at once, at most one a GPU (default: cores)")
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
    add_subject_arguments(parser)
    return parser


def parse(arguments: list[str]) -> tuple[argparse.Namespace, Options]:
    parsed = _parser().parse_args(arguments)
    lists = {f"{name}s": tuple(dict.fromkeys(getattr(parsed, name))) for name in ("api", "pattern", "scene")}
    given: dict[str, Any] = vars(parsed) | lists | {"program": program(), "subject": parse_subject(parsed)}
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    wanted_backends(options.backend, options.device)
    options.pattern_names()  # refuses one that does not apply
    return parsed, options


def main(arguments: list[str]) -> int:
    parsed, options = parse(arguments)
    report, outputs = MatrixReport({}), Outputs(parsed, "", arguments)
    spec = options.subject.spec if options.subject else None
    baseline = parsed.baseline and read_baseline(parsed.baseline, "matrix", spec)
    with start_launcher(options.api_names()) as launcher, stop_on_signal(launcher.cancelled.set) as signals:
        (options, goldens), folder = goldens_for(options), run_folder(parsed.out)
        report.environment = {**describe_environment(), "scenes": scenes_of(options)}
        outputs.reserve(**vars(report))
        with show_progress() as show:

            def progress(done: int, planned: int, result: Result) -> None:
                show(done, planned, f"{result.backend} {result.api} {result.pattern}")

            run_matrix(report, options, goldens, launcher, folder, progress)
        report.findings = with_causes(report.findings, options.backend)
        difference = apply_baseline(report, baseline, options) if baseline and report.complete else None
        _publish(report, difference, folder, outputs, keep=parsed.out is not None)
    return 128 + signals[0] if signals and not report.complete else report.exit_code


def _publish(
    report: MatrixReport, difference: Difference | None, folder: Path, outputs: Outputs, *, keep: bool
) -> None:
    out, album = Printer(), Album(_PICTURE_BUDGET)
    for result in report.results:
        if result.decides and result.failed:
            result.pictures = album.add(load_pictures(result.images, album.budget))
    extra = {"headline": matrix_headline(report), "baseline": difference, "pictures": album.pictures}
    document = outputs.document(report.exit_code, **vars(report), **extra)
    print_matrix(report, document["baseline"], out)
    if keep or not report.complete or any(result.failed or result.images for result in report.results):
        try:
            save_file(folder / "report.json", to_json(document))
            out.line((f"Full report: {folder / 'report.json'}", "dim"))
        except InputError as error:
            out.line((str(error), "yellow"))
    outputs.save(document)
