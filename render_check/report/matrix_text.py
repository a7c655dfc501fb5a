"""A matrix report for a person: the device, the table, each failure, and the verdict last, where the eye lands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from render_check.devices.backends import BACKENDS, driver_of, place_of, where_checked
from render_check.findings import STATUSES, Exit
from render_check.grouping import grouped
from render_check.matrix.patterns import CONTROL, GOLDEN, PATTERNS
from render_check.matrix.results import MatrixReport, Result
from render_check.report.baseline_text import print_difference
from render_check.report.hazard_advice import print_hazard_advice, protect_cures
from render_check.report.terminal import STYLES, Printer

_STACK_LINES = 3
_CELL = 18
_PROTECTION = {
    "cured": "render_check.protect() cures it",
    "refused": "render_check.protect() cannot cure it, and raises a clear error instead",
    "not cured": "render_check.protect() does not cure it: the case ends as {}",
}


def print_matrix(report: MatrixReport, difference: dict[str, Any] | None, out: Printer, *, verbose: bool) -> None:
    """Without `verbose`, only the failures that decide the run are shown in full."""
    environment = report.environment
    versions = ", ".join(f"{name} {version}" for name, version in environment["packages"].items())
    out.line((f"render-check {environment['render_check']}", "bold"), f"  Python {environment['python']}, {versions}")
    if environment["variables"]:
        out.line((" ".join(f"{name}={value}" for name, value in environment["variables"].items()), "dim"))
    if "subject" in environment:
        out.line(
            "checking ",
            (environment["subject"], "bold"),
            f" beside {environment.get('other')}" * ("other" in environment),
        )
    for device in environment.get("devices", []):
        results = [result for result in report.results if result.place == place_of(device)]
        _print_device(device, environment["backend_choice"], out)
        if results:
            _print_table(results, out)
            _print_failures([result for result in results if verbose or result.decides], out)
            _print_remarks(results, out, verbose=verbose)
    if not verbose:
        print_hazard_advice([result for result in report.results if result.failed and not result.decides], out)
    print_difference(difference, out)
    out.line()
    for found in report.findings:
        out.finding(found)
    out.verdict(report.exit_code, matrix_headline(report))


def _print_device(device: dict[str, Any], reason: str, out: Printer) -> None:
    number = "" if device["device"] is None else f" device {device['device']}"
    kind = "GPU" if device["hardware"] else "software"
    out.line()
    out.line((f"{device['backend']}{number}: {device['renderer']}", "bold"), f", {kind}, {driver_of(device)}")
    if device["backend"] in BACKENDS:
        out.line((f"backend: {reason}", "dim"))


def _status(result: Result) -> tuple[str, str]:
    word = "unsure" if result.unsettled and not result.failed else result.status
    count = f" {result.failed_runs} of {result.runs}" if 0 < result.failed_runs < result.runs else ""
    shown = (
        result.protection
        and result.protection != "not needed"
        and (result.protection != "not cured" or not result.failed)
    )
    protected = f" > {result.protection if result.failed else result.protected_status}" if shown else ""
    return word + count + protected, STYLES[word]


def _print_table(results: list[Result], out: Printer) -> None:
    apis = "".join(f"{api:<{_CELL + 1}}" for api in grouped(results, lambda result: result.api)).rstrip()
    for required, section in grouped(results, lambda result: result.required).items():
        out.line()
        out.line((f"{'required' if required else 'hazards':<21}{apis}", "bold"))
        for pattern, row in grouped(section, lambda result: result.pattern).items():
            cells = [(f"{text:<{_CELL}} ", style) for text, style in map(_status, row)]
            out.line(f"  {pattern:<19}", *cells[:-1], _status(row[-1]))
    if any(result.protection for result in results):
        out.line(("  after >: under render_check.protect()", "dim"))


def _print_failures(results: list[Result], out: Printer) -> None:
    failures = sorted((r for r in results if r.failed), key=lambda r: (not r.decides, -STATUSES.index(r.status)))
    for heading, silent in (("Silent corruption: wrong frames and no exception", True), ("Loud failures", False)):
        section = [result for result in failures if (result.status == "corrupt") == silent]
        if section:
            out.line()
            out.line((heading, "bold"))
        for pattern, group in grouped(section, lambda result: result.pattern).items():
            out.line()
            out.line("  ", (pattern, "bold"), f": {PATTERNS[pattern].summary}")
            for result in group:
                _print_failure(result, out)
            for fix in dict.fromkeys(result.findings[0].fix for result in group):
                out.field("fix", fix)


def _print_failure(result: Result, out: Printer) -> None:
    first, *others = result.findings
    out.line(
        f"    {result.api}: ",
        _status(result),
        f" [{first.code}] " if first.code != result.status else ", ",
        first.message,
    )
    for found in others:
        if result.pattern in (CONTROL, GOLDEN) or found.code in ("exception", "crash", "hang"):
            out.field("and", f"[{found.code}] {found.message}", 6)
    if first.cause not in ("", PATTERNS[result.pattern].summary) and (result.pattern != CONTROL or first.sites):
        out.field("cause", first.cause, 6)
    if result.protection:
        out.field("protect", _PROTECTION[result.protection].format(result.protected_status), 6)
    elif protect_cures(result):
        out.field("protect", _PROTECTION["cured"], 6)
    for site in next((found.sites for found in result.findings if found.sites and result.api in ("env", "model")), ()):
        out.field("", site.explain(), 6, wrap=False)
    if result.status in ("hang", "crash") and result.stacks:
        out.field("stack", _stack_summary(result.stacks), 6, wrap=False)
    _print_evidence(result, out)


def _print_evidence(result: Result, out: Printer) -> None:
    if result.images:
        out.field("images", f"{Path(result.images['diff']).parent}/{{golden,observed,diff}}.png", 6, wrap=False)
    out.field("repeat", result.command, 6, wrap=False)


def _stack_summary(stacks: str) -> str:
    """The innermost calls of the thread that crashed, or of the last process's main thread. The JSON has them all."""
    thread = stacks.rpartition("Current thread")[2].split("\n\n")[0]
    calls = [line.strip().split("site-packages/")[-1] for line in thread.split("\n") if line.startswith("  File")]
    return "\n".join(call[len('File "') :].replace('", line ', ":") for call in calls[:_STACK_LINES])


def _print_remarks(results: list[Result], out: Printer, *, verbose: bool) -> None:
    """Why cases were skipped, or passed with a doubt. Each reason is given once."""
    passed = [(found, result) for result in results if not result.failed for found in result.findings]
    remarks = {found: [result for _, result in pairs] for found, pairs in grouped(passed, lambda pair: pair[0]).items()}
    if remarks:
        out.line()
    for found, group in remarks.items():
        if found.code != "skipped":
            out.finding(found)
            _print_evidence(group[0], out)
            continue
        patterns = list(grouped(group, lambda result: result.pattern))
        what = patterns[0] if len(patterns) == 1 else f"{len(group)} cases"
        out.line(("skipped", "dim"), f" {what}: {found.message}")
        if found.fix and (verbose or any(result.decides for result in group)):
            out.field("fix", found.fix, 2)


def matrix_headline(report: MatrixReport) -> str:
    ran = [result for result in report.results if result.status != "skipped"]
    tally = f" ({len(ran)} of {len(report.results)} cases ran, in {report.seconds:.1f} s)" if report.results else ""
    if report.exit_code == Exit.UNCHECKED:
        reasons = [found.message for found in report.findings if found.severity == "error"]
        if any(result.unsettled for result in ran):
            reasons.append("the picture differs from the goldens, and no independent driver here confirms it")
        return (reasons or ["every case asked for was skipped"])[0] + tally
    if report.exit_code == Exit.FAULT:
        failed = [result for result in ran if result.decides and result.failed]
        if any(found.code == "driver-fault" for result in failed for found in result.findings):
            what = "the driver misrenders, and no pattern is to blame"
        else:
            what = ", ".join(dict.fromkeys(result.pattern for result in failed))
            what = f"{what} failed" if failed else next(f.message for f in report.findings if f.severity == "error")
        places = dict.fromkeys(result.place for result in failed)
        return f"on {', '.join(places)}, " * bool(places) + what + tally
    silent, loud = (sum(r.failed and (r.status == "corrupt") == kind for r in ran) for kind in (True, False))
    hazards = f" Avoid the hazards: {silent} silently gave wrong frames, and {loud} failed loudly." * bool(
        silent + loud
    )
    if "subject" in report.environment:
        what = f"it renders alike in every required pattern{where_checked(report.environment)}"
    elif software := where_checked(report.environment):
        what = f"rendering is correct{software}"
    else:
        what = "this machine renders correctly"
    return f"{what}{tally}.{_checks_made(ran) if 'subject' in report.environment else ''}{hazards}"


def _checks_made(results: list[Result]) -> str:
    """So that an env whose renderer could not be watched does not read like one that passed everything."""
    controls = [result.checks for result in results if result.pattern == CONTROL]
    state, observed, traced = (
        sum(each.get(name, 0) for each in controls) for name in ("state_frames", "observed_images", "traced_images")
    )
    if not state:
        return " Only pixels were compared: the picture was not checked against the simulator's state."
    tracing = f", and {traced} of {observed} observed images were traced to their render" * bool(observed)
    return f" {state} frames were checked against the simulator's state{tracing}."
