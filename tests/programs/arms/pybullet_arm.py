"""An arm of two joints in PyBullet, with a camera on its hand."""

import driving
import gymnasium
import numpy as np
import pybullet
from pybullet_utils.bullet_client import BulletClient


class Arm(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(0, 255, (2, 64, 64, 3), np.uint8)

    def __init__(self, fault=""):
        self.fault, self.steps = fault, 0
        self.spare = [BulletClient(pybullet.DIRECT)] * (fault == "other client")
        sim = self.sim = BulletClient(pybullet.DIRECT)

        def box(half, colour, at=(0, 0, 0)):
            return sim.createVisualShape(pybullet.GEOM_BOX, halfExtents=half, rgbaColor=colour, visualFramePosition=at)

        sim.createMultiBody(0, -1, box((3, 3, 0.01), (0.5, 0.5, 0.6, 1)))
        for place, colour in driving.THINGS:
            sim.createMultiBody(0, -1, box((0.15,) * 3, colour), place)
        links = [box((0.15, 0.03, 0.03), colour, (0.15, 0, 0)) for colour in ((1, 0.3, 0.1, 1), (0.2, 0.8, 0.3, 1))]
        upright, solid = [(0, 0, 0, 1)] * 2, sim.createCollisionShape(pybullet.GEOM_SPHERE, radius=0.05)
        self.arm = sim.createMultiBody(
            basePosition=(0, 0, 0.6),
            linkMasses=[1, 1],
            linkCollisionShapeIndices=[solid] * 2,
            linkVisualShapeIndices=links,
            linkPositions=[(0, 0, 0), (0.3, 0, 0)],
            linkOrientations=upright,
            linkInertialFramePositions=[(0, 0, 0)] * 2,
            linkInertialFrameOrientations=upright,
            linkParentIndices=[0, 1],
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * 2,
            linkJointAxis=[(0, 0, 1), (0, 1, 0)],
        )

    def observe(self):
        place, turn = self.sim.getLinkState(self.arm, 1, computeForwardKinematics=True)[4:6]
        ahead, _, up = np.reshape(pybullet.getMatrixFromQuaternion(turn), (3, 3)).T
        eyes = {"front_image": ((1.8, 0.3, 1.4), (0, 0, 0.4), (0, 0, 1))}
        eyes["wrist_image"] = place + 0.1 * up, place + ahead - 0.3 * up, up
        if self.fault == "up vector":
            eyes["front_image"] = (0, 0, 3), (0, 0, 0), (0, 0, 1)
        client, lens = pybullet if self.spare else self.sim, pybullet.computeProjectionMatrixFOV(70, 1, 0.05, 9)
        drawn = {
            key: client.getCameraImage(64, 64, pybullet.computeViewMatrix(*each), lens) for key, each in eyes.items()
        }
        images = {key: np.uint8(each[2]).reshape(64, 64, 4)[..., :3].copy() for key, each in drawn.items()}
        images["front_image"][20:30, 20:30] *= self.fault != "dead block" or self.steps < 15
        return images

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        early = self.observe() if self.fault == "stale reset" else None
        for joint, angle in enumerate(self.np_random.uniform((-1, 0), (1, 0.6))):
            self.sim.resetJointState(self.arm, joint, angle, 0)
        return early or self.observe(), {}

    def step(self, action):
        self.steps += 1
        self.sim.setJointMotorControlArray(self.arm, [0, 1], pybullet.VELOCITY_CONTROL, targetVelocities=2 * action)
        for _ in range(10):
            self.sim.stepSimulation()
        return self.observe(), 0.0, False, False, {}

    def close(self):
        for each in (self.sim, *self.spare):
            each.disconnect()


if __name__ == "__main__":
    driving.main(Arm)
