"""The profile of an env: from a few short episodes, and from a dataset's own states where it can draw those."""

from __future__ import annotations

import contextlib
import copy
import sys
from typing import Any, Iterator, NamedTuple

from render_check.contexts.collector import collector_paused
from render_check.contexts.patching import Patches
from render_check.datasets.format import StoredScene
from render_check.envs import inside
from render_check.envs.running import Running
from render_check.likeness.gathering import Gatherer
from render_check.likeness.profiles import Profile
from render_check.likeness.sides import with_images
from render_check.sim.poses import update_positions
from render_check.sim.state import positions_in
from render_check.sim.stored_cameras import camera_named_by, pose_in_model, stored_model
from render_check.sim.viewpoints import shown_helpers

_EPISODES, _STEPS = 3, 3


class Played(NamedTuple):
    profile: Profile
    # Of the dataset's states, with the episodes' numbers and the cameras' poses as the dataset has them.
    redrawn: Profile | None


def play(env: Running, name: str, states: dict[int, StoredScene], seed: int = 0) -> Played:
    batch_axes, own, again = (
        int(bool(inside.batch_size(env.native))),
        Gatherer(name, is_raw=True),
        Gatherer(name, is_raw=True),
    )
    # robosuite leaves an old context behind at each reset, and its collection would spoil frames at random.
    with _Drawing() as drawing, collector_paused():
        for episode in range(_EPISODES):
            env.reset(seed + episode)
            own.add(_images(env), episode, 0, batch_axes=batch_axes)
            for step in range(1, 1 + _STEPS * (episode == _EPISODES - 1)):
                env.step(seed + step)
                own.add(_images(env), episode, step, batch_axes=batch_axes, is_kept=False)
        profile = with_images(own.profile())
        redrawn: list[int] = []
        for key, sample in profile.cameras.items():
            drawing.describe(key, sample)
        stored = next((stored_model(each.model) for each in states.values() if each.model), None)
        for episode, scene in states.items() if drawing.fits(states, stored) and not batch_axes else ():
            with drawing.showing(scene.states[0]):
                env.step(seed)
                again.add(_images(env), len(redrawn), 0)
            redrawn.append(episode)
    if not redrawn:
        return Played(profile, None)
    exact = again.profile()
    for key, sample in exact.cameras.items():
        camera = None if stored is None else camera_named_by(key, stored)
        sample.pose = [] if camera is None else pose_in_model(stored, camera)
        sample.episodes = redrawn[-len(sample.episodes) :]
    return Played(profile, exact)


def _images(env: Running) -> Any:
    return env.observed_images() or {
        name: draw() for name, draw in env.render_methods().items() or env.cameras().items()
    }


class _Drawing:
    """Stands between the env and MuJoCo's renderer, beneath all its wrappers. The env's own state is left as it is."""

    def __init__(self) -> None:
        self._patches, self._state = Patches(), None
        # By camera, the model and the options with which it last drew.
        self._drawn: dict[int, tuple[Any, Any]] = {}

    def __enter__(self) -> _Drawing:
        if "mujoco" in sys.modules:
            self._patches.replace(sys.modules["mujoco"], {"mjv_updateScene": self._update_scene})
        return self

    def __exit__(self, *_: object) -> None:
        self._patches.undo()
        self._drawn.clear()

    def fits(self, states: dict[int, StoredScene], stored: Any) -> bool:
        """Another task may have as many joints, so the bodies are counted too where the dataset holds its model."""
        return any(
            (stored is None or stored.nbody == model.nbody)
            and all(positions_in(each.states, model) is not None for each in states.values())
            for model, _ in self._drawn.values()
        )

    @contextlib.contextmanager
    def showing(self, state: Any) -> Iterator[None]:
        self._state = state
        try:
            yield
        finally:
            self._state = None

    def describe(self, key: str, sample: Any) -> None:
        for camera, (model, option) in self._drawn.items():
            if len(self._drawn) == 1 or camera == camera_named_by(key, model):
                sample.pose, sample.markers = pose_in_model(model, camera), list(shown_helpers(model, option))

    def _update_scene(self, original: Any) -> Any:
        def update_scene(m: Any, d: Any, opt: Any, pert: Any, cam: Any, catmask: Any, scn: Any) -> None:
            mujoco = sys.modules["mujoco"]
            self._drawn[cam.fixedcamid if int(cam.type) == int(mujoco.mjtCamera.mjCAMERA_FIXED) else -1] = m, opt
            if self._state is not None and (positions := positions_in(self._state[None], m)) is not None:
                d = copy.copy(d)
                d.qpos[:] = positions[0]
                update_positions(m, d, mujoco)
            original(m, d, opt, pert, cam, catmask, scn)

        return update_scene
