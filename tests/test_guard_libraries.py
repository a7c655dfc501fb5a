"""guard() on the real libraries, with their real faults. Each test has a process of its own, as it needs GL."""

import sys
import textwrap

import pytest
from conftest import require, run_python, stack_python

PRELUDE = """
import gc, pickle, sys, warnings
import mujoco, numpy as np, pytest
from render_check import RenderFault, RenderWarning, guard
warnings.simplefilter("error", RenderWarning)

def fault_of(call, *arguments):
    with pytest.raises(RenderFault) as raised:
        call(*arguments)
    return raised.value

if __name__ == "__main__":
"""


def check(code, stack=None, **variables):
    run_python(
        PRELUDE + textwrap.indent(textwrap.dedent(code), "    "),
        stack_python(stack) if stack else sys.executable,
        **variables,
    )


@pytest.mark.parametrize(("stack", "backend"), [(None, "egl"), (None, "osmesa"), ("2023", "egl"), ("py38", "egl")])
@pytest.mark.parametrize(
    ("hazard", "code"),
    [
        ("evaluate()", "no-context"),
        ("other = pixel_env('Ant-v4'); other.reset()", "wrong-context"),
        ("step = lambda action: ThreadPoolExecutor(1).submit(env.step, action).result()", "wrong-thread"),
    ],
)
@pytest.mark.thorough
def test_gymnasium_hazards_raise_at_the_first_wrong_frame_of_an_env_that_rendered_before(stack, backend, hazard, code):
    check(
        f"""
        from concurrent.futures import ThreadPoolExecutor
        import guarded
        from guarded import ACTION, pixel_env
        evaluate = lambda: guarded.evaluate("Hopper-v4")
        env = pixel_env("Hopper-v4")
        env.reset(seed=0)
        env = guard(env)
        step = env.step
        step(ACTION), step(ACTION)
        {hazard}
        fault = fault_of(step, ACTION)
        assert (fault.step, fault.last_verified_step, fault.findings[0].code) == (3, 2, {code!r}), fault
        """,
        stack,
        MUJOCO_GL=backend,
    )


@pytest.mark.thorough
def test_a_context_displaced_before_the_guard_came_is_caught_at_once():
    check("""
        from guarded import ACTION, pixel_env
        env, other = pixel_env(), pixel_env("Ant-v5")
        env.reset(), other.reset()
        assert fault_of(guard(env).step, ACTION).findings[0].code == "wrong-context"
    """)


@pytest.mark.thorough
def test_a_guarded_env_is_a_proper_wrapper_with_the_same_frames_state_and_rng():
    check("""
        import gymnasium
        from guarded import ACTION, pixel_env
        def episode(env):
            frames = [env.reset(seed=1)[0], *(env.step(ACTION)[0] for _ in range(6)), env.render()]
            return np.array(frames).tobytes(), env.unwrapped.data.qpos.tobytes(), env.np_random.random()
        plain = episode(pixel_env())
        env = guard(pixel_env(), canary_every=2)
        assert isinstance(env, gymnasium.Wrapper) and episode(env) == plain
        assert env.render_guard.counters["canaries"] >= 4
        assert episode(gymnasium.make(env.spec)) == plain
        assert not {"torch", "dm_control", "scipy"} & set(sys.modules)
        twin = pickle.loads(pickle.dumps(guard(env.unwrapped)))
        twin.reset(), twin.render()
        assert twin.render_guard.counters["frames"] == 1
    """)


@pytest.mark.thorough
def test_a_guard_does_not_delay_its_envs_end():
    check("""
        import weakref
        from guarded import ACTION, evaluate, gym_env
        evaluate()
        gc.disable()
        env = guard(gym_env(), canary_every=1)
        env.reset(), env.step(ACTION), env.render()
        context = weakref.ref(env.unwrapped.mujoco_renderer.viewer.con)
        del env
        assert context() is None
    """)


@pytest.mark.thorough
def test_repair_gives_the_right_frames():
    check("""
        from guarded import ACTION, doomed, pixel_env
        def episode(env):
            env.reset(seed=1)
            return [env.step(ACTION)[0].tobytes() for _ in range(5)]
        plain = episode(pixel_env())
        env = guard(doomed(), on_fault="repair")
        assert episode(env) == plain and env.render_guard.counters["repairs"] == 1
    """)


@pytest.mark.thorough
def test_the_canary_catches_what_the_context_does_not_show_and_is_renewed_after_an_upload():
    check("""
        from guarded import ACTION, pixel_env
        from OpenGL import GL
        env = guard(pixel_env(), canary_every=3)
        env.reset(seed=0)
        model, context = env.unwrapped.model, env.unwrapped.mujoco_renderer.viewer.con
        model.geom_rgba[:, :3] = 0.7
        model.tex_data[:] = model.tex_data // 2 + 40
        for texture in range(model.ntex):
            mujoco.mjr_uploadTexture(model, context, texture)
        for _ in range(8):
            env.step(ACTION)
        GL.glDeleteTextures(context.texture[: model.ntex].tolist())
        fault = fault_of(lambda: [env.step(ACTION) for _ in range(3)])
        assert fault.findings[0].code == "canary" and (fault.evidence / "diff.png").exists()
    """)


def test_a_scene_that_really_goes_black_only_warns():
    check("""
        from guarded import ACTION, pixel_env
        env = guard(pixel_env("InvertedDoublePendulum-v5"))
        model, viewer = env.unwrapped.model, env.unwrapped.mujoco_renderer.viewer
        env.reset(seed=0)
        for _ in range(8):
            env.step(ACTION[:1] * 0)
        viewer.vopt.geomgroup[:] = viewer.vopt.sitegroup[:] = 0
        with pytest.warns(RenderWarning, match="all black"):
            assert not env.step(ACTION[:1])[0].any()
    """)


@pytest.mark.parametrize("stack", [None, "2023"])
@pytest.mark.thorough
def test_vector_envs_with_stacks_pass_with_one_model_and_name_the_env_with_two(stack):
    check(
        """
        import gymnasium
        from guarded import pixel_env
        def stacked(name="Hopper-v4"):
            env, wrappers = pixel_env(name), gymnasium.wrappers
            if hasattr(wrappers, "FrameStackObservation"):
                return wrappers.FrameStackObservation(env, 3, padding_type="zero")
            return env
        envs = guard(gymnasium.vector.SyncVectorEnv([stacked] * 2))
        assert isinstance(envs, gymnasium.vector.VectorEnv)
        envs.reset(seed=0)
        for _ in range(30):
            envs.step(np.full((2, 3), -1, np.float32))
        assert envs.render_guard.counters["frames"] == 31
        other = pixel_env("Ant-v4")
        other.reset()
        assert fault_of(envs.step, np.zeros((2, 3), np.float32)).env_index == 0
        """,
        stack,
    )


@pytest.mark.thorough
def test_the_fault_comes_out_of_a_spawned_worker_whole():
    check("""
        import gymnasium
        from guarded import doomed_and_guarded
        envs = gymnasium.vector.AsyncVectorEnv([doomed_and_guarded], context="spawn")
        envs.reset(seed=0)
        fault = fault_of(lambda: [envs.step(np.zeros((1, 3), np.float32)) for _ in range(4)])
        assert (fault.step, fault.findings[0].code) == (3, "no-context") and "guarded.py" in str(fault)
    """)


@pytest.mark.thorough
def test_a_guarded_env_is_pickled_to_a_ray_worker_and_its_fault_comes_back():
    require("ray")
    check(
        """
        import ray
        from guarded import evaluate, gym_env
        ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=80_000_000)
        @ray.remote
        def rollout(env):
            env.reset(), env.render()
            evaluate()
            env.render()
        fault = fault_of(ray.get, rollout.remote(guard(gym_env().unwrapped)))
        assert fault.cause.findings[0].code == "no-context"
        ray.shutdown()
        """,
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )


@pytest.mark.thorough
def test_stable_baselines():
    require("stable_baselines3")
    check("""
        from guarded import doomed, evaluate, pixel_env
        from stable_baselines3 import PPO
        from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack
        envs = guard(VecFrameStack(DummyVecEnv([pixel_env] * 2), 3))
        assert isinstance(envs, VecEnv)
        PPO("CnnPolicy", envs, n_steps=8, batch_size=16, n_epochs=1, seed=0, device="cpu").learn(16)
        assert envs.render_guard.counters["last_verified_step"] == 8
        evaluate()
        assert fault_of(envs.step, np.zeros((2, 3))).env_index == 0
        envs = guard(DummyVecEnv([doomed]), on_fault="flag")
        envs.reset()
        assert [envs.step(np.zeros((1, 3)))[3][0]["render_fault"] for _ in range(3)] == [False, False, True]
    """)


@pytest.mark.thorough
def test_torchrl():
    require("torchrl")
    check("""
        from guarded import evaluate, pixel_env
        from torchrl.envs import GymEnv, StepCounter, ToTensorImage, TransformedEnv
        make = lambda: GymEnv("Hopper-v5", from_pixels=True, width=64, height=64)
        env = TransformedEnv(guard(TransformedEnv(make(), ToTensorImage())), StepCounter())
        step = env.rollout(4)[-1]
        evaluate()
        fault = fault_of(env.step, step)
        assert (fault.step, fault.key, fault.findings[0].code) == (5, "pixels", "no-context")
    """)


@pytest.mark.thorough
def test_torchrl_batches_with_partial_resets():
    require("torchrl")
    check("""
        from guarded import evaluate
        from torchrl.envs import GymEnv, SerialEnv, check_env_specs
        envs = guard(SerialEnv(2, lambda: GymEnv("Hopper-v5", from_pixels=True, width=64, height=64)), on_fault="flag")
        gc.collect()
        check_env_specs(envs)
        rollout = envs.rollout(60, break_when_any_done=False)
        assert rollout["next", "done"].any()
        assert not rollout["next", "render_fault"].any(), envs.render_guard.flagged
        evaluate()
        assert envs.step(rollout[:, 0])["next", "render_fault"].all()
    """)


@pytest.mark.thorough
def test_torchrl_has_the_envs_of_a_partial_reset_checked_and_no_others():
    require("torchrl")
    check("""
        import gymnasium, pixel_envs, render_check
        from torchrl import envs
        class Ends(gymnasium.Wrapper):
            def __init__(self, length, spoils):
                super().__init__(pixel_envs.Swing())
                self.length, self.spoils, self.steps = length, spoils, 0
                self.observation_space = self.observation_space["front_image"]
            def reset(self, **options):
                is_black, self.steps = self.spoils and self.steps > 0, 0
                return self.env.reset(**options)[0]["front_image"] * np.uint8(not is_black), {}
            def step(self, action):
                self.steps += 1
                return self.env.step(action * 0 + 1)[0]["front_image"], 0.0, self.steps == self.length, False, {}
        def play(lengths, padding, spoils=False):
            batch = envs.SerialEnv(2, [lambda n=n: envs.GymWrapper(Ends(n, spoils and n == 9)) for n in lengths])
            stack = envs.CatFrames(3, dim=-3, in_keys=["pixels"], padding=padding)
            env = guard(envs.TransformedEnv(batch, envs.Compose(envs.ToTensorImage(in_keys=["pixels"]), stack)))
            env.rollout(20, break_when_any_done=False)
            return env.render_guard.counters
        with render_check.protect():
            for lengths in ((7, 9), (9, 7)):
                for padding in ("same", "constant"):
                    assert play(lengths, padding)["frames"] == 25
                fault = fault_of(play, lengths, "same", True)
                assert (fault.step, fault.env_index, fault.findings[0].code) == (9, lengths.index(9), "black")
    """)


@pytest.mark.parametrize("stack", [None, "2022"])
def test_dm_control_and_the_2022_fault(stack):
    check(
        f"""
        import dm_env, hazards
        from dm_control.suite.wrappers import pixels
        make = lambda: pixels.Wrapper(hazards.dm_env(), render_kwargs=dict(width=64, height=64, camera_id=0))
        make().physics.free()
        gc.disable()
        old = make()
        old.myself = old
        del old
        env = guard(make(), canary_every=2)
        assert isinstance(env, dm_env.Environment) and env.reset().first() and env.physics.time() == 0
        env.step([1]), env.step([1])
        gc.collect()
        if {stack is None}:
            env.step([1])
            renderer = hazards.ball()
        assert fault_of(env.step, [1]).key == "pixels"
        """,
        stack,
    )


@pytest.mark.parametrize("backend", ["egl", "osmesa"])
@pytest.mark.thorough
def test_physics_and_renderer(backend):
    check(
        """
        import copy, hazards
        from dm_control.mujoco import Physics
        plain = hazards.dm_env().physics
        physics = guard(plain, canary_every=1)
        assert isinstance(physics, Physics) and isinstance(pickle.loads(pickle.dumps(physics)), Physics)
        for options in ({}, {"depth": True}, {"segmentation": True}, {"camera_id": 1}) * 2:
            assert (physics.render(48, 64, **options) == plain.render(48, 64, **options)).all()
        assert physics.render_guard.counters["frames"] == 8
        plain = hazards.ball()
        with guard(plain) as renderer:
            assert isinstance(renderer, mujoco.Renderer)
            hazards.film(renderer, 0, 0.1)
            copy.copy(plain)
            assert fault_of(hazards.film, renderer, 0.2).findings[0].code == "use-after-free"
        assert fault_of(hazards.film, guard(hazards.ball(max_geom=2)), 0).findings[0].code == "geom-overflow"
        """,
        MUJOCO_GL=backend,
    )


@pytest.mark.parametrize("has_h5py", [True, False])
@pytest.mark.thorough
def test_robosuites_hard_reset(has_h5py):
    check(
        f"""
        if not {has_h5py}:
            sys.modules["h5py"] = None
        import robosuite
        gc.disable()
        options = dict(camera_heights=48, camera_widths=48, camera_depths=True, has_renderer=False)
        env = guard(robosuite.make("Lift", robots="Panda", **options))
        assert not {has_h5py} or isinstance(env, robosuite.wrappers.Wrapper)
        assert "agentview_image" in env.reset()
        assert len(env.step(np.zeros(env.action_dim))) == 4
        gc.collect()
        fault = fault_of(env.step, np.zeros(env.action_dim))
        assert (fault.step, fault.findings[0].code) == (2, "freed-under-other"), fault
        """,
        "robosuite",
    )
