"""Proving the frame that a policy gets: through pipelines, in every env of a batch, in workers, and under `run`."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, clean_environment, require, run_program, run_python

from render_check import FrameChecker
from render_check.frames.fit import fit_whole
from render_check.frames.turns import TURNS

GRID = ROOT / "scripts/accuracy"


def with_grid(code):
    return run_python(f"import sys; sys.path.insert(0, {str(GRID)!r})\nif __name__ == '__main__':{code}")


@pytest.mark.parametrize(
    ("layout", "pipelines"),
    [
        ("one env", "^padded"),
        pytest.param("batch", "^random shift", marks=pytest.mark.thorough),
        pytest.param("workers", "^grey stack", marks=pytest.mark.thorough),
        pytest.param("one env", "^JPEG|^jitter|^cut-out", marks=pytest.mark.thorough),
    ],
)
def test_each_fault_is_raised_and_the_sound_cell_is_quiet(layout, pipelines):
    command = [sys.executable, GRID / "grid.py", "--stacks", "small", "--layouts", layout, "--pipelines", pipelines]
    done = subprocess.run(command, env=clean_environment(MUJOCO_GL="egl"), capture_output=True, text=True)
    assert done.returncode == 0 and "'faults raised'" in done.stdout, done.stdout + done.stderr


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options",
    [
        "--stacks dm_control:walker/walk --layouts batch --pipelines random.shift|cut-out",
        "--stacks dm_control:point_mass/easy --layouts one --sound-steps 20",
    ],
)
def test_a_chance_fit_hides_no_fault_and_makes_no_convention(options):
    command = [sys.executable, GRID / "grid.py", *options.split()]
    done = subprocess.run(command, env=clean_environment(MUJOCO_GL="egl"), capture_output=True, text=True)
    assert done.returncode == 0 and "'sound silent'" in done.stdout, done.stdout + done.stderr


@pytest.mark.thorough
def test_a_small_figure_in_a_grey_scene_is_enough_and_a_cut_out_over_it_is_no_fault():
    with_grid("""
    import grid, render_check
    render_check.protect()  # or collecting a closed env takes the context from the next one
    for stack, pipeline, fault, expected in [
        ("HalfCheetah", "JPEG", "BGR", "raised convention-changed at 14"),
        ("HalfCheetah", "cut-out", "frozen", "raised stale"),
        *[("InvertedDoublePendulum", each, "", "silent") for each in ("JPEG", "centre crop", "added noise")],
        ("InvertedPendulum", "some jitter", "", "silent"),
        ("InvertedPendulum", "OpenCV", "frozen", "raised stale"),
        ("InvertedPendulum", "added noise", "noise", "raised noise"),
        *[("Pusher", "cut-out", "", "silent")] * 4,
    ]:
        with grid.opened(f"gym:{stack}-v5", "one env", pipeline, scenes := []) as env:
            assert (said := grid.play(env, fault, 14, 24)[0]).startswith(expected), (pipeline, said)
        scenes[0].close()
    """)


@pytest.mark.thorough
def test_hard_scenes_beneath_augmentation_are_told_rightly():
    with_grid("""
    import gc, grid, numpy as np
    for stack, pipeline, seed, fault, steps, expected in [
        # Grain over a faint scene, and a scene that stands still within its crop.
        ("dm_control:point_mass/easy", "added noise", 0, "", 24, "silent"),
        ("dm_control:lqr/lqr_2_1", "centre crop", 0, "", 40, "silent"),
        # A symmetric scene, an empty first view and a horizon all fit in wrong ways.
        ("dm_control:acrobot/swingup", "everything", 32, "", 16, "silent"),
        ("dm_control:humanoid/run/2", "cut-out", 11, "", 12, "silent"),
        ("dm_control:swimmer/swimmer15/2", "centre crop", 20, "", 16, "silent"),
        ("dm_control:swimmer/swimmer15/2", "added noise", 20, "", 16, "silent"),
        ("dm_control:swimmer/swimmer6/2", "random crop", 21, "", 4, "silent"),
        # A cut-out on black is no band, and a first jitter is no old frame.
        ("gym:Pusher-v5", "everything", 2, "", 90, "silent"),
        ("gym:Ant-v5", "some jitter", 1, "", 6, "silent"),
        # A grey stack in which little moves, a scene that empties, a faint jitter, and a chance blend.
        ("dm_control:point_mass/easy", "grey stack", 2, "", 8, "silent"),
        ("gym:InvertedPendulum-v5", "random flips", 2, "", 34, "silent"),
        ("gym:InvertedPendulum-v5", "random shift", 0, "", 12, "silent"),
        ("gym:Reacher-v5", "some jitter", 0, "", 112, "silent"),
        ("dm_control:reacher/easy/1", "padded", 1, "", 135, "silent"),
        # A first jitter that leaves a little over, and a camera on a robot that opens on the sky.
        ("dm_control:reacher/hard", "some jitter", 34, "", 10, "silent"),
        ("dm_control:quadruped/walk/3", "jitter", 20, "", 4, "silent"),
        ("dm_control:quadruped/walk/3", "random crop", 22, "", 8, "silent"),
        ("gym:InvertedPendulum-v5", "padded", 0, "white", 20, "raised"),
        ("gym:Hopper-v5", "stack", 0, "lag", 20, "raised"),
        ("gym:Hopper-v5", "random crop", 0, "half old", 40, "raised partly-written"),
        ("small", "everything", 24, "frozen", 24, "raised stale"),
    ]:
        with grid.opened(stack, "one env", pipeline, scenes := []) as env:
            env._random = np.random.default_rng(seed)
            said = grid.play(env, fault, 14, steps, seed=1000 * seed)[0]
            assert said.startswith(expected), (stack, pipeline, said)
        scenes[0].close()
        del scenes, env
        gc.collect()
    """)


@pytest.mark.thorough
def test_a_white_frame_with_a_cut_out_is_not_taken_for_a_white_table():
    with_grid("""
    import grid, numpy as np
    with grid.opened("small", "one env", "everything", scenes := []) as env:
        table = scenes[0].model.geom(1)
        table.size, table.pos, table.rgba, scenes[0].model.vis.headlight.ambient = (2, 1.2, 0.05), 0, 1, 1
        for seed in (3, 5):
            env._random = np.random.default_rng(seed)
            said, counters = grid.play(env, "white", 14, 28, seed)
            assert said.startswith("raised") and 0 < counters["traced_frames"] <= 14, (seed, said, counters)
    """)


def test_a_camera_that_opens_on_a_bare_view_is_proved_once_it_sees_more():
    with_grid("""
    import grid
    with grid.opened("small", "one env", "JPEG", scenes := []) as env:
        model, look, frames = scenes[0].model, scenes[0]._look, iter(range(99))
        def floorless_at_first(observation):
            model.geom_group[0] = 0 if next(frames) > 4 else 5
            return look(observation)
        scenes[0]._look = floorless_at_first
        import render_check.observations.trace as trace
        trace._SEARCH_SHARE = 1e3  # so that the machine's speed decides nothing
        assert grid.play(env, "frozen", 20, 28)[0].startswith("raised stale")
    """)


@pytest.mark.thorough
def test_what_augmentation_does_by_chance_is_no_error_and_what_lasts_beneath_it_is():
    with_grid("""
    import grid, numpy as np, pipelines, render_check
    import render_check.observations.trace as trace
    trace._SEARCH_SHARE = 1e3  # so that the machine's speed decides nothing
    render_check.protect()

    def said(change, steps, fault="", floor_from=0, is_white=False):
        frames, looks = iter(range(-1, 99)), iter(range(99))
        pipelines.AUGMENTATIONS["own"] = lambda frame, random: change(frame, random, next(frames))
        with grid.opened("small", "one env", "own", scenes := []) as env:
            model, look = scenes[0].model, scenes[0]._look
            if is_white:
                model.geom_matid[0], model.geom_rgba[0], model.vis.headlight.ambient = -1, 1, 1
                model.geom_size[0, :2], model.geom_group[1], model.geom_size[2, 1] = 0, 5, 0.1
            def with_late_floor(observation):
                model.geom_group[0] = 0 if next(looks) >= floor_from else 5
                return look(observation)
            scenes[0]._look = with_late_floor
            return grid.play(env, fault, 14, steps)[0]

    def mirrored_at(*numbers):
        return lambda frame, _, number: frame[:, ::-1] if number in numbers else frame

    def cut_out(frame, random, _):
        return pipelines._cut_out(frame, random)

    def once_across(frame, random, number):
        return frame * np.uint8(np.arange(64) < 52)[:, None, None] if number == 20 else cut_out(frame, random, number)

    def rough_at_first(frame, random, number):
        return pipelines._noisy(frame, random) if number < 5 else np.uint8(frame * random.uniform(0.5, 0.7))

    def repainted(frame, _, number):
        other = np.uint8(frame * 0.7)
        other[30:44] = other[30:44, ::-1]
        return other if number >= 14 else frame

    past = []
    def late_by_four(frame, random, number):
        past.append(frame)
        return cut_out(past[-5 if number >= 14 else -1], random, number)

    told = {
        "a coin that keeps to one side": said(mirrored_at(15, 17, 18), 24),
        "flips from before the way was learned anew": said(mirrored_at(1, 2, 45), 50, floor_from=5),
        "one wide cut-out": said(once_across, 26),
        "jitter that a rough first fit hid": said(rough_at_first, 28),
        "a lasting mirror": said(mirrored_at(*range(14, 99)), 24),
        "other colours and a lost thing at once": said(repainted, 20),
        "a long lag beneath a cut-out": said(late_by_four, 19),
        "white beneath a cut-out, in a bare scene": said(cut_out, 29, "white", is_white=True),
    }
    assert [each.split()[0] for each in told.values()] == ["silent"] * 4 + ["raised"] * 4, told
    """)


@pytest.mark.parametrize("is_resized_twice", [False, True])
def test_a_random_crop_with_a_resize_is_not_examined_whole_at_every_step(is_resized_twice):
    with_grid(f"""
    import grid, pipelines
    from render_check.observations import following, traced_stream
    if {is_resized_twice}:  # by no whole pixel of the render or of the picture, so that no quick test can follow it
        larger = lambda frame: pipelines._pillow(frame, 150, 150)
        pipelines.PIPELINES["random crop"] = lambda frame, random: pipelines._pillow(
            pipelines._crop(larger(frame), 140, random), 48, 48
        )
    traced_stream._ALONE, examined, match = (0.001, 20), [], following.match_of
    following.match_of = lambda *given, **named: examined.append(1) or match(*given, **named)
    with grid.opened("small", "one env", "random crop", []) as env:
        said, counters = grid.play(env, "", 0, 200)
    assert said == "silent" and len(examined) < 130, (said, len(examined))
    assert {is_resized_twice} or counters["traced_frames"] > 190, counters
    """)


def test_noise_over_part_of_the_picture_from_the_start_is_no_habit_unless_it_moves_about():
    with_grid("""
    import grid, numpy as np, pipelines, render_check
    render_check.protect()

    def said(pipeline, place=None):
        def noisy(frame, random):
            frame = frame.copy()
            frame[place] = random.integers(0, 256, frame[place].shape)
            return pipelines.PIPELINES[pipeline](frame, random)
        pipelines.AUGMENTATIONS["own"] = noisy
        with grid.opened("small", "one env", "own" if place else pipeline, []) as env:
            return grid.play(env, "", 0, 16)[0]

    assert said("as rendered", np.s_[42:]) == "raised noise at 0"
    assert said("padded", np.s_[30:50, 20:40]).startswith("raised noise")
    assert said("erasing with noise") == "silent"
    """)


@pytest.mark.thorough
def test_augmentation_that_no_way_repeats_is_not_taken_for_another_frame():
    with_grid("""
    import grid, render_check
    render_check.protect()
    for stack, pipeline, seed, steps in [
        ("dm_control:acrobot/swingup", "rotation", 3, 60),
        ("dm_control:walker/walk", "rotation", 0, 12),
        ("dm_control:manipulator/bring_ball", "rotation", 50, 140),
        ("dm_control:cartpole/swingup", "varying JPEG", 1, 30),
        ("gym:Humanoid-v5", "resized crop", 4, 24),
        ("gym:Reacher-v5", "blur", 1, 12),
        ("gym:Reacher-v5", "erasing with noise", 3, 20),
        ("gym:InvertedDoublePendulum-v5", "erasing with noise", 7, 4),
    ]:
        grid._EPISODE = 6 if "manipulator" in stack else 30  # an episode's first frame is judged by itself
        with grid.opened(stack, "one env", pipeline, scenes := [], seed) as env:
            assert (said := grid.play(env, "", 0, steps, 1000 * seed)[0]) == "silent", (stack, pipeline, said)
        scenes[0].close()
    """)


@pytest.mark.thorough
def test_a_crop_of_a_chequered_floor_is_found_with_its_filter():
    with_grid("""
    import numpy as np, pipelines
    from render_check.frames.fit import fit_rectangle
    frame, random = pipelines.Scene("gym:Humanoid-v5").reset(seed=0)[0], np.random.default_rng(0)
    for name in ["centre crop", *["random crop"] * 4]:
        assert fit_rectangle([frame], pipelines.PIPELINES[name](frame, random))[1].left_over < 0.6, name
    """)


def test_a_thin_figure_on_a_bare_ground_shows_how_the_picture_is_turned():
    source = np.full((64, 64, 3), 40, np.uint8)
    source[10:16, 31] = 250, 120, 30
    for turn in TURNS:
        assert fit_whole(source, turn.of(source)).turn == turn


def test_augmentation_is_no_change_when_the_way_is_found_late():
    with_grid("""
    import grid
    from render_check.observations import following
    frames, match = iter(range(99)), following.match_of
    following.match_of = lambda *given, **named: match(*given, **named) if next(frames) > 40 else None
    with grid.opened("small", "one env", "cut-out", []) as env:
        said, counters = grid.play(env, "", 0, 60)
        assert said == "silent" and counters["traced_frames"] > 10, said
    """)


def test_a_worker_s_fault_is_raised_in_the_parent_with_its_env_and_its_wrapper():
    done = with_grid("""
    import grid, pytest, render_check
    with grid.opened("small", "workers", "centre crop", []) as envs:
        envs.unwrapped.set_attr("planted", [("", 0), ("noise", 15)])
        envs.unwrapped.call("plant_as_set")
        envs = render_check.guard(envs)
        envs.reset(seed=0)
        with pytest.raises(render_check.RenderFault) as raised:
            for _ in range(20):
                assert not envs.step(envs.action_space.sample())[-1]
        fault = raised.value
        assert (fault.env_index, fault.step, fault.last_verified_step) == (1, 15, 14)
        assert fault.findings[0].sites[0].function == "Faulty.observation"
        envs.unwrapped.call("plant", "", 0)
        envs.step(envs.action_space.sample())
    """)
    assert "'observation' is proved: front, cropped, resized to 84x84" in done.stderr


@pytest.mark.thorough
def test_a_guard_inside_one_of_stable_baselines_workers_does_not_end_it():
    require("stable_baselines3")
    run_python("""
        import pixel_envs, pytest, numpy as np, render_check
        from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecTransposeImage
        if __name__ == "__main__":
            for inner in (lambda env: env, render_check.guard):
                modes = "sound", "no_forward"
                makers = [lambda mode=mode: inner(pixel_envs.Swing(mode)) for mode in modes]
                envs = render_check.guard(VecTransposeImage(VecFrameStack(SubprocVecEnv(makers, "spawn"), 3)))
                with pytest.raises(render_check.RenderFault, match="poses-not-updated") as raised:
                    envs.reset()
                assert raised.value.env_index == 1
                for _ in range(6):
                    envs.step(np.ones((2, 1)))
                assert envs.render_guard.counters["last_verified_step"] == 6
                envs.close()
    """)


def test_a_lag_is_an_error_in_one_env_alone_and_a_warning_in_all():
    with_grid("""
    import grid
    with grid.opened("small", "batch", "padded", []) as envs:
        assert grid.play(envs, "lag", 0, 12)[0].startswith("raised lagging")
    with grid.opened("small", "one env", "padded", []) as env:
        assert "[lagging]" in grid.play(env, "lag", 0, 12)[0]
    """)


@pytest.mark.parametrize(
    ("program", "code", "codes", "words"),
    [
        ("Swing('resized')", 0, [], "'front_image' is proved: front, resized to 40x48"),
        ("Swing('flips_later')", 1, ["convention-changed"], "Swing.step"),
        ("render_check.guard(Swing('warped'))", 3, [], "verified no step"),
    ],
)
def test_run_proves_a_program_s_envs_and_never_raises_into_it(tmp_path, program, code, codes, words):
    (tmp_path / "train.py").write_text(
        "import pickle, render_check\nfrom pixel_envs import Swing, play\n"
        f"env = {program}\nplay(env)\nassert 'step' not in vars(env)\nenv.close()\n"
    )
    run = run_program(tmp_path, "train.py", MUJOCO_GL="egl", PYTHONPATH=ROOT / "tests/programs")
    assert (run.code, run.codes(), run.report["returncode"]) == (code, codes, 0)
    assert words in " ".join(run.err.split())


def test_settings_for_the_free_camera_are_told_where_another_draws():
    run_python("""
        import warnings, gymnasium, render_check
        far = {"distance": 9.0}
        for settings, camera, is_told in ((far, 0, True), (far, -1, False), (None, None, False)):
            given = {"default_camera_config": settings} if settings else {}
            plain = gymnasium.make("Hopper-v5", render_mode="rgb_array", width=32, height=32, camera_id=camera, **given)
            plain.unwrapped.model.vis.quality.shadowsize = 64
            with warnings.catch_warnings(record=True) as told:
                env = render_check.guard(plain)
                env.reset()
                env.render()
                env.close()
            assert any("camera_id=-1" in str(each.message) for each in told) == is_told
            del plain, env
            __import__("gc").collect()
    """)


def test_an_env_whose_frames_leave_through_physics_render_is_not_said_to_have_none():
    run_python("""
        import warnings, numpy as np, render_check
        from dm_control import suite
        warnings.simplefilter("error", render_check.RenderWarning)
        env = render_check.guard(suite.load("cartpole", "swingup"))
        env.physics.model.vis.quality.shadowsize = 64
        env.reset()
        for _ in range(14):
            env.step(np.ones(1))
            env.physics.render(48, 48, 0)
        assert env.render_guard.counters["last_verified_step"] == 14
    """)


def test_colours_can_be_bent_at_the_huge_levels_of_a_fit_with_nearly_no_gain():
    from render_check.frames.colours import bent

    levels = np.kron(np.float32([[0, 2**20], [2**20, 0]]), np.ones((8, 8), np.float32))[..., None].repeat(3, 2)
    assert np.abs(bent(levels, levels + 4) - levels - 4).max() < 1


def test_width_and_height_that_were_exchanged_are_told_without_a_renderer(recorded):
    frame = recorded["front"][0][0][:48]
    (found,) = FrameChecker().check(frame.reshape(frame.shape[1], 48, 3))
    assert found.code == "reshaped" and "width and height" in found.message
    assert not FrameChecker().check(frame) and not FrameChecker().check(frame.swapaxes(0, 1))


@pytest.mark.parametrize("side", [40, 224])
def test_noise_is_still_noise_once_it_is_resized(side):
    from PIL import Image

    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    assert {each.code for each in FrameChecker().check(np.asarray(noise.resize((side, side))))} == {"noise"}


def test_one_bad_env_of_a_large_batch_is_found_at_its_frame(recorded):
    frames, checker = recorded["front"][0], FrameChecker(layout="NHWC")
    batches = [frames[(np.arange(200) + step) % len(frames)] for step in range(30)]
    assert not [each for batch in batches[:-1] for each in checker.check(batch, new_episode=np.arange(200) % 2 == 0)]
    batches[-1][123] = 0
    assert [(each.code, each.index) for each in checker.check(batches[-1])] == [("black", 123)]
