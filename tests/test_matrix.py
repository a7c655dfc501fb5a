"""The whole program on the real libraries and real Mesa, with no fault injected."""

import re
import shlex
import sys
from importlib.metadata import version

import pytest
from conftest import run_cli, stack_python
from packaging.version import Version
from PIL import Image

from render_check.findings import Finding
from render_check.matrix.options import Options
from render_check.matrix.patterns import PATTERNS
from render_check.matrix.results import Result
from render_check.report.hazard_advice import protect_cures

SCENE_PATTERNS = Options().pattern_names()
REQUIRED = [name for name in SCENE_PATTERNS if PATTERNS[name].required]
# (API, pattern): the newest version of that library on which it was seen to fail, and how.
UPSTREAM_FAULTS = {
    ("gymnasium", "interleave"): ("1.4.0", "corrupt", "wrong-scene"),
    ("gymnasium", "close-other"): ("1.4.0", "corrupt", "black"),
    ("gymnasium", "gc-other"): ("1.4.0", "corrupt", "black"),
    ("gymnasium", "deepcopy"): ("1.4.0", "corrupt", "black"),
    ("gymnasium", "thread-handoff"): ("1.4.0", "corrupt", "black"),
    ("dm_control", "foreign-context"): ("1.0.54", "corrupt", None),
    ("mujoco", "copy"): ("4.2.0", "corrupt", None),
    ("mujoco", "thread-handoff"): ("4.2.0", "error", "exception"),
    ("mujoco", "fork-after-render"): ("4.2.0", "hang", "hang"),
}


def upstream_fault(api, pattern):
    """Its status and code. A later release may have mended it, which is no failure of ours."""
    newest, *seen = UPSTREAM_FAULTS[api, pattern]
    if Version(version(api)) > Version(newest):
        pytest.skip(f"{pattern} is known to fail up to {api} {newest}, and this is {version(api)}")
    return seen


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    return run_cli(folder, "--out", folder / "évidence folder")


@pytest.mark.xdist_group("default")
@pytest.mark.thorough
class TestDefaultRun:
    def test_every_pattern_runs_on_three_apis_and_the_required_ones_pass(self, default):
        assert default.code == 0, default.out
        assert len(default.report["results"]) == 3 * len(SCENE_PATTERNS) == 57
        assert all(result["runs"] for result in default.report["results"])
        assert {result["status"] for result in default.report["results"] if result["pattern"] in REQUIRED} == {"ok"}

    def test_it_says_which_backend_and_device(self, default):
        assert "egl device 0: llvmpipe" in default.out and "the first that starts" in default.out

    def test_the_control_makes_all_three_checks(self, default):
        checks = default.result("dm_control", "single")["checks"]
        assert (checks["golden_frames"], checks["depth_frames"], checks["segmentation_frames"]) == (6, 6, 4)

    @pytest.mark.parametrize(("api", "pattern"), [("mujoco", "interleave"), ("dm_control", "gc-other")])
    def test_a_hazard_that_the_library_handles_passes(self, default, api, pattern):
        assert default.result(api, pattern)["status"] == "ok"

    @pytest.mark.parametrize(("api", "pattern"), UPSTREAM_FAULTS)
    def test_real_hazards_show(self, default, api, pattern):
        status, code = upstream_fault(api, pattern)
        assert default.result(api, pattern)["status"] == status
        assert code is None or default.codes(api, pattern)[0] == code

    def test_the_monitor_gives_the_cause_of_every_corrupt_case(self, default):
        upstream_fault("gymnasium", "interleave")
        for result in default.report["results"]:
            assert result["status"] != "corrupt" or any(found["sites"] for found in result["findings"]), result
        assert "another model's GL context" in default.result("gymnasium", "interleave")["findings"][0]["cause"]

    def test_a_hang_has_its_phase_and_the_childs_stack(self, default):
        upstream_fault("mujoco", "fork-after-render")
        hang = default.result("mujoco", "fork-after-render")
        assert "worker 1 was" in hang["phase"] and "renderer.py" in hang["stacks"]

    def test_the_output_is_one_plain_screen_that_leads_with_protect(self, default):
        upstream_fault("gymnasium", "interleave")
        printed = default.out + default.err
        assert len(printed.splitlines()) <= 50 and "\x1b" not in printed and ".py" not in printed
        advice = [line for line in default.out.splitlines() if line.startswith("- ")]
        assert advice[0].startswith("- Call render_check.protect()") and "interleave" in advice[0]
        assert set(re.findall(r"\d+ of (\d+) cases done", default.err)) == {"57"}

    def test_a_failure_has_images_a_fix_and_a_command_that_repeats_it(self, default, cli):
        upstream_fault("gymnasium", "interleave")
        result = default.result("gymnasium", "interleave")
        assert {Image.open(result["images"][name]).size for name in ("golden", "observed", "diff")} == {(160, 120)}
        assert "make_context_current" in result["findings"][0]["fix"]
        words = shlex.split(result["command"])
        again = cli(*words[words.index("--backend") :])
        assert (again.code, again.result("gymnasium", "interleave")["status"]) == (1, "corrupt")


@pytest.mark.thorough
@pytest.mark.parametrize("patterns", [("threads",), pytest.param(REQUIRED, marks=pytest.mark.slow)], ids=["one", "all"])
def test_osmesa_from_mujoco_gl_passes_the_required_patterns_on_all_apis(cli, patterns):
    run = cli(
        "--api", "mujoco,raw", "--api", "dm_control,gymnasium", "--pattern", ",".join(patterns), MUJOCO_GL="osmesa"
    )
    assert (run.code, {(r["backend"], r["status"]) for r in run.report["results"]}) == (0, {("osmesa", "ok")})


@pytest.mark.parametrize("backend", ["egl", pytest.param("osmesa", marks=pytest.mark.slow)])
@pytest.mark.thorough
def test_protection_leaves_no_hazard_corrupt_or_hanging_and_watching_changes_no_outcome(cli, backend):
    arguments = (
        "--backend",
        backend,
        "--api",
        "raw,dm_control",
        "--pattern",
        ",".join(set(SCENE_PATTERNS) - set(REQUIRED)),
    )
    watched, plain = cli(*arguments, "--protect", "--frames", "1"), cli(*arguments, "--no-monitor", "--frames", "1")
    assert [r["status"] for r in watched.report["results"]] == [r["status"] for r in plain.report["results"]]
    assert {r["protected_status"] for r in watched.report["results"]} == {None, "ok", "error"}
    assert watched.result("raw", "interleave")["protection"] == "cured"
    assert watched.result("dm_control", "fork-inherited")["protection"] == "refused"


@pytest.mark.parametrize(("stack", "backend"), [(None, "egl"), ("2023", "osmesa")])
@pytest.mark.slow
def test_what_the_advice_says_that_protect_cures_is_cured(cli, stack, backend):
    hazards = ",".join(set(SCENE_PATTERNS) - set(REQUIRED))
    python = stack_python(stack) if stack else sys.executable
    run = cli("--backend", backend, "--pattern", hazards, "--protect", "--frames", "1", python=python)
    tried = {}
    for fields in run.report["results"]:
        result = Result(**{**fields, "findings": list(map(Finding.from_json, fields["findings"])), "protection": None})
        if result.failed and protect_cures(result):
            tried[result.api, result.pattern] = fields["protection"]
    assert len(tried) > 3 and set(tried.values()) == {"cured"}, tried


@pytest.mark.thorough
def test_verbose_shows_every_failure_with_the_silent_ones_first(cli):
    upstream_fault("mujoco", "copy")
    run = cli("--api", "mujoco", "--frames", "1", "--verbose")
    assert run.code == 0 and run.out.index("Silent corruption") < run.out.index("Loud failures")
    assert run.out.count("  repeat ") == sum(result["status"] != "ok" for result in run.report["results"])


@pytest.mark.thorough
def test_a_failure_that_decides_the_run_is_shown_in_full_and_says_at_which_frame(cli):
    upstream_fault("gymnasium", "close-other")
    run = cli("--api", "gymnasium", "--pattern", "close-other")
    assert run.code == 1 and all(word in run.out for word in ("[black]", "cause ", "images ", "repeat ", "fix "))
    assert run.result("gymnasium", "close-other")["findings"][0]["step"] == 3


@pytest.mark.thorough
def test_full_adds_scenes_sizes_and_repeats(cli):
    run = cli("--full", "--api", "raw", "--pattern", "interleave", "--frames", "1", "--repeat", "1")
    assert run.result("raw", "single")["status"] == "ok"
    assert run.result("raw", "single")["checks"]["golden_frames"] == 4 * 4 * 2
    assert (run.result("raw", "interleave")["failed_runs"], run.code) == (4, 1)


@pytest.mark.thorough
def test_a_size_without_goldens_is_checked_beside_one_with(cli, tmp_path):
    run = cli("--api", "mujoco", "--pattern", "single", "--scene", "terrain", "--size", "33x21", "--device", "all")
    checks = run.result("mujoco", "single")["checks"]
    assert (run.code, checks["golden_frames"], checks["depth_frames"]) == (0, 2, 4)
    assert not (tmp_path / "render-check-out").exists()


def test_require_gpu_does_not_pass_in_software(cli):
    run = cli("--backend", "egl", "--require-gpu")
    assert (run.code, run.codes()) == (3, ["no-gpu"])


@pytest.mark.thorough
def test_a_backend_that_does_not_start_is_not_checked_and_the_next_is_tried(cli):
    hidden = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/no/such/file.json"}
    run = cli("--backend", "egl", **hidden)
    assert (run.code, run.codes()) == (3, ["no-vendor-file", "backend-unavailable"]) and "Traceback" not in run.err
    run = cli("--api", "mujoco", "--pattern", "single", "--scene", "terrain", **hidden)
    assert (run.code, run.result("mujoco", "single")["backend"]) == (0, "osmesa")


@pytest.mark.thorough
def test_a_device_that_does_not_exist_is_a_bad_argument(cli):
    run = cli("--device", "77")
    assert run.code == 2 and "choose from 0" in run.err


@pytest.mark.thorough
def test_the_2022_stack_passes_and_shows_its_collector_fault(cli, python_2022):
    run = cli("--backend", "egl", python=python_2022)
    assert run.code == 0, run.out
    assert {run.result(api, pattern)["status"] for api in ("raw", "dm_control") for pattern in REQUIRED} == {"ok"}
    assert "no Renderer" in run.result("mujoco", "single")["findings"][0]["message"]
    run = cli("--backend", "egl", "--api", "dm_control", "--pattern", "gc-other", python=python_2022)
    assert (run.code, run.result("dm_control", "gc-other")["status"]) == (1, "corrupt")


@pytest.mark.thorough
def test_a_run_in_which_everything_is_skipped_is_not_a_pass(cli, python_2022):
    run = cli("--api", "gymnasium", python=python_2022)
    assert run.code == 3 and "gymnasium is not installed" in run.out


@pytest.mark.thorough
def test_multisampled_depth_raises_no_alarm_at_a_small_size_and_is_still_checked_at_the_default(cli):
    run = cli("--api", "raw", "--pattern", "single", "--scene", "gallery", "--size", "200x8")
    assert (run.code, run.result("raw", "single")["checks"]["depth_frames"]) == (0, 2)


@pytest.mark.thorough
def test_a_driver_that_draws_nothing_fails_both_checks_against_the_rays(cli):
    run = cli("--backend", "egl", "--api", "raw", "--pattern", "single", LP_NO_RAST="1")
    assert {"depth-mismatch", "segmentation-mismatch"} <= set(run.codes("raw", "single"))
