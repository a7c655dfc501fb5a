"""An arm of two joints in Genesis, with a camera on its hand."""

import tempfile

import driving
import genesis as gs
import gymnasium
import numpy as np


class Arms:
    def __init__(self, fault="", num_envs=2, width=64, height=64):
        if not gs._initialized:
            gs.init(backend=gs.cpu, logging_level="error", seed=0)
        self.fault, self.num_envs, self.action_space = fault, num_envs, gymnasium.spaces.Box(-1, 1, (num_envs, 2))
        scene = self.scene = gs.Scene(
            sim_options=gs.options.SimOptions(dt=0.04, gravity=(0, 0, 0)),
            rigid_options=gs.options.RigidOptions(enable_collision=False, disable_constraint=True),
            vis_options=gs.options.VisOptions(shadow=False, split_envs=fault != "neighbours"),
        )
        for place, size, colour in [((0, 0, 0), (6, 6, 0.02), (0.5, 0.5, 0.6))] + [
            (place, (0.3,) * 3, colour[:3]) for place, colour in driving.THINGS
        ]:
            scene.add_entity(gs.morphs.Box(size=size, pos=place, fixed=True), surface=gs.surfaces.Default(color=colour))
        with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
            file.write(driving.ARM)
            file.flush()
            self.arm = scene.add_entity(gs.morphs.MJCF(file=file.name))
        self.front = scene.add_camera(res=(width, height), pos=(1.8, 0.3, 1.4), lookat=(0, 0, 0.4), fov=60)
        self.wrist = scene.add_camera(res=(width, height), fov=70)
        scene.build(n_envs=num_envs)
        offset = np.array([[0, 0.37, -0.93, 0], [-1, 0, 0, 0], [0, 0.93, 0.37, 0.12], [0, 0, 0, 1]])
        self.wrist.attach(self.arm.get_link("hand"), offset)

    def observe(self, force):
        self.wrist.move_to_attach()
        cameras = {"front_image": self.front, "wrist_image": self.wrist}
        return {key: np.array(each.render(force_render=force)[0]) for key, each in cameras.items()}

    def reset(self, seed=None):
        self.arm.set_qpos(np.random.default_rng(seed).uniform((-1, 0), (1, 0.6), (self.num_envs, 2)))
        return self.observe(self.fault != "stale reset"), {}

    def step(self, action):
        self.arm.set_dofs_velocity(3 * action)
        self.scene.step()
        return self.observe(False), np.zeros(self.num_envs), *np.zeros((2, self.num_envs), bool), {}

    def close(self):
        self.scene.destroy()


if __name__ == "__main__":
    driving.main(Arms)
