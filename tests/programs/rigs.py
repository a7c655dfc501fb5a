"""One small model, behind each of the ways to render MuJoCo."""

import inspect

import mujoco
import numpy as np

SIDE = 64
XML = """
<mujoco>
  <option timestep="0.01" integrator="{integrator}"/>
  <statistic extent="2" center="0 0 .4"/>
  <visual>
    <global offwidth="64" offheight="64"/><quality shadowsize="0" offsamples="0"/>
    <headlight ambient=".2 .2 .2" diffuse=".1 .1 .1"/>
  </visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".2 .3 .6" rgb2=".6 .7 .8" width="32" height="32"/>
    <material name="tiles" texture="tiles" texrepeat="3 3"/>
    <hfield name="hill" nrow="8" ncol="8" size=".3 .3 .5 .01"/>
    <mesh name="wedge" vertex="0 0 0  .3 0 0  0 .3 0  0 0 .4"/>
  </asset>
  <worldbody>
    <light pos="0 -1 3" dir="0 .3 -1" diffuse=".8 .8 .8"/>
    <camera name="front" pos="0 -2 .9" xyaxes="1 0 0 0 .25 1"/>
    <camera name="side" pos="2 0 .9" xyaxes="0 1 0 -.25 0 1"/>
    <camera name="away" pos="0 -2 .9" xyaxes="-1 0 0 0 -.5 1"/>
    <geom type="plane" size="6 6 .1" material="tiles"/>
    <geom type="hfield" hfield="hill" pos="-.6 .5 0" rgba=".3 .8 .3 1" contype="0" conaffinity="0"/>
    <geom type="mesh" mesh="wedge" pos=".4 -.6 0" rgba=".8 .8 .2 1" contype="0" conaffinity="0"/>
    <site name="target" pos="-.5 -.3 .9" size=".08" rgba="1 0 1 1"/>
    <body name="post" pos=".6 .3 .3"><geom type="box" size=".1 .1 .3" rgba=".2 .9 .9 1"/></body>
    <body name="hand" mocap="true" pos="-.3 0 1"><geom size=".1" rgba="1 1 1 1" contype="0" conaffinity="0"/></body>
    <body name="arm" pos="0 0 .8">
      <joint name="swing" axis="0 1 0"/><geom type="capsule" fromto="0 0 0 .5 0 0" size=".07" rgba=".9 .2 .1 1"/>
    </body>
    <body name="ball" pos="-.4 -.4 .5"><freejoint/><geom size=".12" rgba="1 .6 0 1"/></body>
  </worldbody>
  <actuator><motor joint="swing" ctrlrange="-1 1" ctrllimited="true"/></actuator>
</mujoco>"""


def xml(integrator="Euler"):
    return XML.format(integrator=integrator)


class Rig:
    """`frame` updates the scene and draws it. Where a library lets the two be apart, they are `update` and `draw`."""

    def __init__(self, text):
        self.model = mujoco.MjModel.from_xml_string(text)
        self.data = mujoco.MjData(self.model)

    def forward(self):
        mujoco.mj_forward(self.model, self.data)

    def step(self, count=1):
        for _ in range(count):
            mujoco.mj_step(self.model, self.data)

    def frame(self):
        self.update()
        return self.draw()


class Raw(Rig):
    def __init__(self, text):
        super().__init__(text)
        self.gl = mujoco.GLContext(SIDE, SIDE)
        self.gl.make_current()
        self.context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)
        self.scene, self.option, self.camera = mujoco.MjvScene(self.model, 100), mujoco.MjvOption(), mujoco.MjvCamera()
        self.camera.type, self.camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0

    def update(self, data=None):
        mujoco.mjv_updateScene(
            self.model, data or self.data, self.option, mujoco.MjvPerturb(), self.camera, 7, self.scene
        )

    def draw(self):
        viewport, frame = mujoco.MjrRect(0, 0, SIDE, SIDE), np.zeros((SIDE, SIDE, 3), np.uint8)
        mujoco.mjr_render(viewport, self.scene, self.context)
        mujoco.mjr_readPixels(frame, None, viewport, self.context)
        return frame[::-1]

    def close(self):
        self.context.free()
        self.gl.free()


class Renderer(Rig):
    def __init__(self, text):
        super().__init__(text)
        self.renderer = mujoco.Renderer(self.model, SIDE, SIDE)
        self.scene, self.context = self.renderer.scene, self.renderer._mjr_context

    def update(self, data=None):
        self.renderer.update_scene(data or self.data, "front")

    def draw(self):
        return self.renderer.render()

    def close(self):
        self.context.free()
        self.renderer._gl_context.free()


class DmControl(Rig):
    def __init__(self, text):
        from dm_control.mujoco import Physics

        self.physics = Physics.from_xml_string(text)
        self.model, self.data = self.physics.model.ptr, self.physics.data.ptr

    def frame(self):
        return self.physics.render(SIDE, SIDE, "front")

    def close(self):
        self.physics.free()


class Gymnasium(Rig):
    def __init__(self, text):
        from gymnasium.envs.mujoco.mujoco_rendering import OffScreenViewer

        super().__init__(text)
        sized = "width" in inspect.signature(OffScreenViewer).parameters
        self.viewer = OffScreenViewer(self.model, self.data, *(SIDE, SIDE) * sized)

    def frame(self):
        return self.viewer.render("rgb_array", camera_id=0)

    def close(self):
        self.viewer.con.free()
        self.viewer.close()


class Robosuite(Rig):
    def __init__(self, text):
        from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim

        self.sim = MjSim.from_xml_string(text)
        self.model, self.data = self.sim.model._model, self.sim.data._data
        self.offscreen = MjRenderContextOffscreen(self.sim, -1, SIDE, SIDE)

    def frame(self):
        return self.sim.render(SIDE, SIDE, camera_name="front")

    def close(self):
        self.offscreen.con.free()
        self.offscreen.gl_ctx.free()


RIGS = {"raw": Raw, "mujoco": Renderer, "dm_control": DmControl, "gymnasium": Gymnasium, "robosuite": Robosuite}
