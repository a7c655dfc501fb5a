"""`render-check`: the matrix."""

from __future__ import annotations

from render_check.baseline import apply_baseline, read_baseline, scenes_of
from render_check.cli.matrix_arguments import parse_matrix_arguments
from render_check.cli.outputs import Outputs, run_folder
from render_check.cli.partial_report import PartialReport
from render_check.doctor.startup_failure import with_causes
from render_check.environment import describe_environment
from render_check.findings import InputError
from render_check.isolation.signals import stop_on_signal
from render_check.matrix.case_runner import start_launcher
from render_check.matrix.results import MatrixReport, Result
from render_check.matrix.run import goldens_for, run_matrix
from render_check.report.matrix_text import matrix_headline, print_matrix
from render_check.report.pictures import embed_pictures
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer


def main(arguments: list[str]) -> int:
    parsed, options = parse_matrix_arguments(arguments)
    report, outputs = MatrixReport({}), Outputs(parsed, "", arguments)
    spec = options.env.text if options.env else None
    baseline = parsed.baseline and read_baseline(parsed.baseline, "matrix", spec)
    with start_launcher(options.for_each_renderer()[0].api_names()) as launcher, stop_on_signal(
        launcher.cancelled.set
    ) as signals:
        parts, folder = list(map(goldens_for, options.for_each_renderer())), run_folder(parsed.out)
        report.environment = {**describe_environment(), "scenes": scenes_of(options)}
        outputs.reserve(**vars(report))
        partial = PartialReport(outputs, folder)
        try:
            with show_progress("Checking", "cases") as show:

                def on_change(finished: int, result: Result) -> None:
                    partial.save(report)
                    show(finished, len(report.results), f"the latest: {result.pattern} in {result.api}")

                run_matrix(report, parts, launcher, folder, on_change)
        except InputError:
            partial.discard()
            raise
        report.findings = with_causes(report.findings, options.backend, [each.renderer for each, _ in parts])
        difference = apply_baseline(report, baseline, options) if baseline and report.complete else None
        keep = parsed.out or not report.complete or any(result.failed or result.images for result in report.results)
        extra = {
            "headline": matrix_headline(report),
            "baseline": difference,
            "pictures": embed_pictures(report.results),
        }
        document, out = outputs.document(report.exit_code, **vars(report), **extra), Printer()
        print_matrix(report, document["baseline"], out, verbose=parsed.verbose)
        partial.finish(document, out, keep=bool(keep))
        outputs.save(document)
    return 128 + signals[0] if signals and not report.complete else report.exit_code
