"""An arm of two joints in mjlab, with a camera on its hand."""

import os

os.environ.update(MJLAB_WARP_QUIET="1", WANDB_MODE="disabled")

import driving
import mujoco
import torch
from mjlab.entity import EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from mjlab.managers.observation_manager import ObservationGroupCfg, ObservationTermCfg
from mjlab.scene import SceneCfg
from mjlab.sensor import CameraSensorCfg


def add_things(spec):
    spec.worldbody.add_light(pos=(1, -1, 3), dir=(-0.3, 0.3, -1))
    for place, colour in [((0, 0, -3), (0.5, 0.5, 0.6, 1)), *driving.THINGS]:
        size = (3 if place[2] < 0 else 0.15,) * 3
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=place, rgba=colour, contype=0, conaffinity=0
        )


class Arms(ManagerBasedRlEnv):
    def __init__(self, fault="", num_envs=2, width=48, height=48):
        self.fault = fault
        wrist = CameraSensorCfg(name="wrist", camera_name="arm/wrist", width=width, height=height)
        arm = EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(driving.ARM))
        term = ObservationTermCfg(func=lambda env: env.scene["wrist"].data.rgb)
        scene = SceneCfg(num_envs=num_envs, entities={"arm": arm}, sensors=(wrist,), spec_fn=add_things)
        observations = {"wrist_image": ObservationGroupCfg(terms={"rgb": term})}
        super().__init__(ManagerBasedRlEnvCfg(decimation=4, scene=scene, observations=observations), device="cpu")

    def reset(self, **options):
        extras = super().reset(**options)[1]
        self.sim.data.qpos[:] = torch.rand(self.num_envs, 2) * 0.8
        if self.fault != "no forward":
            self.sim.forward()
        if self.fault != "no sense":
            self.sim.sense()
        return self.observation_manager.compute(update_history=True), extras

    def step(self, action):
        self.sim.data.qvel[:] = torch.randn(self.num_envs, 2) * 6
        observation, *rest = super().step(action)
        return {"wrist_image": self.scene["wrist"].data.rgb} if self.fault == "own buffer" else observation, *rest


if __name__ == "__main__":
    driving.main(Arms)
