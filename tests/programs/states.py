"""Ways to draw something other than the simulator's state, each with its fix, and deliberate things that resemble them.

Usage: states.py RIG mistakes|mended|deliberate [NAME...]. It prints a hash of all frames and states.
"""

import gc
import hashlib
import sys
import threading

import mujoco
import numpy as np
from rigs import RIGS, xml

MISTAKES, DELIBERATE = {}, {}
digest = hashlib.sha256()


def case(table, *, own_scene=False, integrators=("Euler",)):
    """`own_scene`: it needs a library in which the program updates the scene itself."""
    return lambda function: table.setdefault(function.__name__, (function, own_scene, integrators))[0]


def keep(rig, frame):
    for each in (frame, rig.data.qpos, rig.data.qvel, rig.data.geom_xpos, rig.data.qacc_warmstart):
        digest.update(each.tobytes())
    return frame


@case(MISTAKES)
def joint_set(rig, mended):
    for angle in (0.5, 1.0, 1.5):
        rig.data.qpos[0] = angle  # changed
        if mended:
            rig.forward()
        keep(rig, rig.frame())


@case(MISTAKES)
def joint_set_while_moving(rig, mended):
    rig.step(25)
    rig.data.qpos[1:4] += 0.3  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def mocap_moved(rig, mended):
    rig.data.mocap_pos[0, 0] += 0.4  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def body_moved_in_model(rig, mended):
    rig.model.body_pos[1, 0] -= 0.4  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def camera_moved_in_model(rig, mended):
    rig.model.cam_pos[0, 0] += 0.4  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def geom_moved_in_model(rig, mended):
    rig.step(25)
    rig.model.geom_pos[2, 0] -= 0.7  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def site_moved_in_model(rig, mended):
    rig.model.site_pos[0, 0] += 0.5  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def never_computed(rig, mended):
    mujoco.mj_resetData(rig.model, rig.data)  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def lights_left_out(rig, mended):
    names = ["xpos", "xquat", "xmat", "geom_xpos", "geom_xmat", "site_xpos", "site_xmat", "cam_xpos", "cam_xmat"]
    saved = {name: getattr(rig.data, name).copy() for name in names}
    mujoco.mj_resetData(rig.model, rig.data)
    for name, values in saved.items():
        getattr(rig.data, name)[:] = values
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def camera_left_out(rig, mended):
    mujoco.mj_resetData(rig.model, rig.data)
    mujoco.mj_kinematics(rig.model, rig.data)  # changed
    if mended:
        rig.forward()
    keep(rig, rig.frame())


@case(MISTAKES)
def not_finite(rig, mended):
    rig.data.qpos[2] = 0 if mended else np.nan  # changed
    mujoco.mj_kinematics(rig.model, rig.data)
    keep(rig, rig.frame())


@case(MISTAKES, own_scene=True)
def scene_kept(rig, mended):
    rig.step(30)  # changed
    if mended:
        rig.update()
    keep(rig, rig.draw())


@case(MISTAKES, own_scene=True)
def texture_painted(rig, mended):
    (rig.model.tex_data if hasattr(rig.model, "tex_data") else rig.model.tex_rgb)[:] = 200
    if mended:
        mujoco.mjr_uploadTexture(rig.model, rig.context, 0)
    keep(rig, rig.frame())


@case(MISTAKES, own_scene=True)
def terrain_raised(rig, mended):
    rig.model.hfield_data[27] = 1  # changed
    if mended:
        mujoco.mjr_uploadHField(rig.model, rig.context, 0)
    keep(rig, rig.frame())


@case(MISTAKES, own_scene=True)
def mesh_stretched(rig, mended):
    rig.model.mesh_vert[:] *= 1.5  # changed
    if mended:
        mujoco.mjr_uploadMesh(rig.model, rig.context, 0)
    keep(rig, rig.frame())


@case(DELIBERATE, integrators=("Euler", "RK4", "implicit"))
def fast_steps(rig):
    rig.data.qvel[:] = 25, 1, 1, -6, 30, 0, 0
    for _ in range(40):
        rig.step()
        keep(rig, rig.frame())


@case(DELIBERATE)
def split_steps(rig):
    rig.data.qvel[0] = 25
    for _ in range(15):
        for half in (mujoco.mj_step1, mujoco.mj_step2):
            half(rig.model, rig.data)
            keep(rig, rig.frame())


@case(DELIBERATE)
def speed_edited_after_each_step(rig):
    for speed in (25, -20, 0, 15) * 4:
        rig.step()
        rig.data.qvel[0] = speed
        keep(rig, rig.frame())


@case(DELIBERATE)
def site_geom_and_camera_moved_by_hand(rig):
    for _ in range(5):
        rig.step()
        rig.data.site_xpos[0] += 0.3
        rig.data.geom_xpos[3, 2] += 0.3
        rig.data.cam_xpos[0, 0] += 0.3
        keep(rig, rig.frame())


@case(DELIBERATE)
def change_too_small_to_see(rig):
    rig.data.qpos[0] += 0.001
    keep(rig, rig.frame())


@case(DELIBERATE)
def change_out_of_view(rig):
    rig.data.qpos[1:4] = 0, -9, 0.5
    rig.forward()
    rig.data.qpos[1] = 1
    keep(rig, rig.frame())


def copy_after_each_step(rig, names):
    """Into the rig's own MjData, from one that is never drawn."""
    source = mujoco.MjData(rig.model)
    source.qvel[:] = 25, 1, 1, -6, 30, 0, 0
    mujoco.mj_step(rig.model, source)
    for _ in range(12):
        mujoco.mj_step(rig.model, source)
        for name in ("qpos", "geom_xpos", "geom_xmat", *names):
            getattr(rig.data, name)[:] = getattr(source, name)
        keep(rig, rig.frame())


@case(DELIBERATE, integrators=("Euler", "RK4"))
def poses_copied_without_the_speeds(rig):
    copy_after_each_step(rig, ("xpos", "xquat", "xmat", "site_xpos", "cam_xpos", "cam_xmat", "light_xpos"))


@case(DELIBERATE)
def geoms_copied_without_the_speeds(rig):
    copy_after_each_step(rig, ())


@case(DELIBERATE)
def all_of_the_kinematics_copied_without_the_speeds(rig):
    copy_after_each_step(rig, ("xpos", "xquat", "xmat", "xipos", "ximat", "xanchor", "xaxis"))


@case(DELIBERATE)
def geom_moved_in_the_model_and_by_hand(rig):
    rig.model.geom_pos[2, 0] -= 0.7
    rig.data.geom_xpos[2, 2] += 0.4
    keep(rig, rig.frame())


@case(DELIBERATE, own_scene=True)
def markers(rig):
    for _ in range(5):
        rig.step(3)
        rig.update()
        marker, rig.scene.ngeom = rig.scene.geoms[rig.scene.ngeom], rig.scene.ngeom + 1
        mujoco.mjv_initGeom(marker, 2, np.full(3, 0.2), np.array([0, 0, 0.5]), np.eye(3).ravel(), np.ones(4, "f"))
        rig.scene.geoms[3].pos[2] += 0.2
        keep(rig, rig.draw())


@case(DELIBERATE, own_scene=True)
def ghost_from_the_same_data(rig):
    rig.update()
    rig.data.qpos[0] = 1.5
    rig.forward()
    mujoco.mjv_addGeoms(rig.model, rig.data, mujoco.MjvOption(), mujoco.MjvPerturb(), 2, rig.scene)
    keep(rig, rig.draw())


@case(DELIBERATE, own_scene=True)
def goal_from_another_data(rig):
    goal = mujoco.MjData(rig.model)
    goal.qpos[0] = -1.5
    mujoco.mj_forward(rig.model, goal)
    for _ in range(4):
        rig.update(goal)
        rig.step(10)
        keep(rig, rig.draw())
        keep(rig, rig.frame())


@case(DELIBERATE, own_scene=True)
def two_pictures_from_one_update(rig):
    for _ in range(4):
        rig.step(5)
        keep(rig, rig.frame())
        if hasattr(rig, "renderer"):
            rig.renderer.enable_depth_rendering()
        keep(rig, rig.draw())
        if hasattr(rig, "renderer"):
            rig.renderer.disable_depth_rendering()


@case(DELIBERATE, own_scene=True)
def physics_on_another_thread(rig):
    lock, done = threading.Lock(), threading.Event()

    def simulate():
        while not done.wait(0.001):
            with lock:
                rig.step(5)

    thread = threading.Thread(target=simulate)
    thread.start()
    for _ in range(10):
        with lock:
            rig.update()
        done.wait(0.02)
        rig.draw()
    done.set()
    thread.join()


if __name__ == "__main__":
    make, group, names = RIGS[sys.argv[1]], sys.argv[2], sys.argv[3:]
    for name, (function, own_scene, integrators) in (DELIBERATE if group == "deliberate" else MISTAKES).items():
        for integrator in integrators if name in (names or [name]) and (hasattr(make, "draw") or not own_scene) else ():
            rig = make(xml(integrator))
            rig.forward()
            rig.frame()
            function(rig, *[group == "mended"] * (group != "deliberate"))
            rig.close()
            del rig
            gc.collect()
    print(digest.hexdigest())
