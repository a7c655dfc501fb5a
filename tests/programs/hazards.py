"""Small programs that each walk into one hazard, at the line marked as its culprit.

Usage: hazards.py NAME [--plain] [--in spawn|forkserver|fork|subprocess]
Each prints a hash of every frame. With --plain it leaves the hazard out, which gives the control's frames.
"""

import copy
import gc
import hashlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading

import numpy as np

HAZARD = "--plain" not in sys.argv
BALL = """<mujoco><visual><quality shadowsize="256"/></visual><worldbody><light pos="0 0 3"/><camera pos="0 0 3"/>
<geom type="plane" size="2 2 1"/><body><joint type="slide" axis="1 0 0"/><geom size=".3" rgba="1 0 0 1"/></body>
<geom size=".1" pos="1 0 .1"/></worldbody></mujoco>"""


def keep(frame):
    print("frame", hashlib.sha256(np.ascontiguousarray(frame)).hexdigest()[:12], flush=True)


def gym_env(name="Hopper-v5"):
    import gymnasium

    env = gymnasium.make(name, render_mode="rgb_array", width=64, height=64)
    env.reset(seed=0)
    return env


def train(env, steps=2):
    for _ in range(steps):
        env.step(np.full(env.action_space.shape, 0.5, np.float32))
        keep(env.render())


def dm_env(domain="cartpole", task="swingup"):
    from dm_control import suite

    env = suite.load(domain, task, task_kwargs={"random": 0})
    env.reset()
    return env


def dm_train(env, steps=2):
    for _ in range(steps):
        env.step(np.ones(env.action_spec().shape))
        keep(env.physics.render(64, 64, camera_id=0))


def ball(**options):
    import mujoco

    return mujoco.Renderer(mujoco.MjModel.from_xml_string(BALL), 64, 64, **options)


def draw(renderer, position):
    import mujoco

    data = mujoco.MjData(renderer.model)
    data.qpos[0] = position
    mujoco.mj_forward(renderer.model, data)
    renderer.update_scene(data, camera=0)  # culprit: geom_overflow
    return renderer.render()


def film(renderer, *positions):
    for position in positions:
        keep(draw(renderer, position))


def closed_eval_env():
    env = gym_env()
    train(env)
    if HAZARD:
        evaluation = gym_env()
        evaluation.render()
        evaluation.close()  # culprit: closed_eval_env
    train(env)


def two_models():
    env = gym_env()
    train(env)
    if HAZARD:
        other = gym_env("Ant-v5")
        other.render()  # culprit: two_models
    train(env)


def collected_env():
    gc.disable()
    if HAZARD:
        old = gym_env()
        old.render()  # culprit: collected_env
        old.myself = old
        del old
    env = gym_env()
    train(env)
    gc.collect()
    train(env)


def deep_copy():
    env = gym_env()
    train(env)
    if HAZARD:
        twin = copy.deepcopy(env)
        twin.reset()
        twin.render()
        del twin  # culprit: deep_copy
    train(env)


def pickled_copy():
    env = gym_env()
    train(env)
    if HAZARD:
        twin = pickle.loads(pickle.dumps(env.unwrapped))
        twin.reset()
        twin.render()
        del twin  # culprit: pickled_copy
    train(env)


def other_thread():
    from concurrent.futures import ThreadPoolExecutor

    env = gym_env()
    train(env)
    if HAZARD:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: train(env)).result()  # culprit: other_thread
    else:
        train(env)


def render_after_close():
    env = gym_env()
    train(env)
    if HAZARD:
        env.close()  # culprit: render_after_close
    train(env)


def foreign_context():
    import mujoco

    env = dm_env()
    dm_train(env)
    if HAZARD:
        foreign = mujoco.GLContext(64, 64)  # culprit: foreign_context
        foreign.make_current()
    dm_train(env)


def dm_beside_renderer():
    env = dm_env()
    dm_train(env)
    if HAZARD:
        renderer = ball()  # culprit: dm_beside_renderer
        draw(renderer, 0)
    dm_train(env)


def collected_physics():
    dm_env()  # the imports, which keep their callers' frames alive
    gc.disable()
    if HAZARD:
        old = dm_env("cheetah", "run")
        old.physics.render(64, 64)
        old.myself = old
        del old
    env = dm_env()
    dm_train(env)
    gc.collect()  # culprit: collected_physics
    dm_train(env)


def copied_renderer():
    renderer = ball()
    film(renderer, 0)
    if HAZARD:
        twin = copy.copy(renderer)
        del twin  # culprit: copied_renderer
    film(renderer, 0.3, 0.6)


def rebound_renderer():
    if HAZARD:
        renderer = ball()
        draw(renderer, 0)
    renderer = ball()  # culprit: rebound_renderer
    film(renderer, 0.3, 0.6)


def geom_overflow():
    film(ball(max_geom=2 if HAZARD else 3), 0)


def viewport_too_large():
    import mujoco

    renderer = ball()
    film(renderer, 0)
    viewport = mujoco.MjrRect(0, 0, 800 if HAZARD else 640, 480)
    frame = np.zeros((viewport.height, viewport.width, 3), np.uint8)
    mujoco.mjr_render(viewport, renderer.scene, renderer._mjr_context)
    mujoco.mjr_readPixels(frame, None, viewport, renderer._mjr_context)  # culprit: viewport_too_large
    keep(frame)


def upload_to_twin():
    import mujoco

    first, second = gym_env(), gym_env()
    first.render()
    second.render()
    model, viewer = first.unwrapped.model, first.unwrapped.mujoco_renderer.viewer
    model.tex_data[:] = 200
    if not HAZARD:
        viewer.make_context_current()
    for texture in range(model.ntex):
        mujoco.mjr_uploadTexture(model, viewer.con, texture)  # culprit: upload_to_twin
    second.unwrapped.mujoco_renderer.viewer.make_context_current()
    train(second)


def raw_twins(first_xml, second_xml, size=64):
    """Two raw renderers, each made current only once. Returns functions that draw and read, for each."""
    import mujoco

    def make(xml):
        model, gl = mujoco.MjModel.from_xml_string(xml), mujoco.GLContext(size, size)
        gl.make_current()
        data, context, scene = mujoco.MjData(model), mujoco.MjrContext(model, 150), mujoco.MjvScene(model, 9)
        viewport, camera = mujoco.MjrRect(0, 0, size, size), mujoco.MjvCamera()

        def draw(position):
            if not HAZARD:
                gl.make_current()
            data.qpos[0] = position
            mujoco.mj_forward(model, data)
            mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 7, scene)
            scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = True
            mujoco.mjr_render(viewport, scene, context)  # culprit: twin_with_other_fog twin_with_smaller_buffer

        def read():
            if not HAZARD:
                gl.make_current()
            frame = np.zeros((size, size, 3), np.uint8)
            mujoco.mjr_readPixels(frame, None, viewport, context)  # culprit: twins_read_late
            keep(frame)

        return draw, read

    return *make(first_xml), *make(second_xml)


def twins_read_late():
    draw_first, read_first, draw_second, read_second = raw_twins(BALL, BALL)
    draw_first(0)
    draw_second(0.5)
    read_first()
    read_second()


def twin_with_other_fog():
    draw, read, *_alive = raw_twins(BALL, BALL.replace("<visual>", '<visual><map fogstart="0" fogend=".5"/>'))
    draw(0)
    read()


def twin_with_smaller_buffer():
    draw, read, *_alive = raw_twins(BALL, BALL.replace("<visual>", '<visual><global offwidth="32"/>'))
    draw(0)
    read()


def overlay_elsewhere():
    import mujoco

    renderer, other = ball(), gym_env()
    film(renderer, 0)
    if HAZARD:
        other.render()
    viewport, context, frame = mujoco.MjrRect(0, 0, 64, 64), renderer._mjr_context, np.zeros((64, 64, 3), np.uint8)
    mujoco.mjr_overlay(0, 0, viewport, "step", "1", context)  # culprit: overlay_elsewhere
    renderer._gl_context.make_current()
    mujoco.mjr_readPixels(frame, None, viewport, context)
    keep(frame)


def deleted_framebuffer():
    renderer = ball()
    film(renderer, 0)
    if HAZARD:
        from OpenGL import GL

        GL.glDeleteFramebuffers(2, [renderer._mjr_context.offFBO, renderer._mjr_context.offFBO_r])
    film(renderer, 0.5)  # culprit: deleted_framebuffer


def robosuite_hard_reset():
    import robosuite

    gc.disable()
    options = {"camera_heights": 48, "camera_widths": 48, "initialization_noise": None, "seed": 0}
    env = robosuite.make("Lift", robots="Panda", has_renderer=False, **options)
    env.reset()  # culprit: robosuite_hard_reset
    if HAZARD:
        gc.collect()
    for _ in range(2):
        keep(env.step(np.zeros(env.action_dim))[0]["agentview_image"])
    sys.stdout.flush()
    os._exit(0)


def in_forked_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()  # culprit: fork_after_render fork_inherited fork_inherited_physics
    child.join(float(os.environ.get("CHILD_SECONDS", 60)))
    child.kill()


def fork_after_render():
    renderer = ball()
    film(renderer, 0)
    in_forked_child(lambda: film(ball(), 1))
    film(renderer, 0.5)


def fork_inherited():
    renderer = ball()
    film(renderer, 0)
    in_forked_child(lambda: film(renderer, 1))
    film(renderer, 0.5)


def fork_inherited_physics():
    env = dm_env()
    dm_train(env)
    in_forked_child(lambda: dm_train(env))
    dm_train(env)


def shared_by_threads():
    import mujoco

    renderer = ball()
    film(renderer, 0)
    viewport, context, frame = mujoco.MjrRect(0, 0, 64, 64), renderer._mjr_context, np.zeros((64, 64, 3), np.uint8)
    mujoco.mjr_render(viewport, renderer.scene, context)
    if HAZARD:
        other = threading.Thread(
            target=lambda: (renderer.update_scene(mujoco.MjData(renderer.model)), renderer.render())
        )
        other.start()
        other.join()
    mujoco.mjr_readPixels(frame, None, viewport, context)  # culprit: shared_by_threads
    keep(frame)


def play(name):
    import mujoco  # noqa: F401

    globals()[name]()


if __name__ == "__main__":
    method = sys.argv[sys.argv.index("--in") + 1] if "--in" in sys.argv else None
    if method == "subprocess":
        only = {name: value for name, value in os.environ.items() if name == "MUJOCO_GL" or "EGL" in name}
        subprocess.run([sys.executable, __file__, sys.argv[1]], env=only, check=True)
    elif method:
        worker = multiprocessing.get_context(method).Process(target=play, args=(sys.argv[1],))
        worker.start()
        worker.join()
    else:
        play(sys.argv[1])
