"""guard()'s behaviour on an env with no MuJoCo in it, whose frames the test controls."""

import pickle

import gymnasium
import numpy as np
import pytest
from conftest import read_report
from test_frame_checker import NOISE, PICTURE, moving

from render_check import InputError, RenderFault, RenderWarning, compare, guard

pytestmark = pytest.mark.filterwarnings("error::render_check.RenderWarning")


class Camera(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(1)
    observation_space = gymnasium.spaces.Box(0, 255, PICTURE.shape, np.uint8)

    def __init__(self, bad=0 * PICTURE, from_step=10, nest=lambda frame, _: frame):
        self.bad, self.from_step, self.nest, self.count = bad, from_step, nest, 0

    def reset(self, **_):
        return self.nest(PICTURE, 0), {}

    def step(self, action):
        self.count += 1
        return (
            self.nest(self.bad if self.count >= self.from_step else moving(self.count), self.count),
            0,
            False,
            False,
            {},
        )


def nested(frame, count):
    return {
        "state": np.full(4, count / 10),
        "cloud": np.zeros((512, 3)),
        "eyes": (PICTURE[count % 2 :][:100], {"wrist": frame}),
    }


def play(env, steps=12):
    env.reset()
    return [env.step(0 * env.action_space.sample()) for _ in range(steps)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_first_bad_frame_raises_with_its_place_and_evidence():
    env = guard(Camera(nest=nested))
    with pytest.raises(RenderFault, match="step 10, key 'eyes/1/wrist'; last verified step: none") as raised:
        play(env)
    fault = pickle.loads(pickle.dumps(raised.value))
    assert (fault.step, fault.key, fault.findings[0].code) == (10, "eyes/1/wrist", "black") and "fix:" in str(fault)
    assert fault.findings[0].step == 10 and fault.findings[0].time > 0
    assert {file.name for file in fault.evidence.iterdir()} == {
        "bad.png",
        "bad.npy",
        "last-good.png",
        "diff.png",
        "report.json",
    }
    assert "mujoco" in read_report(fault.evidence / "report.json")["environment"]["packages"]
    assert (
        env.render_guard.counters.items() >= {"steps": 10, "frames": 22, "faults": 1, "last_verified_step": -1}.items()
    )


@pytest.mark.parametrize(
    "hand_over",
    [np.copy, lambda buffer: buffer[:], lambda buffer: np.asarray(memoryview(buffer))],
    ids=["a copy", "a view", "through another library"],
)
def test_the_last_good_frame_is_kept_whether_or_not_the_env_reuses_its_buffer(hand_over):
    buffer = PICTURE.copy()

    def deliver(frame, _):
        buffer[:] = frame
        return hand_over(buffer)

    with pytest.raises(RenderFault) as raised:
        play(guard(Camera(nest=deliver), ignore=["reused-buffer"]))
    assert compare(raised.value.evidence / "last-good.png", moving(9), exact=True)


def test_kept_views_of_a_ring_buffer_or_of_one_unchanging_picture_are_no_reused_buffer():
    ring = np.zeros((20, *PICTURE.shape), np.uint8)

    def deliver(frame, count):
        ring[count] = frame
        return {"wrist": ring[count], "wall": PICTURE[:]}

    env = guard(Camera(from_step=99, nest=deliver))
    assert len(play(env)) == 12 and env.render_guard.counters["suspicions"] == 0


def test_warn_flag_and_a_function_let_training_go_on():
    with pytest.warns(RenderWarning, match="bad frame") as caught:
        play(guard(Camera(), on_fault="warn"))
    assert len(caught) == 1
    assert [result[4]["render_fault"] for result in play(guard(Camera(), on_fault="flag"))] == [False] * 9 + [True] * 3
    faults = []
    play(guard(Camera(bad=NOISE), on_fault=faults.append))
    assert [fault.step for fault in faults] == [10, 11, 12]


def test_a_suspicion_warns_once_and_does_not_raise():
    env = guard(Camera(bad=PICTURE, nest=nested))
    with pytest.warns(RenderWarning, match="state has moved") as caught:
        play(env, 40)
    assert len(caught) == 1 and env.render_guard.counters["suspicions"] > 20


def test_zeros_as_an_episodes_last_observation_only_warn():
    class EndsBlank(Camera):
        def step(self, action):
            return super().step(action)[0], 0, self.count == self.from_step, False, {}

    env = guard(EndsBlank())
    with pytest.warns(RenderWarning, match="all black"):
        play(env, 10)
    with pytest.raises(RenderFault, match="step 11"):
        env.step(0)


def test_evidence_keeps_to_its_cap_and_an_unwritable_folder_changes_nothing(tmp_path):
    for _ in range(6):
        play(guard(Camera(), on_fault="flag", evidence_dir="saved", max_evidence_mb=0.2))
    assert 0 < sum(file.stat().st_size for file in (tmp_path / "saved").glob("*/*")) <= 200_000
    with pytest.raises(RenderFault) as raised:
        play(guard(Camera(), evidence_dir="/proc/nowhere"))
    assert raised.value.evidence is None


def test_it_says_when_there_is_no_image_or_a_named_key_is_wrong():
    with pytest.warns(RenderWarning, match="found no image"):
        guard(gymnasium.make("CartPole-v1")).reset()
    with pytest.raises(InputError, match="eyes/1/wrist"):
        guard(Camera(nest=nested), keys=["wirst"]).reset()
    assert len(play(guard(Camera(nest=nested), keys=["eyes/0"], layout="HWC"))) == 12


@pytest.mark.parametrize(
    "options", [{"on_fault": "explode"}, {"layout": "RGB"}, {"max_blank": 50}, {"canary_every": 0}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InputError):
        guard(Camera(), **options)


def test_what_is_no_env_is_refused():
    with pytest.raises(TypeError, match="FrameChecker"):
        guard(object())


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode)[:2])
def test_a_vector_env_names_and_flags_the_env(mode):
    def make():
        return gymnasium.vector.SyncVectorEnv([lambda: Camera(from_step=99), Camera], copy=False, autoreset_mode=mode)

    with pytest.raises(RenderFault, match="step 10, env 1"):
        play(guard(make(), ignore="reused-buffer"))
    assert play(guard(make(), on_fault="flag", ignore="reused-buffer"))[-1][4]["render_fault"].tolist() == [False, True]
