"""Objects that render and are no envs. Only `guard` takes them."""

from render_check.envs.family import EnvFamily

ROWS = (
    EnvFamily("Physics", classes=("dm_control.mujoco:Physics",)),
    EnvFamily("mujoco.Renderer", classes=("mujoco:Renderer",)),
    EnvFamily("SAPIEN camera", classes=("sapien.pysapien.render:RenderCameraComponent",)),
    EnvFamily(
        "watched in place",
        classes=("sapien:Scene", "mujoco.rendering.filament.renderer:Renderer", "mujoco_warp:RenderContext"),
    ),
)
