"""Programs that render correctly. Usage: healthy.py NAME. Each prints a hash of every frame."""

import gc
import multiprocessing
import sys
import threading

import numpy as np
from hazards import ball, dm_env, dm_train, film, gym_env, in_forked_child, keep


def pixel_env():
    import gymnasium

    return gymnasium.wrappers.AddRenderObservation(gym_env())


def roll(envs):
    keep(envs.reset(seed=0)[0])
    for _ in range(3):
        keep(envs.step(np.full(envs.action_space.shape, 0.5, np.float32))[0])
    envs.close()


def sync_vector():
    import gymnasium

    roll(gymnasium.vector.SyncVectorEnv([pixel_env] * 2))


def async_vector():
    import gymnasium

    roll(gymnasium.vector.AsyncVectorEnv([pixel_env] * 2, context="spawn"))


def two_dm_envs():
    envs = dm_env(), dm_env("cheetah", "run")
    for env in envs * 2:
        dm_train(env)
        keep(env.physics.render(48, 48, camera_id=0, depth=True))


def threads():
    import mujoco

    barrier, frames = threading.Barrier(3), {}

    def work(index):
        with ball() as renderer:
            data = mujoco.MjData(renderer.model)
            for step in range(5):
                barrier.wait()
                data.qpos[0] = index / 5 + step / 25
                mujoco.mj_forward(renderer.model, data)
                renderer.update_scene(data, camera=0)
                frames[index, step] = renderer.render()

    workers = [threading.Thread(target=work, args=(index,)) for index in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    for key in sorted(frames):
        keep(frames[key])


def churn():
    for position in range(4):
        with ball(max_geom=3) as renderer:  # exactly full, and nothing lost
            film(renderer, position / 10)
        gc.collect()


def left_open():
    global renderers
    renderers = [ball(), ball()]
    for renderer in renderers:
        film(renderer, 0)


def forked_data_loader():
    """The child renders nothing, as in a PyTorch DataLoader."""
    renderer = ball()
    film(renderer, 0)
    in_forked_child(gc.collect)
    film(renderer, 0.5)


def forked_before_gl():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(churn)


def stable_baselines():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = PPO("CnnPolicy", DummyVecEnv([pixel_env] * 2), n_steps=8, batch_size=16, n_epochs=1, seed=0, device="cpu")
    model.learn(16)
    keep(model.rollout_buffer.observations)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
