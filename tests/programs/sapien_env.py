"""A SAPIEN scene as a gymnasium env. With `keep` it leaks, which docs/measurements.md sets beside NVML on a GPU."""

import gymnasium
import numpy as np
import sapien

KEPT = []


class Boxes(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(0, 255, (128, 128, 3), np.uint8)

    def __init__(self, pixels=True, keep=False):
        systems = [sapien.physx.PhysxCpuSystem(), *([sapien.render.RenderSystem()] if pixels else [])]
        self.scene, self.keep, self.camera = sapien.Scene(systems), keep, None
        self.scene.add_ground(0, render=pixels)
        builder = self.scene.create_actor_builder()
        builder.add_box_collision(half_size=[0.3] * 3)
        if pixels:
            builder.add_box_visual(half_size=[0.3] * 3, material=[0.9, 0.2, 0.1])
            self.scene.set_ambient_light([0.4, 0.4, 0.5])
            self.scene.add_directional_light([0.5, 0.6, -1], [1, 1, 1], shadow=True)
            self.camera = self.scene.add_camera("front", 128, 128, 1.0, 0.05, 50)
            self.camera.set_entity_pose(sapien.Pose([-2.5, 0, 1], [0.99, 0, 0.14, 0]))
        self.box = builder.build()

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(self.np_random.uniform(-1, 1, 2))[0], {}

    def step(self, action):
        self.box.set_pose(sapien.Pose([*action, 0.4]))
        self.scene.step()
        return self.observe(), 0, False, False, {}

    def observe(self):
        if self.camera is None:
            return self.box.pose.p
        self.scene.update_render()
        self.camera.take_picture()
        return (self.camera.get_picture("Color")[..., :3].clip(0, 1) * 255).astype(np.uint8)

    def close(self):
        if self.keep:
            KEPT.append((self.scene, self.camera))
        self.scene = self.camera = self.box = None
