"""The control and the golden frames of the user's own env or model, and the hazards that only an env has."""

import gc
from typing import Any

from render_check.isolation import channel
from render_check.matrix.scenes import POSES_PER_LANE
from render_check.matrix.worker.scene_tap import SceneTap
from render_check.matrix.worker.stage import Stage

GOLDEN_FRAMES = 4


def control(stage: Stage) -> None:
    rig = stage.open(stage.control_poses[0] // POSES_PER_LANE)
    stage.shoot(rig, "rendering", frames=len(stage.control_poses))
    stage.close(rig)


def golden(stage: Any) -> None:
    tap, rig = SceneTap(), stage.open(0)
    stage.phase("rendering")
    for pose in range(GOLDEN_FRAMES):
        tap.begin((stage.states or {}).get(str(pose)))
        stage.advance(rig)
        for name, image in rig.view.streams().items():
            stage.emit("rgb", scene=name, pose=pose, array=channel.store(stage.folder, image))
            if geometry := tap.geometry_of(image):
                depth, geoms = (channel.store(stage.folder, array) for array in geometry[:2])
                stage.emit("geometry", scene=name, pose=pose, depth=depth, geoms=geoms, names=geometry[2])
        stage.emit("states", pose=pose, states=tap.states, restored=tap.restored)


def reset_collect(stage: Stage) -> None:
    rig = stage.start(0)
    view: Any = rig.view
    view.forget_place()
    stage.shoot(rig, "rendering after a reset", frames=1)
    stage.phase("collecting what the reset left")
    gc.collect()
    stage.shoot(rig, "rendering after a reset and a collection")


def close_remake(stage: Stage) -> None:
    old = stage.start(1)
    stage.close(old)
    del old
    rig = stage.start(0)
    stage.phase("collecting the closed env")
    gc.collect()
    stage.shoot(rig, "rendering after the closed env was collected")
