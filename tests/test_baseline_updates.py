"""A baseline that is written over still expects all that it did."""

import json
import shutil

import pytest
from conftest import ROOT, read_report

from render_check.baseline import read_baseline

RELEASED = ROOT / "tests/fixtures/reports-schema-1/matrix.json"
IN_PLACE = ("--baseline", "b.json", "--json", "b.json")
CONTROL = ("--backend", "egl", "--api", "mujoco", "--pattern", "single")


@pytest.fixture
def update(cli, tmp_path):
    """Run over the baseline. Gives the exit code, and what is expected afterwards."""

    def run(*arguments, kind="matrix", **variables):
        code = cli(*arguments, *IN_PLACE, report=False, **variables).code
        read_report(tmp_path / "b.json")
        return code, read_baseline(tmp_path / "b.json", kind).statuses

    return run


@pytest.mark.thorough
def test_runs_of_subsets_keep_every_case_of_a_released_report(update, tmp_path):
    expected = read_baseline(shutil.copy(RELEASED, tmp_path / "b.json"), "matrix").statuses
    assert len({api for _, api, _ in expected}) > 1 and "corrupt" in expected.values()
    assert update(*CONTROL) == (0, expected)
    assert update("--backend", "egl", "--api", "gymnasium", "--pattern", "recreate") == (0, expected)
    assert update(*CONTROL[2:], "--backend", "osmesa") == (0, {**expected, ("osmesa", "mujoco", "single"): "ok"})
    assert len(read_report(tmp_path / "b.json")["results"]) == 1, "what did not run is not shown as a result"


@pytest.mark.thorough
def test_an_alarm_stays_on_through_runs_that_leave_out_its_case_or_its_scene(cli, update, tmp_path):
    both = ("--scene", "terrain,workshop")
    assert cli(*CONTROL, *both, "--json", "b.json", report=False).code == 0
    broken = cli(*CONTROL, *both, "--baseline", "b.json", LP_PERF="no_tex")
    assert (broken.code, broken.codes()) == (1, ["regression"])
    (tmp_path / "report.json").rename(tmp_path / "b.json")
    alarm = {("egl:0", "mujoco", "single"): broken.report["environment"]["time"]}
    for subset in (
        ("--backend", "egl", "--api", "raw", "--pattern", "single", *both),
        (*CONTROL, "--scene", "terrain"),
    ):
        assert update(*subset)[0] == 0 and read_baseline(tmp_path / "b.json", "matrix").since == alarm
    assert update(*CONTROL, *both)[0] == 0 and read_baseline(tmp_path / "b.json", "matrix").since == {}


@pytest.mark.thorough
def test_a_run_that_checks_nothing_loses_no_expectation(update, tmp_path):
    expected = read_baseline(shutil.copy(RELEASED, tmp_path / "b.json"), "matrix").statuses
    for arguments in (("--backend", "egl", "--require-gpu"), ("--device", "77")):
        code, kept = update(*arguments)
        assert code != 0 and kept == expected


@pytest.mark.thorough
def test_a_merge_that_cannot_read_or_check_a_node_still_expects_it(cli, update, tmp_path):
    (tmp_path / "nodes").mkdir()

    def node(name, **changes):
        document = json.loads(RELEASED.read_text())
        document["environment"]["host"] = name
        (tmp_path / f"nodes/{name}.json").write_text(json.dumps({**document, **changes}))

    node("one"), node("two")
    assert cli("merge", "nodes", "--json", "b.json", report=False).code == 0
    expected = read_baseline(tmp_path / "b.json", "merged").statuses
    node("two", complete=False, exit_code=3, results=[], environment={"host": "two", "packages": {}, "variables": {}})
    assert update("merge", "nodes", kind="merged") == (3, expected)
    (tmp_path / "nodes/two.json").write_text("{")
    assert update("merge", "nodes", kind="merged") == (2, expected)
    node("two")
    assert update("merge", "nodes", kind="merged") == (0, expected)
