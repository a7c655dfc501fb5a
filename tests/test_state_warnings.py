"""The warnings at a render that concern cameras and depth. Each printed fix is applied, and must end the warning."""

import sys
import textwrap

import pytest
from conftest import run_python, stack_python

PRELUDE = """
import re, warnings
import mujoco, numpy as np
from render_check import RenderWarning, guard
from rigs import xml

def renderer_of(text):
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return guard(mujoco.Renderer(model, 64, 64)), model, data

def said(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(each.message) for each in caught if each.category is RenderWarning]

def draw(renderer, data, camera="front"):
    renderer.update_scene(data, camera)
    return renderer.render()
"""


def check(code, python=sys.executable):
    run_python(PRELUDE + textwrap.dedent(code), python)


def test_an_object_that_the_near_plane_cuts_away_comes_back_with_the_printed_znear():
    check(
        """
        close = '<geom name="bead" pos="0 -1.9 .875" size=".02" rgba="0 1 0 1"/><site'
        text = xml().replace("<site", close).replace("<visual>", '<visual><map znear="ZNEAR"/>')
        renderer, model, data = renderer_of(text.replace("ZNEAR", ".1"))
        (warning,) = said(lambda: draw(renderer, data))
        assert "[near-plane]" in warning and "geom 'bead'" in warning
        hidden = draw(renderer, data)[32, 32].copy()
        renderer.close()
        renderer, model, data = renderer_of(text.replace("ZNEAR", re.search(r"extent, to ([\\d.]+\\d)", warning)[1]))
        assert said(lambda: draw(renderer, data)) == []
        shown = draw(renderer, data)[32, 32]
        assert hidden[0] > hidden[1] / 2 and shown[0] < shown[1] / 2, (hidden, shown)
        renderer.close()
        """
    )


def test_the_arm_that_carries_a_camera_may_be_cut_away():
    check(
        """
        arm = '<body pos="0 -2 .9"><joint/><geom pos="0 .1 -.025" size=".02"/>'
        arm += '<body><joint/><geom pos="0 -.1 0" size=".01"/>'
        arm += '<camera name="wrist" xyaxes="1 0 0 0 .25 1"/></body></body><site'
        text = xml().replace("<site", arm).replace("<visual>", '<visual><map znear=".1"/>')
        renderer, model, data = renderer_of(text)
        assert said(lambda: draw(renderer, data, "wrist")) == []
        assert "[near-plane]" in said(lambda: draw(renderer, data, "front"))[0]
        renderer.close()
        """
    )


@pytest.mark.thorough
def test_a_camera_name_that_gymnasium_cannot_find_is_named_with_those_it_could():
    check(
        """
        import gymnasium

        def render(**options):
            env = guard(gymnasium.make("Hopper-v5", render_mode="rgb_array", width=32, height=32, **options))
            env.reset(seed=0)
            env.render()
            env.close()

        def after_guarding(name):
            renderer, model, data = renderer_of(xml())
            draw(renderer, data, mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, name))
            renderer.close()

        (warning,) = said(lambda: render(camera_name="trak"))
        assert "[camera-not-found]" in warning and "'trak'" in warning and "cameras: track" in warning
        assert said(lambda: render(camera_name="track")) == said(render) == []
        (warning,) = said(lambda: after_guarding("frnot"))
        assert "front, side, away" in warning and "looked up here" in warning
        assert said(lambda: after_guarding("front")) == []
        """
    )


def test_depth_of_a_shape_that_was_never_uploaded_disagrees_with_the_rays():
    check(
        """
        renderer, model, data = renderer_of(xml().replace('size=".3 .3 .5 .01"', 'size="6 6 .7 .01"'))
        renderer.enable_depth_rendering()
        assert said(lambda: draw(renderer, data)) == []
        model.hfield_data[:] = 1
        assert any("[depth-mismatch]" in each for each in said(lambda: draw(renderer, data)))
        mujoco.mjr_uploadHField(model, renderer._mjr_context, 0)
        again = guard(renderer.env)
        assert said(lambda: draw(again, data)) == []
        renderer.close()
        """
    )


ORTHOGRAPHIC = """
flag = 'projection="orthographic"' if hasattr(mujoco.MjModel, "cam_projection") else 'orthographic="true"'
renderer, model, data = renderer_of(xml().replace("<site", f'<camera name="top" pos="0 0 2" fovy="2" {flag}/><site'))
renderer.enable_depth_rendering()
warned = said(lambda: draw(renderer, data, "top"))
depth = draw(renderer, data, "top")[-1, 0]
renderer.close()
"""


@pytest.mark.thorough
def test_orthographic_depth_on_an_older_mujoco_is_warned_about_and_the_printed_formula_mends_it():
    check(
        ORTHOGRAPHIC
        + "near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent\n"
        + "assert len(warned) == 1 and '[depth-mismatch]' in warned[0] and abs(depth - 2) > 0.2, (warned, depth)\n"
        + "assert abs(eval(re.search('`(.*)`', warned[0])[1]) - 2) < 0.01",
        stack_python("robosuite"),
    )


def test_orthographic_depth_on_the_newest_mujoco_is_right_and_quiet():
    check(ORTHOGRAPHIC + "assert warned == [] and abs(depth - 2) < 0.01, (warned, depth)")
