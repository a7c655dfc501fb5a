"""A moving box in each of the other renderers, with the call that hands the state over made or forgotten.

Usage: forgotten.py RENDERER MISTAKE... It draws once for each mistake, and prints a checksum of the frames.
"""

import hashlib
import sys

import mujoco
import numpy as np

XML = """<mujoco><visual><map znear=".01"/></visual><worldbody>
  <light pos="0 -2 3" dir="0 .5 -1"/><camera pos="0 -3 1" xyaxes="1 0 0 0 .3 1"/>
  <geom type="plane" size="4 4 .1" rgba=".5 .6 .7 1"/>
  <body pos="-.6 0 .4"><joint type="slide" axis="1 0 0"/><geom type="box" size=".3 .3 .3" rgba="1 .2 .1 1"/></body>
</worldbody></mujoco>"""
STEPS = 6
# When its last scene goes, SAPIEN stops its driver, and the next first frame is as slow again.
SCENES = []


def sapien_frames(mistake, wrap=lambda scene, camera: camera):
    import sapien

    scene = sapien.Scene()
    SCENES.append(scene)
    scene.add_ground(0)
    scene.set_ambient_light([0.5, 0.5, 0.5])
    builder = scene.create_actor_builder()
    builder.add_box_collision(half_size=[0.3] * 3)
    builder.add_box_visual(half_size=[0.3] * 3, material=[0.9, 0.2, 0.1])
    box, unseen = builder.build(), builder.build_kinematic()
    unseen.pose = sapien.Pose([-9, 0, 1])
    camera = scene.add_camera("front", 64, 48, 1.0, 0.05, 50)
    camera.entity.pose = sapien.Pose([-3, 0, 0.6])
    scene.update_render()
    camera = wrap(scene, camera)
    hand_over = scene.render_system.step
    for step in range(STEPS):
        if mistake == "early":
            scene.update_render()
        if mistake == "out-of-view":
            unseen.set_pose(sapien.Pose([-9, step, 1]))
        elif mistake == "camera":
            camera.set_local_pose(sapien.Pose([0, step / 4, 0]))
        else:
            box.set_pose(sapien.Pose([0, step / 4, 0.5]))
            scene.step()  # sapien moves
        if mistake == "none":
            scene.update_render()
        if mistake == "through-the-system":
            hand_over()
        camera.take_picture()  # sapien renders
        yield camera.get_picture("Color")


def filament_frames(mistake, wrap=lambda renderer: renderer):
    from mujoco import mjrf
    from mujoco.rendering.filament.model_scene import ModelScene
    from mujoco.rendering.filament.renderer import Renderer, View

    model = mujoco.MjModel.from_xml_string(XML)
    data, camera, picture = mujoco.MjData(model), mujoco.MjvCamera(), np.zeros((48, 64, 3), np.uint8)
    renderer = wrap(Renderer(mjrf.Context(mjrf.ContextConfig(graphics_api=mjrf.GraphicsApi.GRAPHICS_API_VULKAN))))
    scene = ModelScene(renderer.context, model, renderer.scene("main"))
    renderer.target("colour", picture)
    mujoco.mj_forward(model, data)
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    view = View("main", "colour", camera=mujoco.mjv_camera2GLCamera(model, data, camera), post_processing=False)
    if mistake != "never":
        scene.update(data)
    for step in range(STEPS):
        if mistake == "early":
            scene.update(data)
        data.qpos[0], data.qvel[0] = step / 4, 5  # filament moves
        if mistake != "no-forward":
            (mujoco.mj_step if mistake == "stepped" else mujoco.mj_forward)(model, data)
        if mistake in ("none", "no-forward", "stepped"):
            scene.update(data)
        renderer.render([view])  # filament renders
        yield picture.copy()


def warp_frames(mistake, wrap=lambda context: context):
    import mujoco_warp

    host = mujoco.MjModel.from_xml_string(XML)
    model, data = mujoco_warp.put_model(host), mujoco_warp.make_data(host, nworld=3)
    outputs = {"render_rgb": True, "render_depth": True}
    context = wrap(mujoco_warp.create_render_context(host, 3, (64, 48), background_color=(0.2, 0.3, 0.5, 1), **outputs))
    for step in range(STEPS):
        if mistake == "early" and step:
            mujoco_warp.refit_bvh(model, data, context)
        data.qpos.assign(np.array([[0], [0], [step / 4]], np.float32))
        mujoco_warp.kinematics(model, data)  # warp moves
        mujoco_warp.com_pos(model, data)
        mujoco_warp.camlight(model, data)
        if mistake == "none" or not step:
            mujoco_warp.refit_bvh(model, data, context)
        mujoco_warp.render(model, data, context)  # warp renders
        yield np.concatenate([context.rgb_data.numpy(), context.depth_data.numpy().view(np.uint32)])


def checksum(frames):
    return hashlib.sha256(b"".join(frame.tobytes() for frame in frames)).hexdigest()


if __name__ == "__main__":
    for each in sys.argv[2:]:
        print("frames", each, checksum(globals()[f"{sys.argv[1]}_frames"](each)))
