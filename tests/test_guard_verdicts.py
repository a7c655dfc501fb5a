"""What guard() takes for a picture, how it follows episodes, and what it does when its own checks fail."""

import gymnasium
import numpy as np
import pytest
from test_frame_checker import NOISE, PICTURE, moving
from test_guard import Camera, in_own_folder, play  # noqa: F401 - a fixture

from render_check import InputError, RenderFault, RenderWarning, guard

pytestmark = pytest.mark.filterwarnings("error::render_check.RenderWarning")
MODES = list(gymnasium.vector.AutoresetMode)


class Episodes(Camera):
    """`show(episode, step)` gives a frame to put in place of the right one, or None."""

    def __init__(self, length=8, show=lambda episode, step: None):
        self.length, self.show, self.episode = length, show, -1

    def observe(self):
        frame = self.show(self.episode, self.count)
        return moving(self.count) if frame is None else frame

    def reset(self, **_):
        self.episode, self.count = self.episode + 1, 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), 0, self.count == self.length, False, {}


def flags_of(envs, steps):
    """For each env, the steps whose frame was flagged. Under the mode that leaves resets to the caller, it resets."""
    envs.reset()
    flags = []
    for _ in range(steps):
        *_, ended, _, info = envs.step(np.zeros(envs.num_envs, int))
        flags.append(info["render_fault"])
        if ended.any() and envs.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.DISABLED:
            flags[-1] = flags[-1] | envs.reset(options={"reset_mask": ended})[1]["render_fault"]
    return [list(np.flatnonzero(each) + 1) for each in np.transpose(flags)]


def vector(mode, *envs):
    makers = [lambda env=env: env for env in envs]
    return guard(gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode), on_fault="flag", evidence_dir=None)


@pytest.mark.parametrize("mode", MODES)
def test_an_episodes_black_first_frame_is_a_fault_in_every_autoreset_mode(mode):
    faulty = Episodes(show=lambda episode, step: 0 * PICTURE if episode and not step else None)
    healthy, flagged = flags_of(vector(mode, Episodes(99), faulty), 20)
    assert healthy == [] and len(flagged) == 2


@pytest.mark.parametrize("mode", MODES)
def test_one_envs_reset_does_not_excuse_noise_in_another(mode):
    noisy = Episodes(99, show=lambda _, step: NOISE if step >= 8 else None)
    assert flags_of(vector(mode, Episodes(), noisy), 20) == [[], list(range(8, 21))]


@pytest.mark.parametrize("mode", MODES)
def test_noise_that_comes_with_an_envs_own_reset_only_warns(mode):
    textured = Episodes(show=lambda episode, step: np.roll(NOISE, step) if episode else None)
    with pytest.warns(RenderWarning, match="env 1"):
        assert flags_of(vector(mode, Episodes(99), textured), 20) == [[], []]


def test_noise_as_an_episodes_last_observation_is_a_fault():
    with pytest.raises(RenderFault, match="step 8"):
        play(guard(Episodes(show=lambda _, step: NOISE if step == 8 else None)), 8)


@pytest.mark.parametrize("delay", [1, 3])
def test_a_delayed_observation_is_silent_until_it_is_black_for_longer(delay):
    inner = Episodes(20, show=lambda episode, step: 0 * PICTURE if episode == 3 and not step else None)
    env = guard(gymnasium.wrappers.DelayObservation(inner, delay))
    for _ in range(3):
        play(env)
    with pytest.raises(RenderFault, match=f"step {36 + delay}"):
        play(env)


def test_a_home_made_delay_only_warns():
    env = guard(Episodes(20, show=lambda _, step: 0 * PICTURE if step < 2 else None))
    with pytest.warns(RenderWarning, match="all black"):
        for _ in range(3):
            play(env)
    assert env.render_guard.counters["faults"] == 0


def other_arrays(_frame, count):
    random = np.random.default_rng(count)
    points = random.normal(size=(40, 40, 3)).astype(np.float32)
    points[:3] = np.nan
    return {
        "rgb": moving(count),
        "front_camera": {"xyz": points},
        "pointCloud": points,
        "elevation_map": random.uniform(1, 1.1, (40, 40)) * (count < 9),
        "desired_goal_pixels": PICTURE * np.uint8(count < 9),
        "state": np.full(3, float(count)),
    }


def test_arrays_that_nobody_rendered_are_left_alone_and_listed():
    env = guard(Camera(nest=other_arrays))
    play(env, 30)
    streams = env.render_guard.streams
    assert {key: each["role"] for key, each in streams.items() if each["checked"]} == {
        "rgb": "camera",
        "desired_goal_pixels": "goal",
    }
    assert streams["rgb"].items() >= {"layout": "HWC", "kind": "colour", "frames": 31, "stack": None}.items()
    assert "keys=" in streams["pointCloud"]["reason"] and "state" not in streams


def test_an_array_of_unknown_purpose_only_warns_unless_the_user_names_it():
    def nest(_frame, count):
        return {"z": other_arrays(None, count)["elevation_map"]}

    with pytest.warns(RenderWarning, match="values are 0"):
        play(guard(Camera(nest=nest)))
    for options in ({"keys": ["z"]}, {"kind": {"z": "depth"}}):
        with pytest.raises(RenderFault, match="step 9"):
            play(guard(Camera(nest=nest), **options))


@pytest.mark.parametrize("key", ["masked_rgb", "segway_view", "depth_camera/color", "mask_overlay", "a"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(1 / 255)])
def test_a_colour_picture_is_one_whatever_its_key(key, scale):
    with pytest.raises(RenderFault, match=r"\[black\]"):
        play(guard(Camera(nest=lambda frame, _: {key: frame * scale})))


def test_kind_is_obeyed_and_checked():
    def ids(frame, _):
        return {"parts": frame[..., 0] // 64 * 60}

    env = guard(Camera(nest=ids), kind="segmentation")
    with pytest.warns(RenderWarning, match="flat"):
        play(env)
    assert env.render_guard.streams["parts"]["kind"] == "segmentation"
    with pytest.raises(InputError, match="choose from"):
        guard(Camera(), kind="normals")
    with pytest.raises(InputError, match="has no prats"):
        guard(Camera(nest=ids), kind={"prats": "depth"}).reset()


def test_a_bare_array_answers_to_the_name_that_messages_give_it():
    with pytest.raises(RenderFault, match="key 'observation'"):
        play(guard(Camera(), keys=["observation"]))
    with pytest.raises(InputError, match="laid out as HW"):
        guard(Camera(), layout={"observation": "HW"}).reset()


def test_the_evidence_of_joined_cameras_shows_the_bad_one():
    env = guard(Camera(nest=lambda frame, count: np.dstack([frame, moving(-count)[::-1]])))
    with pytest.raises(RenderFault, match="channels 0-2: the frame is all black") as raised:
        play(env)
    assert np.array_equal(np.load(raised.value.evidence / "bad.npy"), 0 * PICTURE)
    assert [part["channels"] for part in env.render_guard.streams["observation"]["parts"]] == [[0, 3], [3, 6]]


class Unreadable:
    shape, dtype = (64, 64, 3), "uint8"

    def __array__(self, *_, **__):
        raise RuntimeError("the buffer is gone")


def test_a_check_that_fails_is_told_once_counts_as_not_done_and_spares_the_others():
    env = guard(Camera(from_step=20, nest=lambda frame, _: {"odd_rgb": Unreadable(), "rgb": frame}))
    with pytest.warns(RenderWarning, match="check-failed.*'odd_rgb'") as caught:
        assert len(play(env)) == 12
    assert len(caught) == 1 and "the buffer is gone" in str(caught[0].message)
    assert env.render_guard.counters.items() >= {"frames": 13, "failed_checks": 13, "last_verified_step": -1}.items()
    assert not env.render_guard.streams["odd_rgb"]["checked"]
    with pytest.raises(RenderFault, match="key 'rgb'"):
        play(env)


def test_an_observation_that_cannot_be_walked_is_returned_all_the_same():
    class Sealed:
        def items(self):
            raise OSError("closed")

    env = guard(Camera(nest=lambda *_: Sealed()))
    with pytest.warns(RenderWarning, match="check-failed"):
        assert isinstance(play(env)[-1][0], Sealed)
    assert env.render_guard.counters["frames"] == 0


def test_a_batch_that_is_a_plain_env_has_a_flag_for_each_env():
    class Batch(Episodes):
        num_envs = 4

        def observe(self):
            return np.stack([moving(self.count + env) * (env != 2 or self.count < 9) for env in range(4)])

    env = guard(Batch(99), on_fault="flag", evidence_dir=None)
    assert play(env)[-1][4]["render_fault"].tolist() == [False, False, True, False]
