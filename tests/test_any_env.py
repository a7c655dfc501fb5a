"""`guard` on envs of no known class, and on the old gym."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from test_frame_checker import NOISE, PICTURE, moving
from test_guard_libraries import check

from render_check import RenderFault, RenderWarning, guard


def test_every_form_of_reset_and_step_is_checked_and_handed_on_as_it_is():
    check("""
        from ducks import FORMS, Duck
        for form in FORMS:
            plain = Duck(form)
            env = guard(plain)
            results, frame = (env.reset(), env.step(1)), np.zeros(1)
            assert list(map(type, results)) == [type(FORMS[form][0](frame)), type(FORMS[form][1](frame, 0))]
            counters = env.render_guard.counters
            assert counters["frames"] == counters["state_checks"] == counters["traced_frames"] == 2, (form, counters)
            other = Duck(tiles="1 0 0")
            fault = fault_of(env.step, 1)
            assert (fault.step, fault.findings[0].code) == (2, "wrong-context") and "gymnasium" not in str(fault)
            other.close(), env.close()
    """)


def test_a_wrapper_that_answers_a_missing_attribute_with_another_error_is_guarded():
    check("""
        from ducks import Strict
        env = guard(Strict())
        env.reset(), env.step({"action": 1})
        assert env.render_guard.counters["traced_frames"] == 2 and pytest.raises(ValueError, lambda: env.nothing)
    """)


@dataclasses.dataclass
class Step:
    obs: object
    reward: float = 0


def test_a_result_is_read_if_it_is_a_dataclass_and_is_warned_about_if_it_cannot_be():
    plain = Counter()
    env = guard(plain, evidence_dir=None)
    env.reset()
    plain.step = lambda action: Step(0 * PICTURE)
    with pytest.warns(RenderWarning, match="all black"), pytest.raises(RenderFault, match="step 16"):
        [env.step(0) for _ in range(20)]
    plain.step = lambda action: lambda: PICTURE
    with pytest.warns(RenderWarning, match="no image in a function"):
        env.step(0)


class Counter:
    """No MuJoCo, and names that a wrapper might use for itself."""

    def __init__(self):
        self._step, self.env, self.level = 0, "its own", 1

    def __len__(self):
        return 3

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.level = None

    def reset(self):
        return PICTURE

    def step(self, action):
        self._step += 1
        return moving(self._step) * self.level, 0, False, {}

    def template(self):
        return 0 * PICTURE


def test_the_guarded_object_passes_for_the_original():
    plain = Counter()
    env = guard(plain, on_fault="flag", evidence_dir=None)
    assert isinstance(env, Counter) and (env.env, len(env)) == ("its own", 3) and "template" in dir(env)
    assert not hasattr(env, "close") and not callable(env) and not env.template().any()
    assert [env.step(0)[3] for _ in range(8)][-1] == {"render_fault": False} and env._step == 8
    twin = pickle.loads(pickle.dumps(env))
    assert isinstance(twin, Counter) and (twin._step, len(twin), twin.render_guard.counters["steps"]) == (8, 3, 0)
    copy.copy(env).level = 5
    assert env.level == 1
    env.level = 0
    assert (plain.level, twin.level) == (0, 1) and env.step(0)[3]["render_fault"]
    env.template()
    assert env.render_guard.flagged and not twin.step(0)[3]["render_fault"]
    with env as entered:
        assert entered is env
    del env.level
    assert not hasattr(plain, "level")


def test_a_guarded_gymnasium_or_dm_control_env_passes_for_the_original_too():
    check("""
        import copy, gymnasium, hazards
        from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
        plain = HopperEnv(render_mode="rgb_array")
        env = guard(plain)
        assert isinstance(env, HopperEnv) and isinstance(env, gymnasium.Wrapper) and env.data is plain.data
        gymnasium.wrappers.TimeLimit(env, 5).set_wrapper_attr("frame_skip", 2)
        assert plain.frame_skip == 2 and isinstance(copy.deepcopy(env), HopperEnv)
        plain = hazards.dm_env()
        assert isinstance(guard(plain), type(plain))
    """)


@pytest.mark.parametrize(
    ("thing", "words"),
    [
        (object(), "no reset or step method"),
        (type("Half", (), {"reset": print})(), "a Half is not an env, as it has no step method"),
        (Counter, "Counter is a class"),
        (moving, "if it makes one, call it"),
    ],
)
def test_an_object_that_is_no_env_is_told_what_is_missing(thing, words):
    with pytest.raises(TypeError, match=words):
        guard(thing)


@pytest.mark.thorough
def test_frames_that_leave_by_other_methods_or_round_the_wrapper_are_checked():
    check("""
        from ducks import Duck, Task
        env = guard(Task())
        env.reset()
        assert env.set_init_state(1.0)["rgb"].any() and env.env.rig.frame().any()
        assert env.render_guard.counters["frames"] == 3
        env.env.rig.data.qpos[0] = -1
        assert fault_of(env.env.rig.frame).findings[0].code == "poses-not-updated"
        other = Duck(tiles="1 0 0")
        other.reset()
        assert fault_of(env.set_init_state, 0.5).key == "rgb"
        assert fault_of(env.env.rig.frame).findings[0].code == "wrong-context"
        env.env.rig.gl.make_current()
        assert other.reset().any()  # wrong too, but nobody has guarded it
    """)


@pytest.mark.thorough
def test_a_renderer_that_has_never_drawn_in_a_guarded_call_is_known_as_the_envs():
    check("""
        import hazards
        warnings.filterwarnings("ignore", ".*found no image")
        env = guard(hazards.dm_env())
        env.physics.render(48, 48)
        renderer = hazards.ball()
        assert fault_of(env.physics.render, 48, 48).findings[0].code == "wrong-context"
    """)


@pytest.mark.thorough
def test_a_fault_that_the_env_swallows_is_logged_once():
    check("""
        import contextlib, io
        from ducks import Task
        task = Task()
        task.env = guard(task.env)
        task.reset()
        other = Task("1 0 0")
        with contextlib.redirect_stderr(io.StringIO()) as logged:
            assert task.reset() is None
        assert task.env.render_guard.counters["faults"] == 20 and logged.getvalue().count("[wrong-context]") == 1
    """)


@pytest.mark.thorough
def test_an_evaluation_loop_is_quiet_and_two_live_tasks_are_cured_by_protect():
    check("""
        import render_check
        from ducks import Task
        def episode(env):
            env.seed(0), env.reset(), env.set_init_state(0.3)
            return [env.step(1)[0]["rgb"].tobytes() for _ in range(4)]
        alone = {}
        for tiles in ("1 0 0", "0 1 0", "0 0 1"):
            env = guard(Task(tiles))
            alone[tiles] = episode(env)
            env.close()
        render_check.protect()
        envs = {tiles: guard(Task(tiles)) for tiles in alone}
        assert {tiles: episode(env) for tiles, env in envs.items()} == alone
    """)


def test_a_batch_that_gives_an_array_of_dicts_names_and_flags_its_env():
    check("""
        from ducks import Tasks
        envs = guard(Tasks(), on_fault="flag", keys=["rgb"])
        envs.reset(), envs.reset([1]), envs.step([1], id=[0])
        flags = lambda: [info["render_fault"] for info in envs.step([1, 1])[3]]
        assert len(envs) == 2 and [flags() for _ in range(6)][-1] == [False, False]
        envs.spoil = 1
        assert flags() == [False, True]
        envs.set_init_state(0.5)
        assert [(found.code, found.index) for found in envs.render_guard.flagged] in ([("black", 1)], [])
        assert envs.render_guard.counters["faults"] + envs.render_guard.counters["suspicions"] == 2
    """)


def test_a_fault_names_its_env_when_only_some_are_stepped():
    check("""
        import pytest, render_check
        from ducks import Tasks
        envs = guard(Tasks(3), keys=["rgb"])
        envs.reset()
        for _ in range(7):
            envs.step([1], id=[0, 2])
        envs.spoil = 1
        with pytest.raises(render_check.RenderFault, match="env 2") as raised:
            envs.step([1], id=[0, 2])
        assert raised.value.env_index == 2
    """)


class EndsInNoise:
    """A batch of two that resets by itself. `shape_info` puts the last frame of env 1 into the info."""

    num_envs = 2

    def __init__(self, last, shape_info):
        self.last, self.shape_info, self.count = last, shape_info, 0

    def reset(self):
        return np.stack([PICTURE] * 2)

    def step(self, _actions):
        self.count += 1
        frames, ends = np.stack([moving(self.count)] * 2), self.count == 10
        return frames, np.zeros(2), np.array([False, ends]), self.shape_info(self.last) if ends else {}


@pytest.mark.parametrize(
    "shape_info",
    [
        lambda last: {"final_obs": np.array([None, last], object)},
        lambda last: [{}, {"terminal_observation": last}],
        lambda last: {"final_observation": np.stack([moving(10), last])},
    ],
    ids=["gymnasium", "Stable-Baselines3", "a whole batch"],
)
def test_a_final_observation_is_checked(shape_info, tmp_path):
    def play(last):
        envs = guard(EndsInNoise(last, shape_info), evidence_dir=tmp_path)
        return [envs.step(None) for _ in range(12)]

    assert len(play(moving(10))) == 12
    with pytest.raises(RenderFault, match="in the final observation") as raised:
        play(NOISE)
    assert (raised.value.step, raised.value.env_index) == (10, 1)
    assert np.array_equal(np.load(raised.value.evidence / "bad.npy"), NOISE)


@pytest.mark.parametrize("stack", ["2022", pytest.param("2023", marks=pytest.mark.thorough)])
@pytest.mark.thorough
def test_the_old_gym_is_guarded_and_the_printed_fix_works(stack):
    check(
        """
        import re, gym
        mode = {"mode": "rgb_array"} if gym.__version__ < "0.26" else {}
        make = lambda name: gym.make(name, **({} if mode else {"render_mode": "rgb_array"}))
        env = guard(make("InvertedPendulum-v4"))
        env = gym.wrappers.RecordEpisodeStatistics(env) if isinstance(env, gym.Env) else None
        env.reset(seed=0), env.step([0])
        good = env.render(**mode)
        other = make("Swimmer-v4")
        other.reset(), other.render(**mode)
        fault = fault_of(lambda: env.render(**mode))
        assert fault.findings[0].code == "wrong-context" and "gymnasium" not in fault.findings[0].fix
        eval(re.search("that is (.*).", fault.findings[0].fix)[1])
        assert (env.render(**mode) == good).all()
        envs = guard(gym.vector.SyncVectorEnv([lambda: make("Swimmer-v4")] * 2), on_fault="flag")
        warnings.filterwarnings("ignore", ".*found no image")
        envs.reset()
        envs.step_async(np.zeros((2, 2)))
        assert envs.step_wait()[-1]["render_fault"].tolist() == [False, False]
        """,
        stack,
    )


@pytest.mark.thorough
def test_robosuites_regenerated_observations_and_sim_render_are_checked_and_the_printed_fixes_work():
    check(
        """
        import re, robosuite
        options = dict(robots="Panda", camera_heights=48, camera_widths=48, hard_reset=False)
        env = guard(robosuite.make("Lift", **options))
        env.reset()
        start = env.sim.get_state().flatten()
        for _ in range(4):
            env.step(np.ones(env.action_dim))
        env._get_observations()
        env.sim.set_state_from_flattened(start)
        env.sim.forward()
        assert "force_update=True" in str(fault_of(env._get_observations))
        good = env._get_observations(force_update=True)["agentview_image"]
        other = robosuite.make("Door", **options)
        assert fault_of(lambda: env._get_observations(force_update=True)).key == "agentview_image"
        fault = fault_of(lambda: env.sim.render(48, 48, camera_name="agentview"))
        eval(re.search("that is (.*).", fault.findings[0].fix)[1])
        assert (env.sim.render(48, 48, camera_name="agentview") == good).all()
        """,
        "robosuite",
    )


@pytest.mark.thorough
@pytest.mark.parametrize("version", ["0.5.0", "0.7.2"])
def test_older_torchrl(version, old_torchrl):
    check(
        f"""
        sys.path.insert(0, {str(old_torchrl / version)!r})
        import multiprocessing.reduction, torch.multiprocessing.reductions
        # The PyTorch of their time had this.
        torch.multiprocessing.reductions.ForkingPickler = multiprocessing.reduction.ForkingPickler
        import torchrl
        from guarded import evaluate, gym_env
        from torchrl.envs import GymWrapper, StepCounter, ToTensorImage, TransformedEnv
        assert torchrl.__version__ == {version!r}
        make = lambda: GymWrapper(gym_env("Hopper-v4"), from_pixels=True)
        env = TransformedEnv(guard(TransformedEnv(make(), ToTensorImage())), StepCounter())
        step = env.rollout(4)[-1]
        evaluate("Hopper-v4")
        fault = fault_of(env.step, step)
        assert (fault.step, fault.key, fault.findings[0].code) == (5, "pixels", "no-context")
        assert not guard(make(), on_fault="flag").rollout(3)["next", "render_fault"].any()
        """
    )
