"""`render-check soak --env`, on an env whose faults repeat under its seed, so that drawing twice cannot show them."""

import pytest
from conftest import ROOT

pytestmark = pytest.mark.thorough


def soak(cli, factory="Swing", frames=300, **arguments):
    words = [word for name, value in arguments.items() for word in ("--env-arg", f"{name}={value}")]
    run = cli("soak", "--env", f"{ROOT}/tests/programs/swinging_env.py:{factory}", "--frames", frames, *words)
    (result,) = run.report["results"]
    run.checks, run.found = result["checks"], [(each["severity"], each["code"]) for each in result["findings"]]
    return run


@pytest.mark.parametrize(
    ("arguments", "least_rate"),
    [
        ({"fault": "black", "step": 1}, 0.7),
        ({"fault": "black", "step": 5}, 0.1),
        # Its own black at an earlier step is neither an excuse nor a fault.
        ({"fault": "black", "step": 5, "away": "[2, 3]"}, 0.1),
        ({"factory": "vector", "fault": "black", "step": 5}, 0.1),
        # From within the second play of an episode, so that the third agrees with the wrong one.
        ({"fault": "black", "step": 1, "first": 60}, 0.6),
        ({"fault": "frozen", "step": 1, "first": 60}, 0),
    ],
)
def test_a_fault_that_spares_the_reset_is_found_at_its_frame(cli, tmp_path, arguments, least_rate):
    run = soak(cli, **arguments)
    assert (run.code, run.checks["first_fault_frame"]) == (1, int((tmp_path / "first-fault.txt").read_text()))
    assert run.checks["fault_rate"] > least_rate


def test_a_wrong_first_frame_is_one_fault(cli):
    run = soak(cli, fault="black", last=1)
    assert (run.code, run.checks["first_fault_frame"], run.checks["faulty"]) == (1, 1, 1)


def test_a_camera_that_is_black_from_the_start_is_a_fault(cli):
    assert soak(cli, fault="dead camera").found == [("error", "black")]


def test_a_soak_that_proves_under_half_of_its_frames_is_no_pass(cli):
    run = soak(cli, fault="unseeded", first=90)
    assert run.code == 3 and "frames could not be proved" in run.report["headline"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"fault": "looks away", "step": 5},
        {"factory": "delayed", "away": "[7, 8]"},
        {"factory": "Game"},
    ],
)
def test_black_that_may_be_meant_is_a_warning(cli, arguments):
    run = soak(cli, **arguments)
    assert (run.code, run.found) == (0, [("warning", "black")]) and run.report["headline"].endswith("1 warning")


def test_a_still_view_does_not_excuse_another_camera_that_has_frozen(cli):
    run = soak(cli, fault="frozen", step=3, beside="aside")
    assert [each["key"] for each in run.report["results"][0]["findings"] if each["code"] == "stale"] == ["front"]


@pytest.mark.parametrize(
    ("factory", "arguments"), [("stacked", {}), ("delayed", {}), ("Swing", {"fault": "still camera"})]
)
def test_padding_delay_a_blank_goal_and_a_still_view_are_no_faults(cli, factory, arguments):
    run = soak(cli, factory, **arguments)
    assert (run.code, run.found, run.checks["unproved"]) == (0, [], 0)


def test_the_shortest_soak_still_judges_an_episode(cli):
    assert soak(cli, frames=1, fault="black").code == 1


def test_an_env_that_is_made_with_unseeded_randomness_is_not_blamed_when_it_is_made_again(cli):
    run = soak(cli, "pendulum_pixels")
    assert (run.code, run.found) == (0, []) and run.checks["renderers"] > 1
