"""On real GL: guard() and the monitor change nothing in a sound program, and let go when it is done."""

import json
import sys

import pytest
from conftest import run_program, run_python, stack_python
from test_guard_libraries import check

from render_check.contexts.journal import Journal, read_journals

SCENE = """
        XML = '''<mujoco><visual><quality shadowsize="256" offsamples="0"/></visual><worldbody><light pos="1 0 3"/>
            <geom type="plane" size="2 2 .1"/><body name="ball" pos="0 0 .4"><freejoint/>
            <geom size=".2" rgba="1 0 0 1"/></body></worldbody></mujoco>'''
        model = mujoco.MjModel.from_xml_string(XML)
        data = mujoco.MjData(model)
        def film(renderer, frames=4, **options):
            pictures = []
            for _ in range(frames):
                mujoco.mj_step(model, data, 5)
                renderer.update_scene(data, **options)
                pictures.append(renderer.render())
            return np.array(pictures)
"""
# Fresh memory is filled with a byte that, read as a size, is huge.
DIRTY_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=85"}


@pytest.mark.parametrize("stack", [None, "2023", "robosuite"])
@pytest.mark.thorough
def test_the_canary_does_not_depend_on_what_was_in_the_heap(stack):
    check(
        SCENE
        + """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
        for _ in range(6):
            renderer = guard(mujoco.Renderer(model, 48, 48), canary_every=1)
            film(renderer, 2)
            assert renderer.render_guard.counters.items() >= {"canaries": 2, "failed_checks": 0}.items()
            del renderer
        """,
        stack,
        **DIRTY_HEAP,
    )


@pytest.mark.parametrize(
    "change",
    ["mujoco.mjr_changeFont(250, context)", "context.shadowScale *= 0.3", "context.shadowClip *= 0.1"],
)
@pytest.mark.thorough
def test_a_change_of_the_renderers_settings_is_no_fault(change):
    check(
        SCENE
        + f"""
        labels = mujoco.MjvOption()
        labels.label = mujoco.mjtLabel.mjLABEL_BODY
        renderer = guard(mujoco.Renderer(model, 128, 128), canary_every=1)
        film(renderer, scene_option=labels)
        context = renderer._mjr_context
        {change}
        film(renderer, scene_option=labels)
        assert renderer.render_guard.counters["canaries"] == 8
        """
    )


def test_the_canary_leaves_other_cameras_tiles_alone():
    check(
        SCENE
        + """
        import gymnasium
        class Tiles(gymnasium.Env):
            def __init__(self):
                self.gl = mujoco.GLContext(96, 48)
                self.gl.make_current()
                self.context, self.scene = mujoco.MjrContext(model, 100), mujoco.MjvScene(model, 10)
            def step(self, height):
                data.qpos[2] = height
                mujoco.mj_forward(model, data)
                camera, frame = mujoco.MjvCamera(), np.zeros((48, 96, 3), np.uint8)
                for left, camera.azimuth in ((0, 0), (48, 90)):
                    mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 7, self.scene)
                    mujoco.mjr_render(mujoco.MjrRect(left, 0, 48, 48), self.scene, self.context)
                mujoco.mjr_readPixels(frame, None, mujoco.MjrRect(0, 0, 96, 48), self.context)
                return frame[::-1], 0, False, False, {}
        plain = Tiles()
        env, heights = guard(plain, canary_every=3), np.linspace(0.2, 0.6, 9)
        assert np.array_equal([env.step(z)[0] for z in heights], [plain.step(z)[0] for z in heights])
        assert env.render_guard.counters["canaries"] > 2
        """
    )


def test_setting_up_a_guard_does_not_wake_the_collector():
    """It would free a dropped env under the new one's context, which that program does not do by itself."""
    check("""
        from guarded import pixel_env
        env, collections = pixel_env(), []
        gc.collect()
        gc.callbacks.append(lambda phase, info: phase == "start" and collections.append(info["generation"]))
        guard(env)
        assert collections in ([], [0]) and gc.isenabled()
    """)


def test_a_renderer_that_does_not_repeat_is_suspected():
    check(
        SCENE
        + """
        read, random = mujoco.mjr_readPixels, np.random.default_rng(0)
        def unsteady(rgb, depth, viewport, con):
            read(rgb, depth, viewport, con)
            rgb[20:24, 20:24] = random.integers(256)
        unsteady.__doc__, mujoco.mjr_readPixels = read.__doc__, unsteady
        with pytest.warns(RenderWarning, match=r"\\[unstable\\]"):
            film(guard(mujoco.Renderer(model, 48, 48)))
        """
    )


@pytest.mark.parametrize(
    "victim",
    [
        "observations.canary:copy_scene",
        "observations.canary:nearly_equal",
        "observations.observer:Canary",
        "contexts.sentinel:mark",
        "contexts.sentinel:unwritten_ends",
        "contexts.state:model_assets",
        "contexts.monitor:adopt_existing",
        "streams.stream:measure",
    ],
)
@pytest.mark.thorough
def test_a_failure_in_any_check_is_told_once_and_changes_no_frame(victim):
    module, _, name = victim.partition(":")
    check(
        SCENE
        + f"""
        import render_check.{module} as module
        with mujoco.Renderer(model, 48, 48) as renderer:
            plain = film(renderer)
        mujoco.mj_resetData(model, data)
        def broken(*_):
            raise MemoryError("ours")
        kept, module.{name} = module.{name}, broken
        with pytest.warns(RenderWarning, match="(?s)check-failed.*MemoryError: ours") as caught:
            renderer = guard(mujoco.Renderer(model, 48, 48), canary_every=1)
            frames = film(renderer)
        module.{name} = kept
        assert np.array_equal(frames, plain) and len(caught) == 1
        assert renderer.render_guard.counters["failed_checks"] and not renderer.render_guard.counters["faults"]
        """
    )


def test_the_librarys_own_errors_pass_through_the_monitor_unchanged():
    check(
        SCENE
        + """
        import render_check
        def errors():
            for call in (lambda: mujoco.mjr_render(1), lambda: mujoco.mjr_readPixels(None, None, None, None)):
                yield str(pytest.raises(TypeError, call).value)
        plain = list(errors())
        render_check.protect()
        assert list(errors()) == plain
        assert not render_check.contexts.monitor.the_monitor().state.journal.counted()
        """
    )


def test_run_is_not_sound_if_its_own_watch_failed(tmp_path):
    (tmp_path / "program.py").write_text(
        "import hazards, render_check.contexts.sentinel as sentinel\n"
        "sentinel.mark = None\n"
        "hazards.film(hazards.ball(), 0)\n"
        "print('the end')\n"
    )
    run = run_program(tmp_path, "program.py", MUJOCO_GL="egl", PYTHONPATH=__file__.rpartition("/")[0] + "/programs")
    assert (run.code, run.codes(), run.report["returncode"]) == (3, ["check-failed"], 0) and "the end" in run.out


@pytest.mark.parametrize("on_fault", ["raise", "repair"])
@pytest.mark.thorough
def test_the_monitor_stops_with_the_last_guard_and_its_renderer(on_fault):
    check(
        SCENE
        + f"""
        from guarded import pixel_env
        from render_check.contexts.monitor import the_monitor
        gc.disable()
        original = mujoco.mjr_render
        other = guard(mujoco.Renderer(model, 32, 32))
        with guard(mujoco.Renderer(model, 32, 32), on_fault={on_fault!r}) as renderer:
            film(renderer)
        assert mujoco.mjr_render is not original and not the_monitor().state.protecting
        film(other)
        other.close()
        assert mujoco.mjr_render is original
        env = guard(pixel_env(), on_fault={on_fault!r})
        env.reset()
        env.myself = env
        env.close()
        del env
        assert mujoco.mjr_render is not original, "its MjrContext can still do harm when it is collected"
        gc.collect()
        assert mujoco.mjr_render is original
        """
    )


@pytest.mark.parametrize("stack", [None, "2022"])
def test_text_is_drawn_in_the_right_context_wherever_that_argument_stands(stack):
    run_python(
        """
        import mujoco, numpy as np, render_check
        render_check.protect()
        model, area = mujoco.MjModel.from_xml_string("<mujoco/>"), mujoco.MjrRect(0, 0, 96, 48)
        own, other = mujoco.GLContext(96, 48), mujoco.GLContext(96, 48)
        own.make_current()
        context, frame = mujoco.MjrContext(model, 100), np.zeros((48, 96, 3), np.uint8)
        mujoco.mjr_setBuffer(1, context)
        mujoco.mjr_rectangle(area, 0, 0, 0, 1)
        other.make_current()
        mujoco.mjr_text(0, "words", context, 0.1, 0.3, 1, 1, 1)
        mujoco.mjr_readPixels(frame, None, area, context)
        assert (frame > 200).all(2).sum() > 30
        """,
        stack_python(stack) if stack else sys.executable,
    )


def test_a_full_journal_keeps_each_new_kind_of_finding(tmp_path):
    journal = Journal()
    journal.folder = tmp_path
    for number in range(3000):
        journal.record("borrowed-context", "warning", f"number {number}", ())
    for number in range(5):
        journal.record("no-context", "error", f"error {number}", ())
    findings = read_journals(tmp_path).findings
    assert [(found.code, found.count) for found in findings if found.severity == "error"] == [("no-context", 5)]
    assert sum(found.count for found in findings) == 3005 and len(findings) < 1100


def test_a_finding_that_could_not_be_saved_is_not_passed_over(tmp_path):
    journal = Journal()
    journal.folder = tmp_path
    journal.record("no-context", "error", "lost", ())
    (file,) = tmp_path.glob("*.jsonl")
    assert json.loads(file.read_text())
    file.write_text(file.read_text()[:20])
    assert [found.code for found in read_journals(tmp_path).findings] == ["check-failed"]
