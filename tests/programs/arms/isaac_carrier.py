"""A body in Isaac Lab that is turned by the actions, with a camera on it."""

import driving
import isaaclab.sim as sim
import torch
from isaaclab.assets import AssetBaseCfg, RigidObjectCfg
from isaaclab.envs import DirectRLEnv, DirectRLEnvCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors.camera import CameraCfg
from isaaclab.sim.schemas import UsdPhysicsCollisionCfg, UsdPhysicsRigidBodyCfg
from isaaclab_newton.physics import NewtonCfg
from isaaclab_newton.renderers import NewtonWarpRendererCfg


def block(side, colour, **more):
    look = sim.PreviewSurfaceCfg(diffuse_color=tuple(map(float, colour[:3])))
    return sim.CuboidCfg(size=(side,) * 3, visual_material=look, collision_props=[UsdPhysicsCollisionCfg()], **more)


class Carriers(DirectRLEnv):
    def __init__(self, fault="", num_envs=2, width=64, height=64):
        self.fault, self.frames, scene = fault, [], InteractiveSceneCfg(num_envs=num_envs, env_spacing=20.0)
        for number, (place, colour) in enumerate(driving.THINGS):
            start = AssetBaseCfg.InitialStateCfg(pos=tuple(float(2 * each) for each in place))
            thing = AssetBaseCfg(
                prim_path=f"{{ENV_REGEX_NS}}/Thing{number}", init_state=start, spawn=block(0.7, colour)
            )
            setattr(scene, f"thing{number}", thing)
        body = block(0.1, (1, 0.3, 0.1), rigid_props=[UsdPhysicsRigidBodyCfg(rigid_body_enabled=True)])
        scene.hand = RigidObjectCfg(prim_path="{ENV_REGEX_NS}/Hand", spawn=body)
        scene.wrist = CameraCfg(
            prim_path="{ENV_REGEX_NS}/Hand/Eye",
            width=width,
            height=height,
            renderer_cfg=NewtonWarpRendererCfg(),
            spawn=sim.PinholeCameraCfg(focal_length=12.0),
            offset=CameraCfg.OffsetCfg(pos=(0.1, 0, 0.2), convention="world"),
            update_latest_camera_pose=fault != "default pose",
        )
        physics = sim.SimulationCfg(dt=0.02, device="cpu", gravity=(0, 0, 0), physics=NewtonCfg(), render_interval=2)
        spaces = {"action_space": 1, "observation_space": [height, width, 3], "state_space": 0}
        super().__init__(DirectRLEnvCfg(sim=physics, scene=scene, decimation=2, episode_length_s=9, seed=0, **spaces))

    def _setup_scene(self):
        pass

    def _pre_physics_step(self, actions):
        speeds = torch.nn.functional.pad(3 * actions, (5, 0))
        self.scene["hand"].write_root_velocity_to_sim_index(root_velocity=speeds)

    def _apply_action(self):
        pass

    def _get_dones(self):
        return torch.zeros(self.num_envs, dtype=torch.bool), self.episode_length_buf >= 14

    def _get_rewards(self):
        return torch.zeros(self.num_envs)

    def _reset_idx(self, ids):
        super()._reset_idx(ids)
        pose, half = self.scene["hand"].data.default_root_pose.torch[ids].clone(), torch.rand(len(ids)) * 3
        pose[:, :3], pose[:, 5], pose[:, 6] = self.scene.env_origins[ids], half.sin(), half.cos()
        self.scene["hand"].write_root_pose_to_sim_index(root_pose=pose, env_ids=ids)
        if self.fault != "no forward":
            self.sim.forward()
            self.scene["wrist"].update(0.0, force_recompute=True)

    def _get_observations(self):
        image = self.scene["wrist"].data.output["rgb"].torch
        self.frames += [image.double()] * (self.fault == "leak")
        return {"policy": image if self.fault == "own buffer" else image.clone()}


if __name__ == "__main__":
    driving.main(Carriers)
