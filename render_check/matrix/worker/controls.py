"""The runs that patterns are judged against: one plain renderer, alone in its process."""

from __future__ import annotations

from functools import partial

from render_check.goldens.scenes import GOLDEN_POSES, SCENES
from render_check.isolation import channel
from render_check.matrix.events import FrameDrawn, GeometrySeen, RaysCast, StatesDrawn
from render_check.matrix.plan import POSES_PER_RENDERER, UserEnv
from render_check.matrix.worker.context import CaseContext, OpenRenderer
from render_check.matrix.worker.sources import EnvSource, SceneSource
from render_check.sim.cameras import Camera
from render_check.sim.rays import cast_rays
from render_check.sim.recorder import StateRecorder

_ENV_GOLDEN_FRAMES = 4


def control(context: CaseContext) -> None:
    poses = context.case.control_poses
    if isinstance(context.case.drawn, UserEnv):
        from render_check.matrix.worker.tracing import ControlWatch  # not at the top, for each spawned worker to load

        renderer = context.open(poses[0] // POSES_PER_RENDERER)
        assert isinstance(renderer.source, EnvSource)
        observer = ControlWatch(context, renderer.source.env) if context.case.monitor != "off" else None
        if observer:
            renderer.source.around_calls = observer.call_into
        context.render_frames(renderer, "rendering", frames=len(poses))
        if observer:
            observer.finish()
    else:
        renderer = context.open(0)
        _render_scene(context, renderer, poses)
    context.close(renderer)


def _render_scene(context: CaseContext, renderer: OpenRenderer, poses: tuple[int, ...]) -> None:
    """The golden poses come first and last, to show that they repeat."""
    source, size, store = renderer.source, context.plan.size, partial(channel.store, context.folder)
    assert isinstance(source, SceneSource)

    def render(pose: int) -> None:
        renderer.pose = pose
        source.set_pose(pose)
        context.render(renderer)

    context.phase("rendering")
    for pose in dict.fromkeys([*GOLDEN_POSES, *poses]):
        render(pose)
    context.phase("rendering depth and segmentation")
    for pose in GOLDEN_POSES:
        render(pose)
        model, data = source.adapter.simulation()
        rays = cast_rays(model, data, Camera.of_model(model, data, source.adapter.camera), size)
        context.emit(RaysCast(pose, store(rays.depth), store(rays.geom), store(rays.opaque), rays.stride, rays.density))
        for mode in SCENES[source.scene].agrees_with_rays(size):
            if mode in source.adapter.modes:
                context.emit(FrameDrawn(source.scene, pose, store(source.adapter.draw(mode)), mode))


def env_goldens(context: CaseContext) -> None:
    """The first frames of the user's env, in the recorded states if there are any."""
    drawn, store = context.case.drawn, partial(channel.store, context.folder)
    assert isinstance(drawn, UserEnv)
    recorder, renderer = StateRecorder(), context.open(0)
    context.phase("rendering")
    for pose in range(_ENV_GOLDEN_FRAMES):
        recorder.begin(drawn.states.get(pose))
        context.next_pose(renderer)
        for stream, picture in renderer.source.pictures().items():
            context.emit(FrameDrawn(stream, pose, store(picture)))
            if geometry := recorder.geometry_of(picture):
                context.emit(GeometrySeen(stream, pose, store(geometry.depth), store(geometry.geoms), geometry.names))
        context.emit(StatesDrawn(pose, recorder.states, recorder.restored))
