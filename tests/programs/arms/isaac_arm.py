"""An arm of two joints in Isaac Lab, with a camera on its hand. It is also the task isaaclab:isaac_arm:Arms-v0."""

import tempfile

import driving
import gymnasium
import isaaclab.sim as sim
import torch
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.envs import DirectRLEnv, DirectRLEnvCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors.camera import CameraCfg
from isaaclab_newton.physics import NewtonCfg
from isaaclab_newton.renderers import NewtonWarpRendererCfg
from pxr import Usd, UsdGeom, UsdPhysics

folder = tempfile.TemporaryDirectory()


def write_arm(path):
    stage = Usd.Stage.CreateNew(path)
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.SetDefaultPrim(root := UsdGeom.Xform.Define(stage, "/Arm").GetPrim())
    UsdPhysics.ArticulationRootAPI.Apply(root)
    for name, x, colour in ("base", 0, (0.3, 0.3, 0.3)), ("upper", 0, (0.9, 0.3, 0.1)), ("hand", 0.3, (0.2, 0.8, 0.3)):
        link, shape = UsdGeom.Xform.Define(stage, f"/Arm/{name}"), UsdGeom.Cube.Define(stage, f"/Arm/{name}/shape")
        link.AddTranslateOp().Set((x, 0, 0.6))
        UsdPhysics.RigidBodyAPI.Apply(link.GetPrim())
        mass = UsdPhysics.MassAPI.Apply(link.GetPrim())
        mass.CreateMassAttr(1)
        mass.CreateDiagonalInertiaAttr((0.01,) * 3)
        shape.AddTranslateOp().Set((0.15 * (name != "base"), 0, 0))
        shape.AddScaleOp().Set((0.15, 0.03, 0.03))
        shape.CreateDisplayColorAttr([colour])
    fixed = UsdPhysics.FixedJoint.Define(stage, "/Arm/fixed")
    fixed.CreateBody1Rel().SetTargets(["/Arm/base"])
    fixed.CreateLocalPos0Attr((0, 0, 0.6))
    for name, axis, parent, child, x in ("yaw", "Z", "base", "upper", 0), ("pitch", "Y", "upper", "hand", 0.3):
        joint = UsdPhysics.RevoluteJoint.Define(stage, f"/Arm/{name}")
        joint.CreateAxisAttr(axis)
        joint.CreateBody0Rel().SetTargets([f"/Arm/{parent}"])
        joint.CreateBody1Rel().SetTargets([f"/Arm/{child}"])
        joint.CreateLocalPos0Attr((x, 0, 0))
    stage.Save()
    return path


ARM = write_arm(f"{folder.name}/arm.usda")


def configuration(fault="", num_envs=2, width=64, height=64):
    scene = InteractiveSceneCfg(num_envs=num_envs, env_spacing=20.0)
    for number, (place, colour) in enumerate(driving.THINGS):
        start = AssetBaseCfg.InitialStateCfg(pos=tuple(float(2 * each) for each in place))
        look = sim.PreviewSurfaceCfg(diffuse_color=tuple(map(float, colour[:3])))
        block = sim.CuboidCfg(size=(0.7,) * 3, visual_material=look)
        thing = AssetBaseCfg(prim_path=f"{{ENV_REGEX_NS}}/Thing{number}", init_state=start, spawn=block)
        setattr(scene, f"thing{number}", thing)
    joints = {"all": ImplicitActuatorCfg(joint_names_expr=[".*"], stiffness=0.0, damping=0.0)}
    scene.arm = ArticulationCfg(prim_path="{ENV_REGEX_NS}/Arm", spawn=sim.UsdFileCfg(usd_path=ARM), actuators=joints)
    scene.wrist = CameraCfg(
        prim_path="{ENV_REGEX_NS}/Arm/hand/Eye",
        width=width,
        height=height,
        renderer_cfg=NewtonWarpRendererCfg(),
        spawn=sim.PinholeCameraCfg(focal_length=12.0),
        offset=CameraCfg.OffsetCfg(pos=(0, 0, 0.12), convention="world"),
        update_latest_camera_pose=fault != "default pose",
    )
    physics = sim.SimulationCfg(dt=0.02, device="cpu", gravity=(0, 0, 0), physics=NewtonCfg(), render_interval=2)
    spaces = {"action_space": 2, "observation_space": [height, width, 3], "state_space": 0}
    return DirectRLEnvCfg(sim=physics, scene=scene, decimation=2, episode_length_s=9, seed=0, **spaces)


class Arms(DirectRLEnv):
    def __init__(self, fault="", num_envs=2, width=64, height=64, cfg=None, **_registered):
        self.fault, self.frames, num_envs = fault, [], 40 if "of many" in fault else num_envs
        super().__init__(cfg or configuration(fault, num_envs, width, height))

    def _setup_scene(self):
        pass

    def _pre_physics_step(self, actions):
        self.scene["arm"].write_joint_velocity_to_sim_index(velocity=actions.clamp(-1, 1) * torch.tensor([3, 1]))

    def _apply_action(self):
        pass

    def _get_dones(self):
        return torch.zeros(self.num_envs, dtype=torch.bool), self.episode_length_buf >= 14

    def _get_rewards(self):
        return torch.zeros(self.num_envs)

    def _reset_idx(self, ids):
        super()._reset_idx(ids)
        angles = torch.rand(len(ids), 2) * torch.tensor([6, 0.3])
        self.scene["arm"].write_joint_position_to_sim_index(position=angles, env_ids=ids)
        if self.fault != "no forward":
            self.sim.forward()
            self.scene["wrist"].update(0.0, force_recompute=True)

    def _get_observations(self):
        image = self.scene["wrist"].data.output["rgb"].torch
        self.frames += [image.clone()] * (self.fault == "leak")
        if self.fault == "exchanged of many":
            image = image.roll(int(self.common_step_counter > 20), 0)
        return {"policy": image if self.fault == "own buffer" else image.clone()}


gymnasium.register("Arms-v0", Arms, disable_env_checker=True, kwargs={"env_cfg_entry_point": configuration})

if __name__ == "__main__":
    driving.main(Arms)
