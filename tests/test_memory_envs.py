"""Real leaks, planted in real rendering loops, each beside a clean twin."""

import pytest
from conftest import ROOT

LEAKS = ROOT / "tests/programs/leaks.py"
LEAKY = ("memory", "--env", f"{LEAKS}:Leaky", "--seconds", 1)
LOOPS = ("--only", "step,reset,cycle")


def errors(run):
    return [found for found in run.report["findings"] if found["severity"] == "error"]


def leak_rate(run, quantity, per):
    (series,) = (s for s in run.report["series"] if (s["quantity"], s["per"], s["rendering"]) == (quantity, per, True))
    assert series["trend"]["verdict"] == "leak" and series["until_full"] != 0
    return series["trend"]["rate"]


@pytest.mark.thorough
def test_the_clean_twin_passes_in_every_phase(cli):
    run = cli(*LEAKY, *LOOPS)
    assert run.code == 0, run.out
    loops = {(series["per"], series["rendering"]) for series in run.report["series"]}
    assert loops == {(phase, on) for phase in ("step", "reset", "cycle") for on in (True, False)}
    assert all(series["trend"]["smallest_visible"] > 0 for series in run.report["series"])


@pytest.mark.thorough
def test_kept_renderers_leak_for_each_cycle_and_their_line_is_named(cli):
    run = cli(*LEAKY, *LOOPS, "--env-arg", "leak=renderer")
    assert run.code == 1
    assert {(found["code"], found["key"]) for found in errors(run)} == {("render-leak", "cycle")}
    assert leak_rate(run, "contexts", "cycle") == pytest.approx(1)
    (line,) = {site["line"] for found in errors(run) for site in found["sites"]}
    assert "the kept line" in LEAKS.read_text().splitlines()[line - 1]


@pytest.mark.thorough
def test_20_kb_a_step_is_found_and_is_not_the_renderer(cli):
    run = cli(*LEAKY, *LOOPS, "--env-arg", "leak=step")
    assert [(found["code"], found["key"]) for found in errors(run)] == [("not-the-renderer", "step")]
    assert leak_rate(run, "ram", "step") == pytest.approx(20_000, rel=0.05)


@pytest.mark.thorough
def test_a_descriptor_a_reset_is_not_blamed_on_the_steps_that_end_episodes(cli):
    run = cli(*LEAKY, *LOOPS, "--env-arg", "leak=descriptor")
    assert [(found["code"], found["key"]) for found in errors(run)] == [("not-the-renderer", "reset")]
    assert leak_rate(run, "descriptors", "reset") == pytest.approx(1)


@pytest.mark.parametrize(("off", "code"), [(["--off-arg", "pixels=False"], "render-leak"), ([], "leak")])
@pytest.mark.thorough
def test_kept_frames_are_blamed_on_rendering_only_if_it_can_be_turned_off(cli, off, code):
    run = cli(*LEAKY, "--only", "step,reset", "--env-arg", "leak=frame", "--env-arg", "pixels=True", *off)
    assert [(found["code"], found["key"]) for found in errors(run)] == [(code, "step")]
    assert ("--off-arg" in run.out) != bool(off)


@pytest.mark.thorough
def test_garbage_that_waits_for_the_collector_is_no_leak_and_needs_no_gl(cli):
    hidden = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nowhere.json", "MUJOCO_GL": "disable"}
    run = cli("memory", "--env", f"{LEAKS}:Garbage", "--only", "cycle", "--seconds", 0.5, **hidden)
    assert run.code == 0 and "held-until-gc" in run.codes(), run.out


@pytest.mark.thorough
def test_what_a_long_episode_holds_until_its_reset_is_no_leak(cli):
    run = cli("memory", "--env", f"{LEAKS}:Leaky", "--seconds", 0.3, "--only", "step", "--env-arg", "leak=episode")
    assert run.code == 0 and "held-until-reset" in run.codes(), run.out


@pytest.mark.thorough
def test_several_envs_take_turns(cli):
    run = cli("memory", "--env", "gym:Hopper-v5", "--env", f"{LEAKS}:Leaky", "--only", "cycle", "--seconds", 1)
    assert run.code == 0, run.out
    assert {series["of"] for series in run.report["series"]} == {f"gym:Hopper-v5 + {LEAKS}:Leaky"}


@pytest.mark.thorough
def test_the_stock_loops_pass_and_gpu_memory_is_never_zero(cli, tmp_path):
    run = cli("memory", "--only", "step,cycle", "--seconds", 1, "--plot", tmp_path / "plot.png")
    assert run.code == 0, run.out
    assert {series["of"] for series in run.report["series"]} == {"mujoco", "dm_control", "gymnasium"}
    assert all(series["quantity"] != "gpu" for series in run.report["series"]) and "not-measured" in run.codes()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.thorough
def test_capacity_advice_holds_when_it_is_written_into_the_model(cli, tmp_path):
    def measure(visual, *more):
        body = '<worldbody><light pos="0 0 3"/><geom size=".3"/></worldbody>'
        (tmp_path / "m.xml").write_text(f"<mujoco><visual>{visual}</visual>{body}</mujoco>")
        run = cli("memory", "--model", "m.xml", "--only", "capacity", *more)
        return run, run.report["capacity"][0]

    run, stock = measure("", "--ram", "8GB")
    (cost,) = stock["costs"]
    assert run.code == 0 and cost["fit_in_one_process"] == 1 + (8e9 - cost["first"]) // cost["further"]
    advice = stock["savings"][-1]
    run, advised = measure(advice["xml"], "--ram", "20MB")
    assert advised["costs"][0]["further"] == pytest.approx(advice["further"]["ram"], abs=0.05 * cost["further"])
    assert advised["costs"][0]["further"] < cost["further"] / 2
    assert run.code == 1 and [found["code"] for found in errors(run)] == ["too-big"]


@pytest.mark.thorough
def test_an_env_that_cannot_be_allocated_is_too_big_and_a_broken_one_is_bad_input(cli):
    run = cli("memory", "--env", f"{LEAKS}:Garbage", "--env-arg", f"size={2**50}", "--only", "capacity,step")
    assert run.code == 1 and run.codes() == ["too-big"]
    run = cli(*LEAKY, "--env-arg", "colour=3")
    assert run.code == 2 and "unexpected keyword argument 'colour'" in run.err and "Traceback" in run.err
