"""`run` and `run --fix` on programs with real faults, and on healthy ones."""

import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, require, run_program, stack_python

HAZARDS, HEALTHY = ROOT / "tests/programs/hazards.py", ROOT / "tests/programs/healthy.py"
CURED, REFUSED = True, False


def frames(output):
    return [line for line in output.splitlines() if line.startswith("frame ")]


def plain_frames(folder, *arguments, python=sys.executable, **variables):
    done = subprocess.run(
        [python, *arguments], cwd=folder, env=clean_environment(**variables), capture_output=True, text=True
    )
    assert frames(done.stdout), done.stderr
    return frames(done.stdout)


def culprit(name):
    lines = HAZARDS.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if name in line.partition("# culprit:")[2].split())
    return f"{HAZARDS}:{number} "


def errors(run):
    return {found["code"] for found in run.report["findings"] if found["severity"] == "error"}


@pytest.mark.parametrize(
    ("stack", "backend", "name", "code", "cure"),
    [
        (None, "egl", "closed_eval_env", "no-context", CURED),
        (None, "osmesa", "closed_eval_env", "no-context", CURED),
        (None, "egl", "two_models", "wrong-context", CURED),
        (None, "osmesa", "two_models", "wrong-context", CURED),
        (None, "egl", "collected_env", "freed-under-other", CURED),
        (None, "osmesa", "collected_env", "freed-under-other", CURED),
        (None, "egl", "deep_copy", "no-context", CURED),
        (None, "egl", "pickled_copy", "no-context", CURED),
        (None, "egl", "other_thread", "wrong-thread", REFUSED),
        (None, "osmesa", "other_thread", "wrong-thread", CURED),
        (None, "egl", "render_after_close", "use-after-free", REFUSED),
        (None, "egl", "foreign_context", "wrong-context", CURED),
        (None, "egl", "dm_beside_renderer", "wrong-context", CURED),
        (None, "egl", "copied_renderer", "use-after-free", REFUSED),
        (None, "egl", "geom_overflow", "geom-overflow", REFUSED),
        (None, "egl", "viewport_too_large", "viewport-too-large", REFUSED),
        (None, "egl", "upload_to_twin", "wrong-context", CURED),
        (None, "egl", "twins_read_late", "wrong-context", CURED),
        (None, "egl", "twin_with_other_fog", "wrong-context", CURED),
        (None, "egl", "twin_with_smaller_buffer", "wrong-context", CURED),
        (None, "egl", "overlay_elsewhere", "wrong-context", CURED),
        (None, "egl", "deleted_framebuffer", "unwritten", REFUSED),
        (None, "osmesa", "shared_by_threads", "shared-by-threads", REFUSED),
        ("2022", "egl", "collected_physics", "no-context", CURED),
        ("robosuite", "osmesa", "rebound_renderer", "freed-under-other", CURED),
        ("robosuite", "egl", "geom_overflow", "geom-overflow", REFUSED),
        ("robosuite", "egl", "robosuite_hard_reset", "freed-under-other", CURED),
    ],
)
@pytest.mark.thorough
def test_a_silent_hazard_is_named_at_its_line_and_then_cured_or_refused(tmp_path, stack, backend, name, code, cure):
    where = {"python": stack_python(stack) if stack else sys.executable, "MUJOCO_GL": backend}
    control = plain_frames(tmp_path, HAZARDS, name, "--plain", **where)
    watched = run_program(tmp_path, HAZARDS, name, **where)
    assert (watched.code, errors(watched)) == (1, {code}), watched.err
    assert culprit(name) in watched.err
    assert frames(watched.out) != control, "the hazard is real"
    fixed = run_program(tmp_path, "--fix", HAZARDS, name, **where)
    if cure:
        assert (fixed.code, frames(fixed.out)) == (0, control), fixed.err
        assert fixed.report["repairs"] and "repaired [" in fixed.err
    else:
        assert (fixed.code, errors(fixed)) == (1, {code}) and "RenderFault" in fixed.err
        assert frames(fixed.out) == control[: len(frames(fixed.out))], "no bad frame got out"


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork", "subprocess"])
@pytest.mark.thorough
def test_children_are_watched_and_protected(tmp_path, method):
    watched = run_program(tmp_path, HAZARDS, "closed_eval_env", "--in", method, MUJOCO_GL="egl")
    assert watched.code == 1 and culprit("closed_eval_env") in watched.err
    (found,) = watched.report["findings"]
    assert found["count"] == 2
    assert [site["role"] for site in found["sites"]][:3] == ["rendered here", "created here", "displaced here"]
    assert run_program(tmp_path, "--fix", HAZARDS, "closed_eval_env", "--in", method, MUJOCO_GL="egl").code == 0


@pytest.mark.parametrize(
    ("backend", "name", "code"),
    [
        ("egl", "fork_after_render", "context-after-fork"),
        ("osmesa", "fork_after_render", "context-after-fork"),
        ("egl", "fork_inherited", "inherited-context"),
        ("osmesa", "fork_inherited_physics", "inherited-context"),
    ],
)
@pytest.mark.thorough
def test_a_fork_is_named_though_the_child_hangs_and_under_fix_it_raises(tmp_path, backend, name, code):
    watched = run_program(tmp_path, HAZARDS, name, MUJOCO_GL=backend, CHILD_SECONDS="3")
    assert (watched.code, errors(watched)) == (1, {code}) and culprit(name) in watched.err
    fixed = run_program(tmp_path, "--fix", HAZARDS, name, MUJOCO_GL=backend)
    assert errors(fixed) == {code} and "RenderFault" in fixed.err
    assert frames(fixed.out) == frames(watched.out), "the parent goes on"


@pytest.mark.thorough
def test_fix_cures_dm_controls_deadlock_in_the_collector_on_osmesa(tmp_path):
    fixed = run_program(tmp_path, "--fix", HAZARDS, "collected_physics", MUJOCO_GL="osmesa")
    control = plain_frames(tmp_path, HAZARDS, "collected_physics", "--plain", MUJOCO_GL="osmesa")
    assert (fixed.code, frames(fixed.out)) == (0, control)


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("egl", "sync_vector"),
        ("egl", "async_vector"),
        ("egl", "two_dm_envs"),
        ("osmesa", "two_dm_envs"),
        ("egl", "threads"),
        ("osmesa", "threads"),
        ("osmesa", "churn"),
        ("osmesa", "left_open"),
        ("egl", "forked_data_loader"),
        ("egl", "forked_before_gl"),
        ("egl", "stable_baselines"),
    ],
)
@pytest.mark.thorough
def test_a_healthy_program_gets_no_error_and_the_same_frames(tmp_path, backend, name):
    if name == "stable_baselines":
        require("stable_baselines3")
    control = plain_frames(tmp_path, HEALTHY, name, MUJOCO_GL=backend)
    for flags in ([], ["--fix"]):
        run = run_program(tmp_path, *flags, HEALTHY, name, MUJOCO_GL=backend)
        assert (run.code, errors(run), frames(run.out)) == (0, set(), control), run.err
        shares_a_context = name in ("sync_vector", "stable_baselines") and not flags
        assert set(run.codes()) - {"open-at-exit"} == ({"borrowed-context"} if shares_a_context else set())
        assert "open-at-exit" not in run.codes() or "Exception ignored" in run.err
