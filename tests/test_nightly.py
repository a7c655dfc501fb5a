"""Baselines, the nightly script, and merging."""

import copy
import json
import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, read_report

from render_check.baseline import compare_with, read_baseline

FIXTURES = ROOT / "tests/fixtures/reports-schema-1"
SOME = ("--api", "gymnasium", "--pattern", "single", "--scene", "terrain")


def stored(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def case(document, api, pattern):
    return next(result for result in document["results"] if (result["api"], result["pattern"]) == (api, pattern))


@pytest.mark.thorough
def test_the_second_night_passes_and_a_broken_driver_fails_until_it_is_mended(tmp_path):
    # The script's own steps, with the slow memory check cut short.
    (python := tmp_path / "python").write_text(
        '#!/bin/sh\n[ "$3" != memory ] || set -- "$@" --only step --api mujoco --seconds 0.3\n'
        f'exec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)

    def night(**variables):
        environment = clean_environment(
            RENDER_CHECK_PYTHON=python,
            RENDER_CHECK_BASELINE="state/last.json",
            GITHUB_STEP_SUMMARY="page.md",
            RENDER_CHECK_SOAK="0.5",
            **variables,
        )
        command = [ROOT / "scripts/nightly", "--software", *SOME, "--size", "160x120"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, read_report(tmp_path / "render-check-out/nightly/matrix.json")

    assert night()[0] == 0 and len(list(tmp_path.glob("render-check-out/nightly/*.*"))) == 12
    code, good = night()
    assert code == 0 and good["baseline"]["worse"] == good["baseline"]["changes"] == []
    code, broken = night(LP_PERF="no_tex")
    assert code == 1 and broken["findings"][0]["cause"] == "LP_PERF went from none to no_tex"
    code, still = night(LP_PERF="no_tex")
    assert code == 1 and still["baseline"] == broken["baseline"]
    assert still["baseline"]["worse"][0]["since"] == broken["environment"]["time"]
    page = (tmp_path / "page.md").read_text()
    assert page.count("### render-check") == 16 and "| LP&#95;PERF | none | no&#95;tex |" in page


def differences(tmp_path, change, only=(set(), set(), set())):
    before = stored("matrix")
    now = copy.deepcopy(before)
    change(now)
    (tmp_path / "before.json").write_text(json.dumps(before))
    found = compare_with(read_baseline(tmp_path / "before.json", "matrix"), now, only=only)
    return [[(each.pattern, each.now) for each in group] for group in (found.worse, found.better)]


@pytest.mark.parametrize(
    ("api", "pattern", "status", "worse"),
    [("mujoco", "rebind", "corrupt", True), ("mujoco", "copy", "skipped", True), ("mujoco", "copy", "ok", False)],
)
def test_what_is_worse_and_what_is_better(tmp_path, api, pattern, status, worse):
    found = differences(tmp_path, lambda now: case(now, api, pattern).update(status=status))
    assert found == ([[(pattern, status)], []] if worse else [[], [(pattern, status)]])


def test_a_case_that_vanished_is_worse_unless_it_was_not_asked_for_or_moved_to_another_gpu(tmp_path):
    def drop(now):
        now["results"].remove(case(now, "mujoco", "fork"))

    assert differences(tmp_path, drop) == [[("fork", None)], []]
    assert differences(tmp_path, drop, (set(), {"gymnasium"}, set())) == [[], []]
    assert differences(tmp_path, lambda now: [result.update(device=3) for result in now["results"]]) == [[], []]


@pytest.mark.thorough
def test_a_known_hazard_stays_green_and_a_new_one_fails_with_its_pictures(cli, tmp_path):
    few = ("--api", "mujoco", "--backend", "egl")
    first = cli(*few)
    assert first.code == 0 and first.result("mujoco", "copy")["status"] == "corrupt"
    case(first.report, "mujoco", "copy")["status"] = "ok"
    (last := tmp_path / "last.json").write_text(json.dumps(first.report))
    second = cli(*few, "--baseline", last, "--json", last, report=False)
    report = read_report(last)
    assert second.code == 1 and [change["pattern"] for change in report["baseline"]["worse"]] == ["copy"]
    assert set(case(report, "mujoco", "copy")["pictures"].values()) == set(report["pictures"])
    # A hazard's images are not in the report, and are found beside it after a move.
    (tmp_path / "render-check-out").rename(tmp_path / "moved")
    cli("report", min(tmp_path.glob("moved/*/report.json")), "--html", "page.html")
    assert "data:image/png" in (tmp_path / "page.html").read_text()


BAD_REPORTS = {
    "truncated": lambda text: text[:5000],
    "empty": lambda text: "",
    "upgrade": lambda text: text.replace('"schema": 1', '"schema": 2'),
    "not a report": lambda text: "[1]",
    "damaged": lambda text: text.replace('"results"', '"rows"'),
}


@pytest.mark.parametrize("cause", BAD_REPORTS)
@pytest.mark.thorough
def test_a_bad_report_gets_a_clear_message_and_costs_no_other(cli, tmp_path, cause):
    (tmp_path / "bad.json").write_text(BAD_REPORTS[cause]((FIXTURES / "matrix.json").read_text()))
    run = cli("--baseline", "bad.json")
    assert run.code == 2 and cause in run.err and len(run.err.splitlines()) == 1
    run = cli("merge", "bad.json", FIXTURES / "matrix.json")
    assert run.codes() == ["bad-report"]
    assert run.code == 2 and cause in run.out and "1 device renders correctly" in run.out


@pytest.mark.thorough
def test_merge_points_at_the_odd_ones_out(cli, tmp_path):
    def controls(document):
        return [result["checks"] for result in document["results"] if result["pattern"] == "single"]

    changes = {
        "node3": lambda d: d["environment"]["devices"][0].update(gl_version="4.6.0 NVIDIA 535.54"),
        "node4": lambda d: [checks.update(frame_seconds=checks["frame_seconds"] * 5) for checks in controls(d)],
        "node10": lambda d: [checks.update(picture_checksum=1) for checks in controls(d)],
    }
    (folder := tmp_path / "my reports").mkdir()
    (folder / "doctor.json").write_text(json.dumps(stored("doctor")))
    for number in (1, 2, 3, 4, 10):
        document = stored("matrix")
        document["environment"]["host"] = name = f"node{number}"
        changes.get(name, len)(document)
        (folder / f"{name}.JSON").write_text(json.dumps(document), encoding="utf-8-sig")
    run = cli("merge", folder)
    odd = [(node["name"], *node["gpus"][0]["odd"]) for node in run.report["nodes"]]
    assert run.codes() == ["odd-one-out"] * 3
    assert run.code == 0 and odd == [
        ("node1",),
        ("node2",),
        ("node3", "driver"),
        ("node4", "speed"),
        ("node10", "picture"),
    ]
    (tmp_path / "report.json").rename(tmp_path / "last.json")
    assert cli("merge", folder, "--baseline", "last.json").code == 0
    (folder / "node2.JSON").unlink()
    run = cli("merge", folder, "--baseline", "last.json")
    assert "regression" in run.codes()
    assert run.code == 1 and {change["place"] for change in run.report["baseline"]["worse"]} == {"node2 egl:0"}


def test_a_report_for_each_gpu_of_a_host_makes_one_node(cli, tmp_path):
    for name, device in (("a", 0), ("b", 1), ("c", 1)):
        document = stored("matrix")
        for record in [*document["environment"]["devices"], *document["results"]]:
            record["device"] = device
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    run = cli("merge", "a.json", "b.json", "c.json")
    places = {node["name"]: [gpu["place"] for gpu in node["gpus"]] for node in run.report["nodes"]}
    assert run.code == 0 and places == {"node1": ["egl:0", "egl:1"], "node1#2": ["egl:1"]}


@pytest.mark.thorough
def test_a_killed_run_leaves_reports_that_say_so(cli, tmp_path):
    files = ["--json", "r.json", "--html", "r.html", "--junit", "r.xml"]
    command = [sys.executable, "-m", "render_check", *files]
    with subprocess.Popen(command, cwd=tmp_path, env=clean_environment(), stderr=subprocess.PIPE) as running:
        running.stderr.readline()
        running.kill()
    assert not read_report(tmp_path / "r.json")["complete"] and "<h1>INCOMPLETE" in (tmp_path / "r.html").read_text()
    assert '<failure type="incomplete"' in (tmp_path / "r.xml").read_text()
    merged = cli("merge", "r.json")
    assert (merged.code, merged.codes()) == (3, ["node-unchecked"]) and "did not finish" in cli(
        "--baseline", "r.json"
    ).err


@pytest.mark.thorough
def test_merge_follows_linked_folders_once_and_names_the_gpu_that_really_misrenders(cli, tmp_path):
    assert cli(*SOME, "--json", "elsewhere/broken.json", report=False, LP_PERF="no_tex").code == 1
    (folder := tmp_path / "reports").mkdir()
    (folder / "sound.json").write_text(json.dumps(stored("matrix")))
    for name, target in {"rack": "../elsewhere", "again": "rack", "loop": "."}.items():
        (folder / name).symlink_to(target)
    run = cli("merge", folder)
    assert (run.code, run.codes(), len(run.report["nodes"])) == (1, ["gpu-fault"], 2)
    (tmp_path / "elsewhere").rename(tmp_path / "unmounted")
    run = cli("merge", folder)
    assert (run.code, set(run.codes())) == (2, {"bad-report"})
