"""Cases of the state check that need a model of their own, or several renderers."""

import warnings

import mujoco
import numpy as np

import render_check

XML = """<mujoco><visual><quality shadowsize="0" offsamples="0"/></visual>{top}<worldbody><light pos="1 0 3"/>
<geom type="plane" size="5 5 .1"/><camera name="eye" pos="0 -1.6 1.2" xyaxes="1 0 0 0 .5 .8" {lens}/>{things}
<body name="cart" pos="0 0 .2"><joint type="slide" axis="1 0 0"/><geom size=".14" rgba="0 0 1 1"/><site name="hook"/>
</body></worldbody></mujoco>"""
ROPE = {
    "top": '<tendon><spatial name="rope" width=".04" rgba="1 0 0 1">'
    '<site site="beam"/><site site="hook"/></spatial></tendon>',
    "things": '<site name="beam" pos=".2 .2 1"/>',
}
CLOTH = {
    "things": '<flexcomp name="sheet" type="grid" count="3 3 1" spacing=".25 .25 .25" pos="0 0 .6" dim="2" '
    'radius=".01" rgba="0 1 0 1"><edge equality="true"/></flexcomp>'
}
ASLEEP = {
    "top": '<option><flag sleep="enable"/></option>',
    "things": '<body name="table" pos=".5 0 .1"><geom size=".15" rgba="0 1 0 1"/></body>'
    '<geom name="goal" pos="-.5 0 .1" size=".15" rgba="1 1 0 1"/>',
}
WALLS = "".join(f'<geom type="box" size=".02 4 2" pos="{x} 0 1"/>' for x in (-0.55, 0.55))


class Stage:
    def __init__(self, top="", things="", lens="", renderers=1):
        self.model = mujoco.MjModel.from_xml_string(XML.format(top=top, things=things, lens=lens))
        self.data, self.faults = mujoco.MjData(self.model), []
        self.option = mujoco.MjvOption()
        made = (mujoco.Renderer(self.model, 64, 64) for _ in range(renderers))
        self.renderers = [render_check.guard(each, on_fault=self.faults.append, evidence_dir=None) for each in made]
        self.forward()

    def forward(self):
        mujoco.mj_forward(self.model, self.data)

    def update(self, number=0):
        self.renderers[number].update_scene(self.data, "eye", self.option)

    def draw(self, number=0, *, update=True):
        """The causes of the faults in this frame, and the warnings about it."""
        self.faults.clear()
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            if update:
                self.update(number)
            self.renderers[number].render()
        return [found.cause for fault in self.faults for found in fault.findings] + [str(each.message) for each in told]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for renderer in self.renderers:
            renderer.close()


def left_behind(scene, name):
    with Stage(**scene) as stage:
        stage.data.qvel[::3] = 8
        for _ in range(6):
            mujoco.mj_step(stage.model, stage.data, 3)
            assert stage.draw() == []
        mujoco.mj_step(stage.model, stage.data, 5)
        stage.data.qpos[::3] -= 0.5
        for step in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            step(stage.model, stage.data)
        (cause,) = stage.draw()
        assert f"{name} was left behind" in cause
        stage.forward()
        assert stage.draw() == []


def tendon():
    left_behind(ROPE, "tendon 'rope'")
    with Stage(**ROPE) as stage:
        stage.data.site("beam").xpos[0] -= 0.6
        assert stage.draw() == []


def cloth():
    left_behind(CLOTH, "flex 'sheet'")
    with Stage(**CLOTH) as stage:
        stage.data.flexvert_xpos[:, 2] += np.linspace(0, 0.4, 9)
        assert stage.draw() == []


def moved_before_the_first_frame():
    with Stage(things=ASLEEP["things"]) as stage:
        stage.model.geom("goal").pos[1] += 0.6
        assert stage.draw() == stage.draw() == ["geom 'goal' was moved in the model with no mj_forward"]


def asleep():
    for kind, name in (("body", "table"), ("geom", "goal"), ("camera", "eye")):
        with Stage(**ASLEEP) as stage:
            mujoco.mj_step(stage.model, stage.data, 50)
            assert stage.draw() == []
            getattr(stage.model, kind)(name).pos[1] += 0.5
            stage.forward()
            (cause,) = stage.draw()
            assert f"{kind} {name!r}" in cause and "sleep" in cause
            assert "Clear mujoco.mjtEnableBit.mjENBL_SLEEP" in stage.faults[0].findings[0].fix
            stage.model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
            stage.forward()
            stage.model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_SLEEP)
            mujoco.mj_step(stage.model, stage.data, 50)
            assert stage.draw() == []


def posed_in_turn():
    with Stage(renderers=3) as stage:
        for shift in (0.0, 0.1):
            for number in range(3):
                stage.data.qpos[0] = 0.4 * (number - 1) + shift
                stage.forward()
                stage.update(number)
            stage.data.qpos[0] = 0.8
            assert [stage.draw(number, update=False) for number in (0, 1, 2, 0)] == [[]] * 4
        stage.data.qpos[0] = -0.8
        stage.forward()
        assert stage.draw(0) == []
        stage.data.qpos[0] = 0.3
        stage.forward()
        assert stage.draw(0) == []
        assert stage.draw(1, update=False) == ["the state changed after the scene was last updated"]


def copied_poses_that_stay_behind():
    with Stage() as stage:
        source, told = mujoco.MjData(stage.model), []
        source.qvel[0] = 30
        mujoco.mj_step(stage.model, source)
        for step in range(10):
            mujoco.mj_step(stage.model, source)
            for name in ("qpos", *["xpos", "xquat", "xmat", "geom_xpos", "geom_xmat"] * (step < 5)):
                getattr(stage.data, name)[:] = getattr(source, name)
            told.append(bool(stage.draw()))
        assert not any(told[:5]) and all(told[7:]), told


def lenses():
    with Stage(things='<geom type="box" size="1 .5 .5" pos="0 -1.6 1.2"/>') as stage:  # around the camera
        stage.renderers[0].enable_depth_rendering()
        assert stage.draw() == []
    sensor = 'resolution="1600 900" sensorsize=".0064 .0036" focal=".003 .003"'
    shifted = 'resolution="500 500" sensorsize=".004 .004" focalpixel="450 450" principalpixel="{}"'
    for lens in ("", sensor, shifted.format("0 -90"), shifted.format("110 0")):
        for change in ("", "offset", "static", "wrong"):
            with Stage(things=WALLS, lens=lens) as stage:
                if change == "offset" and hasattr(stage.option, "offset"):
                    stage.option.offset[:] = 0.1, 0, 0.4
                stage.option.flags[mujoco.mjtVisFlag.mjVIS_STATIC] = change != "static"
                stage.renderers[0].enable_depth_rendering()
                stage.update()
                for geom in stage.renderers[0].scene.geoms[:3] if change == "wrong" else ():
                    geom.pos[:] *= 0.6
                    geom.pos[2] += 0.3
                told = [each for each in stage.draw(update=False) if "depth-mismatch" in each]
                assert bool(told) == (change == "wrong"), (lens, change, told)
