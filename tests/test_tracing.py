"""Between the render and the observation: `guard` and `--env` trace each image to the frame that was rendered."""

import json

import pytest
from conftest import ROOT, run_program, run_python, stack_python

ENV = f"{ROOT}/tests/programs/pixel_envs.py:Swing"
# By mode of the env: the one warning, and words in it.
WARNED = {
    "lags": ("lagging", "1 call ago"),
    "sky_only": ("flat", "only the background"),
    "drawn_before_step": ("lagging", "before this step's physics"),
    "drawn_before_a_replayed_state": ("lagging", "before this step's physics"),
    "resized_upside_down": ("flipped", "upside down"),
    "quarter_turn": ("flipped", "turned by a quarter"),
    "upside_down": ("flipped", "upside down"),
    "mirrored": ("flipped", "mirrored"),
    "bgr": ("channels-swapped", "red and blue"),
    "bgr_floats": ("channels-swapped", "red and blue"),
    "other_camera": ("wrong-camera", "'side'"),
    "one_buffer": ("reused-buffer", "all one array"),
    "one_buffer_stack": ("reused-buffer", "every frame of the stack"),
    "divided_twice": ("badly-scaled", "twice"),
    "multiplied": ("badly-scaled", "multiplied"),
    "reshaped": ("reshaped", "transpose"),
    "sides_exchanged": ("reshaped", "with the height first"),
    "normalised_twice": ("badly-scaled", "normalised twice"),
    "hanging_camera": ("flipped", "mounted upside down"),
    "half_turn": ("flipped", "turned by 180 degrees"),
    "fixed_wrist": ("camera-not-moving", "fixed to the world"),
    "markers": ("markers-shown", "grip_site"),
    "collision_shapes": ("markers-shown", "collision shapes"),
    "depth_twice": ("depth-converted-twice", "metres"),
}
# By mode: the step and the code of the first error, and words in it.
RAISED = {
    "lags_later": (21, "stale", "stands still"),
    "drawn_before_reset": (14, "previous-episode", "before the reset"),
    "stack_never_cleared": (14, "previous-episode", "not cleared"),
    "second_data": (14, "previous-episode", "second MjData"),
    "other_scene_later": (19, "convention-changed", "is now cropped, padded"),
    "far_behind_later": (19, "not-the-render", "no longer is"),
    "resized_other_scene_later": (19, "convention-changed", "is now cropped"),
    "late_once_then_white": (19, "white", "done afterwards"),
    "cast_to_zero": (0, "black", "cast to integers"),
    "cast_to_zero_and_one": (0, "black", "cast to integers"),
}
TRACED = ["sound", "channels_first", "normalised", "grey", "depth", "stack", "channel_stack"]
TRACED += ["drawn_in_ids", "one_buffer_dropped", "half_turn_of_a_hanging_camera", "wrist"]
OTHERS = ["shifted", "out_of_view", "flips_later", "bgr_later", "no_forward", "mirrored_at_random"]
OTHERS += ["previous_by_name", "looks_at_the_sky", "black_later", "slow_stack", "slow_brighter_of_two"]
OTHERS += ["jittered_now_and_then", "warped"]
OTHERS += ["grey_stack", "late_once_then_frozen"]
RESIZED = {"cropped": "cropped, to 56x56", "resized": "resized to 40x48", "padded": "padded, to 80x64"}
in_one_process = pytest.mark.xdist_group("tracing")


@pytest.fixture(scope="module")
def guarded():
    done = run_python(
        f"""
        import json, warnings
        import pixel_envs, render_check
        results = {{}}
        for mode in {[*WARNED, *RAISED, *TRACED, *RESIZED, *OTHERS]}:
            faults = []
            env = render_check.guard(pixel_envs.Swing(mode), on_fault=faults.append, evidence_dir=None)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                pixel_envs.play(env, keep=mode != "one_buffer_dropped")
            results[mode] = {{
                **env.render_guard.counters,
                "warnings": [str(each.message) for each in caught if each.category is render_check.RenderWarning],
                "faults": [[each.step, each.findings[0].code, str(each)] for each in faults],
                **{{name: env.render_guard.streams[env.unwrapped.key][name] for name in ("traced", "status")}},
            }}
            env.close()
        print(json.dumps(results))
        """
    )
    return json.loads(done.stdout)


@in_one_process
@pytest.mark.parametrize("mode", WARNED)
def test_a_mistake_on_the_way_is_warned_about_once_with_its_cause(guarded, mode):
    code, words = WARNED[mode]
    assert guarded[mode]["faults"] == []
    (warning,) = guarded[mode]["warnings"]
    assert f"[{code}]" in warning and words in warning and "protect" not in warning


@in_one_process
@pytest.mark.parametrize("mode", TRACED)
def test_ordinary_conversions_are_traced_and_quiet(guarded, mode):
    result = guarded[mode]
    assert result["warnings"] == result["faults"] == []
    assert result["frames"] == result["context_checks"] == result["state_checks"] == result["traced_frames"] == 30


@in_one_process
@pytest.mark.parametrize(("mode", "way"), RESIZED.items())
def test_a_crop_a_resize_and_padding_are_traced_once_their_way_has_been_tried(guarded, mode, way):
    result = guarded[mode]
    assert result["warnings"] == result["faults"] == []
    assert (result["traced"], result["status"]) == (way, "proved") and result["traced_frames"] >= 28


@in_one_process
@pytest.mark.parametrize("mode", RAISED)
def test_a_proven_fault_is_an_error_at_its_first_frame(guarded, mode):
    step, code, words = RAISED[mode]
    first = guarded[mode]["faults"][0]
    assert first[:2] == [step, code] and words in first[2] and "protect()" not in first[2]


@in_one_process
def test_one_late_frame_does_not_silence_a_later_freeze(guarded):
    result = guarded["late_once_then_frozen"]
    assert "[lagging]" in result["warnings"][0] and result["faults"][0][1] == "stale"
    assert result["last_verified_step"] == 18


def test_images_that_are_exchanged_between_the_envs_of_a_batch_are_an_error():
    run_python("""
        import gymnasium, numpy as np, pixel_envs, render_check
        class Exchanges(gymnasium.vector.VectorWrapper):
            order = [0, 1, 2]
            def step(self, actions):
                observation, *rest = self.env.step(actions)
                return {"front_image": observation["front_image"][self.order]}, *rest
        faults, inner = [], Exchanges(gymnasium.vector.SyncVectorEnv([pixel_envs.Swing] * 3))
        envs = render_check.guard(inner, on_fault=faults.append, evidence_dir=None)
        envs.reset(seed=0)
        for step in range(6):
            assert not faults
            inner.order = [0, 1, 2] if step < 5 else [0, 2, 1]
            envs.step(np.ones((3, 1)))
        assert [(each.code, each.index) for each in faults[0].findings] == [("wrong-env", 1), ("wrong-env", 2)]
        assert "env 2 has rendered" in str(faults[0])
    """)


@in_one_process
@pytest.mark.parametrize("mode", ["shifted", "jittered_now_and_then", "mirrored_at_random"])
def test_an_image_that_is_augmented_at_random_is_no_fault(guarded, mode):
    assert guarded[mode]["warnings"] == guarded[mode]["faults"] == []


@in_one_process
def test_an_image_that_cannot_be_traced_says_so(guarded):
    result = guarded["warped"]
    assert result["warnings"] == result["faults"] == []
    assert (result["traced"], result["traced_frames"], result["state_checks"]) == ("not traced", 0, 30)
    assert (result["status"], result["last_verified_step"]) == ("pixels only", -1)


@in_one_process
@pytest.mark.parametrize("mode", ["out_of_view", "previous_by_name", "looks_at_the_sky"])
def test_an_odd_picture_that_is_the_state_s_own_or_lags_by_its_key_is_no_fault(guarded, mode):
    assert guarded[mode]["warnings"] == guarded[mode]["faults"] == []


@in_one_process
@pytest.mark.parametrize("mode", ["flips_later", "bgr_later"])
def test_a_convention_that_changes_is_an_error_at_every_such_frame(guarded, mode):
    assert [each[:2] for each in guarded[mode]["faults"]] == [[step, "convention-changed"] for step in range(19, 29)]


@in_one_process
@pytest.mark.parametrize("mode", ["slow_stack", "slow_brighter_of_two"])
def test_a_frame_that_is_nearly_the_rendered_one_is_not_taken_for_a_reshaped_one(guarded, mode):
    assert guarded[mode]["warnings"] == guarded[mode]["faults"] == []


@in_one_process
def test_one_black_frame_in_a_steady_stream_is_refused(guarded):
    assert [each[:2] for each in guarded["black_later"]["faults"]] == [[22, "black"]]


@in_one_process
def test_the_guard_raises_at_each_reset_that_forgets_mj_forward(guarded):
    faults = guarded["no_forward"]["faults"]
    assert [each[:2] for each in faults] == [[0, "poses-not-updated"], [14, "poses-not-updated"]]
    assert "pixel_envs.py" in faults[0][2] and "mj_forward(model, data) after line" in faults[0][2]


def test_a_guard_changes_no_frame_saves_both_pictures_and_obeys_ignore():
    run_python(
        """
        import warnings
        import numpy as np, pytest
        from PIL import Image
        from pixel_envs import Swing, play
        from render_check import RenderFault, guard
        warnings.simplefilter("error")

        def history(env):
            frames = [each["front_image"].tobytes() for each in play(env)]
            env.close()
            return frames, env.unwrapped.data.qpos.tobytes(), env.unwrapped.data.qacc_warmstart.tobytes()

        for mode, options in {
            "sound": {"canary_every": 3},
            "no_forward": {"on_fault": "flag", "evidence_dir": None},
            "bgr": {"ignore": ["channels-swapped"]},
        }.items():
            assert history(guard(Swing(mode), **options)) == history(Swing(mode))
        env = guard(Swing("no_forward"))
        with pytest.raises(RenderFault) as raised:
            env.reset(seed=0)
        env.close()
        saved = {Image.open(path).convert("RGB").tobytes() for path in raised.value.evidence.glob("*.png")}
        assert {history(Swing(mode))[0][0] for mode in ("sound", "no_forward")} < saved
        with pytest.raises(ValueError, match="no-such-code"):
            guard(env.unwrapped, ignore=["no-such-code"])
        """
    )


def test_run_includes_what_a_guard_in_the_program_found(tmp_path):
    (tmp_path / "train.py").write_text(
        "import pixel_envs, render_check\n"
        "env = render_check.guard(pixel_envs.Swing('flips_later'), on_fault='flag')\n"
        "pixel_envs.play(env)\n"
        "env.close()\n"
    )
    run = run_program(tmp_path, "train.py", MUJOCO_GL="egl", PYTHONPATH=ROOT / "tests/programs")
    assert (run.code, run.codes()) == (1, ["convention-changed"])
    assert run.report["checks"] == {
        "contexts": 30,
        "state": 30,
        "pixels": 30,
        "tracing": 20,
        "guards": 1,
        "verified": 20,
    }


@pytest.mark.parametrize(
    ("mode", "exit_code", "codes"),
    [("sound", 0, []), ("no_forward", 1, ["poses-not-updated"]), ("bgr", 0, ["channels-swapped"])],
)
def test_the_control_of_an_env_checks_the_state_and_traces(cli, mode, exit_code, codes):
    arguments = "--env", ENV, "--env-arg", f"mode={mode}", "--backend", "egl", "--pattern", "single"
    run = cli(*arguments, PYTHONPATH=ROOT / "tests/programs")
    assert (run.code, run.codes("env", "single")) == (exit_code, codes), run.out + run.err
    assert all(run.result("env", "single")["checks"].values())


@pytest.mark.thorough
def test_robosuite_is_upside_down_by_convention_and_a_wrapper_may_undo_that():
    run_python(
        """
        import warnings
        import numpy as np, robosuite
        from render_check import RenderWarning, guard
        warnings.simplefilter("error", RenderWarning)
        plain = robosuite.make("Lift", robots="Panda", camera_heights=48, camera_widths=48, hard_reset=False)

        def traced(env):
            env = guard(env)
            env.reset()
            for _ in range(4):
                env.step(np.ones(plain.action_dim))
            return env.render_guard.streams["agentview_image"]["traced"]

        assert traced(plain) == "upside down"
        observe = plain._get_observations
        plain._get_observations = lambda **options: {"agentview_image": observe(**options)["agentview_image"][::-1]}
        assert traced(plain) == "as rendered"
        plain.close()
        """,
        stack_python("robosuite"),
    )


@in_one_process
def test_three_equal_grey_frames_are_traced_anew_once_they_show_a_stack(guarded):
    result = guarded["grey_stack"]
    assert result["warnings"] == result["faults"] == [] and result["traced_frames"] > 25


@pytest.mark.thorough
def test_the_zeros_of_a_declared_delay_are_no_loss_of_the_render():
    run_python("""
        import warnings, pixel_envs, render_check
        warnings.simplefilter("error", render_check.RenderWarning)
        pixel_envs.play(render_check.guard(pixel_envs.delayed()), steps=20)
    """)
