"""protect() as a library call. Each test has a process of its own, as it needs GL."""

import pickle

import pytest
from conftest import run_python

from render_check import Finding, RenderFault

BACKENDS = pytest.mark.parametrize("backend", ["egl", "osmesa"])


@BACKENDS
def test_it_cures_counts_can_be_called_twice_and_can_be_undone(backend):
    run_python(
        """
        import sys, render_check
        protection = render_check.protect()
        assert "mujoco" not in sys.modules and "OpenGL" not in sys.modules
        with render_check.protect():
            pass
        assert protection.uncovered == []

        import mujoco
        from hazards import gym_env
        env, other = gym_env(), gym_env("Ant-v5")
        right = env.render()
        for _ in range(3):
            other.render()
            assert (env.render() == right).all()
        assert sum(found.count for found in protection.repairs) == 5

        protection.undo()
        protection.undo()
        assert "builtin" in type(mujoco.mjr_render).__name__
        assert mujoco.MjrContext.__mro__[1].__name__ == "pybind11_object"
        other.unwrapped.mujoco_renderer.viewer.make_context_current()
        assert (env.render() != right).any()
        """,
        MUJOCO_GL=backend,
    )


@BACKENDS
@pytest.mark.thorough
def test_renderers_that_exist_already_are_taken_on_and_the_gap_is_named(backend):
    run_python(
        """
        import mujoco, pytest, render_check
        from hazards import dm_env, gym_env
        dm, env, other = dm_env(), gym_env(), gym_env("Ant-v5")
        dm_right, right = dm.physics.render(64, 64).copy(), env.render()
        other.render()
        with pytest.warns(RuntimeWarning, match="3 renderers made before protect"):
            protection = render_check.protect()
        assert [found.code for found in protection.uncovered] == ["not-covered"]
        assert (env.render() == right).all() and (dm.physics.render(64, 64) == dm_right).all()
        assert isinstance(env.unwrapped.mujoco_renderer.viewer.con, mujoco.MjrContext)
        """,
        MUJOCO_GL=backend,
    )


@BACKENDS
@pytest.mark.thorough
def test_no_object_is_kept_alive_and_no_record_outlives_its_context(backend):
    run_python(
        """
        import gc, weakref, render_check
        from render_check.contexts.monitor import the_monitor
        render_check.protect()
        import mujoco
        from hazards import ball, film
        gc.disable()
        for _ in range(3):
            renderer = ball()
            film(renderer, 0)
            parts = [weakref.ref(each) for each in (renderer, renderer._mjr_context, renderer._gl_context)]
            del renderer
            assert [part() for part in parts] == [None] * 3
        assert not the_monitor().state.owners and len(the_monitor().state.contexts) <= 1
        """,
        MUJOCO_GL=backend,
    )


def test_other_codes_context_is_given_back_and_an_unseen_switch_is_mended():
    run_python(
        """
        import ctypes, render_check
        render_check.protect()
        import mujoco
        from hazards import gym_env
        from render_check.contexts import native
        env = gym_env()
        right = env.render()
        foreign = mujoco.GLContext(16, 16)
        foreign.make_current()
        egl = native.loaded(native.Egl)
        theirs = egl.current()
        assert (env.render() == right).all() and egl.current() == theirs
        egl.release()  # as a C library would, behind PyOpenGL's back
        assert (env.render() == right).all()
        """,
        MUJOCO_GL="egl",
    )


def test_a_display_that_other_code_terminated_is_named_and_not_put_down_to_threads():
    run_python(
        """
        import pytest, render_check
        render_check.protect()
        from OpenGL import EGL
        from hazards import gym_env
        env = gym_env()
        right, display = env.render(), EGL.eglGetCurrentDisplay()
        EGL.eglTerminate(display)
        assert (env.render() == right).all()  # it lives while it is current
        EGL.eglReleaseThread()
        with pytest.raises(render_check.RenderFault) as caught:
            env.render()
        (found,) = caught.value.findings
        assert (found.code, found.sites[-1].role, found.sites[-1].line) == ("use-after-free", "freed here", 8)
        """,
        PYOPENGL_PLATFORM="egl",
    )


@pytest.mark.thorough
def test_an_osmesa_context_gets_back_the_buffer_that_it_was_last_given():
    run_python(
        """
        import numpy as np, render_check
        render_check.protect()
        from hazards import gym_env
        from OpenGL import GL, osmesa
        from render_check.contexts import native
        env, other = gym_env(), gym_env("Ant-v5")
        right, buffer = env.render(), np.zeros((24, 24, 4), np.float32)
        assert osmesa.OSMesaMakeCurrent(osmesa.OSMesaGetCurrentContext(), buffer, GL.GL_FLOAT, 24, 24)
        other.render()
        assert (env.render() == right).all() and native.loaded(native.OsMesa).binding()[1] == buffer.ctypes.data
        """,
        MUJOCO_GL="osmesa",
        PYOPENGL_PLATFORM="osmesa",
    )


def test_a_fault_survives_pickling_and_being_raised_again_as_gymnasium_does():
    fault = RenderFault("black", [Finding("black", "error", "all black")])
    for twin in (pickle.loads(pickle.dumps(fault)), RenderFault(fault)):
        assert (str(twin), twin.findings) == ("black", fault.findings)
