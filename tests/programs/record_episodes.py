"""Render episodes of a small arm, from a fixed camera and from its wrist. Usage: record_episodes.py FILE

Each episode has its frames as they should be, and as they come out under real faults.
"""

import sys

import mujoco
import numpy as np

XML = """
<mujoco>
  <visual><quality shadowsize="0" offsamples="0"/><headlight ambient=".4 .4 .4"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".5 .7 .9" rgb2=".1 .1 .2" width="32" height="32"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".6 .4 .2" rgb2=".8 .6 .4" width="32" height="32"/>
    <material name="tiles" texture="tiles" texrepeat="4 4"/>
  </asset>
  <worldbody>
    <light pos="0 -1 3" dir="0 .3 -1"/>
    <camera name="front" pos=".2 -1.5 .9" xyaxes="1 0 0 0 .4 1"/>
    <geom type="plane" size="3 3 .1" material="tiles"/>
    <geom type="box" pos="-.5 .3 .2" size=".1 .1 .2" rgba=".2 .7 .3 1" group="1"/>
    <body pos="0 0 .6">
      <joint name="turn" axis="0 0 1"/>
      <geom type="capsule" fromto="0 0 0 .4 0 0" size=".05" rgba=".9 .2 .1 1" group="2"/>
      <body pos=".4 0 0">
        <joint name="bend" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 .1 0 -.3" size=".04" rgba="1 1 1 1" group="2"/>
        <camera name="wrist" pos="-.1 0 -.08" fovy="80"/>
      </body>
    </body>
  </worldbody>
</mujoco>"""
EPISODES, FRAMES, SIDE, AT_REST = 6, 24, 64, 5


def states_of(episode):
    random, time = np.random.default_rng(episode), np.arange(FRAMES)[:, None]
    if episode == AT_REST:
        return random.normal(0, 1e-5, (FRAMES, 2))
    start, speed, direction = random.uniform(-0.1, 0.1, 2), random.uniform(0.1, 0.2, 2), random.choice([-1, 1])
    return start + [1.1, 0.7] * np.sin(time * speed) * direction


def record(xml, camera, groups=(1, 1, 1)):
    model, option = mujoco.MjModel.from_xml_string(xml), mujoco.MjvOption()
    data, option.geomgroup[:3] = mujoco.MjData(model), groups
    frames = np.zeros((EPISODES, FRAMES, SIDE, SIDE, 3), np.uint8)
    with mujoco.Renderer(model, SIDE, SIDE) as renderer:
        for episode in range(EPISODES):
            for step, data.qpos[:] in enumerate(states_of(episode)):
                mujoco.mj_forward(model, data)
                renderer.update_scene(data, camera, option)
                frames[episode, step] = renderer.render()
    return frames


if __name__ == "__main__":
    np.savez(
        sys.argv[1],
        xml=XML,
        states=[states_of(episode) for episode in range(EPISODES)],
        front=record(XML, "front"),
        wrist=record(XML, "wrist"),
        background=record(XML, "front", (1, 1, 0)),
        other_textures=record(XML.replace('".6 .4 .2" rgb2=".8 .6 .4"', '".1 .1 .5" rgb2=".9 .9 .9"'), "front"),
        other_lights=record(XML.replace('ambient=".4 .4 .4"', 'ambient=".05 .05 .3"'), "front"),
    )
