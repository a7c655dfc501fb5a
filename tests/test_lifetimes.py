"""Nothing of ours keeps a program's objects alive, or keeps them from being pickled and copied."""

import subprocess
import sys
import weakref

import numpy as np
import pytest
from conftest import ROOT, clean_environment, require, run_program, run_python, stack_python
from test_guard_harm import SCENE
from test_guard_libraries import check

import render_check

PROGRAM = ROOT / "tests/programs/lifetimes.py"
thorough = pytest.mark.thorough


@pytest.mark.parametrize(
    ("stack", "families"),
    [
        (None, "plain gym_env gym_vector dm renderer physics"),
        pytest.param(None, "sb3 torch_rl", marks=thorough),
        pytest.param("py38", "plain gym_env dm physics", marks=thorough),
        pytest.param("robosuite", "robosuite", marks=thorough),
    ],
)
@pytest.mark.thorough
def test_a_guarded_env_ends_with_its_last_reference_whatever_is_kept_of_a_fault(stack, families):
    if "sb3" in families:
        require("torchrl")
    python = stack_python(stack) if stack else sys.executable
    done = run_python(f"import gc, lifetimes; gc.disable(); list(map(lifetimes.check, {families.split()}))", python)
    assert done.stdout.count("alone") == len(families.split())


@thorough
@pytest.mark.parametrize("options", [[], ["--fix"]])
def test_so_it_does_under_run(tmp_path, options):
    run = run_program(tmp_path, *options, PROGRAM, "plain", "renderer", MUJOCO_GL="egl")
    assert run.report["returncode"] == 0 and run.out.count("alone: []") == 2, run.err


def test_a_model_a_refusal_and_a_constructors_variables_are_let_go():
    check(
        SCENE
        + """
        import render_check, rigs, weakref
        gc.disable()
        render_check.protect()
        rig = rigs.Raw(rigs.xml())
        class Early:
            def __init__(self, watched):
                scratch = np.zeros(3)
                reference = weakref.ref(scratch)
                with pytest.warns(RenderWarning, match="while the env is being made|all black"):
                    watched.frame()
                del scratch
                assert reference() is None
            reset = step = None
        rig.reset = rig.forward
        watched = guard(rig)
        Early(watched)
        references = weakref.ref(rig.model), weakref.ref(rig.data)
        rig.forward(), watched.frame()
        rig.model = rig.data = None
        assert [each() for each in references] == [None, None], "though the renderer lives on"
        context = rig.context
        context.free()
        try:
            mujoco.mjr_render(mujoco.MjrRect(0, 0, 8, 8), rig.scene, context)
        except RenderFault as refusal:
            kept = refusal
        reference = weakref.ref(context)
        context = rig.context = None
        assert kept.findings and reference() is None
        """
    )


def test_a_checker_keeps_no_frame():
    checker, frame = render_check.FrameChecker(), np.random.default_rng(0).integers(0, 9, (32, 32, 3), np.uint8)
    checker.check(frame, state=frame)
    reference = weakref.ref(frame)
    del frame
    assert reference() is None


@pytest.mark.parametrize("backend", ["egl", pytest.param("osmesa", marks=thorough)])
@pytest.mark.parametrize("through", ["env.physics", pytest.param("guard(env.physics)", marks=thorough)])
@pytest.mark.thorough
def test_an_uncaught_fault_is_the_last_thing_that_a_dm_control_program_says(tmp_path, backend, through):
    program = f"""
import hazards
from render_check import guard
env = guard(hazards.dm_env())
env.physics.render(64, 64, 0), env.reset()
env.physics.data.qpos[:] += 1
{through}.render(64, 64, 0)
"""
    environment = clean_environment(MUJOCO_GL=backend, PYTHONPATH=PROGRAM.parent)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "RenderFault: bad frame" in done.stderr
    assert "AssertionError" not in done.stderr and "getrefcount" not in done.stderr, done.stderr


ELSEWHERE = """
        import copy, subprocess
        def load_without_render_check(content, test):
            code = "import pickle, sys, mujoco; sys.modules['render_check'] = None; "
            code += f"it = pickle.load(sys.stdin.buffer); assert {test}, it"
            subprocess.run([sys.executable, "-c", code], input=content, check=True)
"""


@pytest.mark.parametrize("stack", [None, pytest.param("py38", marks=thorough)])
def test_each_function_that_is_watched_pickles_and_copies_as_its_name(stack):
    check(
        ELSEWHERE
        + """
        import cloudpickle, ducks
        from dm_control.mujoco import engine
        from OpenGL import EGL
        names = [f"mujoco.{name}" for name in dir(mujoco) if name.startswith(("mjr_", "mjv_", "mj_name", "MjrCon"))]
        names += ["mujoco.Renderer.render", "mujoco.MjrContext.free", "engine.Camera.render", "EGL.eglMakeCurrent"]
        before = {name: eval(name) for name in names}
        env = guard(ducks.Duck())
        watched = {name: eval(name) for name in names if eval(name) is not before[name]}
        assert len(watched) > 20
        for name, function in watched.items():
            assert copy.copy(function) is copy.deepcopy(function) is function, name
            assert all(pickle.loads(each.dumps(function)) is function for each in (pickle, cloudpickle)), name
        class Holder:
            look_up = mujoco.mj_name2id
        assert Holder().look_up(env.model, 1, "arm") == 3
        imports = "(exec('from dm_control.mujoco import engine; from OpenGL import EGL', globals()) or True)"
        content = cloudpickle.dumps(watched)
        load_without_render_check(content, f"{imports} and all(eval(name) == each for name, each in it.items())")
        env.close()
        del env, watched["mujoco.MjrContext"]
        assert pickle.loads(pickle.dumps(watched)) == {name: before[name] for name in watched}, "kept past the guard"
        """,
        stack,
    )


@pytest.mark.thorough
def test_a_guarded_env_loads_guarded_where_it_can_and_bare_where_it_cannot():
    check(
        ELSEWHERE
        + """
        import gymnasium, hazards
        cartpole = lambda: gymnasium.make("CartPole-v1", render_mode="rgb_array")
        envs = [cartpole(), gymnasium.vector.SyncVectorEnv([gymnasium.envs.classic_control.CartPoleEnv])]
        envs += [hazards.dm_env(), hazards.dm_env().physics]
        envs[0].unwrapped.outermost = None
        guarded = [guard(env, ignore=["flat"]) for env in envs]
        guarded[0].unwrapped.outermost = guarded[0]
        for env, plain in zip(guarded, envs):
            for twin in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env), copy.copy(env)):
                assert type(twin) is type(env) and twin.env is not plain
                assert twin.render_guard is not env.render_guard and twin.render_guard.options.ignore == ["flat"]
        twin = pickle.loads(pickle.dumps(guarded[0]))
        assert twin.unwrapped.outermost is twin
        content = pickle.dumps([*guarded, guarded[2].control_timestep])
        kinds = [type(each).__name__ for each in envs]
        load_without_render_check(content, f"[type(each).__name__ for each in it[:4]] == {kinds} and it[4]() == 0.01")
        """
    )


@thorough
def test_so_do_the_training_frameworks_wrappers():
    require("torchrl")
    check(
        ELSEWHERE
        + """
        from gymnasium.envs.classic_control import CartPoleEnv
        from stable_baselines3.common.vec_env import DummyVecEnv
        from torchrl.envs import PendulumEnv
        envs = [guard(DummyVecEnv([CartPoleEnv])), guard(PendulumEnv())]
        for env in envs:
            twin = pickle.loads(pickle.dumps(env))
            with pytest.warns(RenderWarning, match="no image"):
                twin.reset()
        load_without_render_check(pickle.dumps(envs), "len(it[0].reset()) and len(it[1].rollout(3)) == 3")
        """
    )


@thorough
def test_a_spawned_vector_env_takes_mujocos_functions_along_under_run(tmp_path):
    (tmp_path / "train.py").write_text(
        "import gymnasium\n"
        "from mujoco import mjr_render, mj_name2id\n"
        "def make():\n"
        "    return mjr_render and mj_name2id and gymnasium.make('CartPole-v1')\n"
        "if __name__ == '__main__':\n"
        "    print(gymnasium.vector.AsyncVectorEnv([make], context='spawn').reset()[0].shape)\n"
    )
    assert "(1, 4)" in run_program(tmp_path, "train.py", MUJOCO_GL="egl").out


def test_a_renderer_that_an_uncaught_fault_leaves_open_is_closed_without_a_word(tmp_path):
    program = """
import mujoco, render_check
model = mujoco.MjModel.from_xml_string("<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>")
data, renderer = mujoco.MjData(model), render_check.guard(mujoco.Renderer(model, 32, 32), evidence_dir=None)
data.qpos[0] = float("nan")
renderer.update_scene(data)
renderer.render()
"""
    command, environment = [sys.executable, "-c", program], clean_environment(MUJOCO_GL="egl")
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stderr
    assert "RenderFault: bad frame" in said and "Exception ignored" not in said, said
