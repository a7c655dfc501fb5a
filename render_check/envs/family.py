"""The contract of an env family: one library's way of making, resetting, stepping and photographing an env.

A family's functions import their library themselves, so that the table can be read where none is installed.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, Callable, Dict

from render_check.envs import results
from render_check.envs.attributes import attribute
from render_check.envs.results import Moment as Moment
from render_check.sim.cameras import Size

# By name, a function that renders one picture.
Cameras = Dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Catalogue:
    """The envs that a library makes by name, as in `--env robosuite:Lift`."""

    # The words before the colon. The first is the one that reports and goldens store.
    prefixes: tuple[str, ...]
    example: str
    # Imported before any env is made, as its users do. Of several, separated by spaces, the first that is installed.
    module: str
    # From the name, the image size, the seed and the user's keywords.
    make: Callable[[str, Size, int, dict[str, Any]], Any]
    name_pattern: str = ".+"
    # KEY=VALUE arguments with which it makes no GL context at all.
    rendering_off: tuple[str, ...] = ()
    # False if some of its envs bring a renderer of their own.
    needs_gl: bool = True
    # The row of the renderers' table that all its envs draw with, if that is not the classic one.
    renderer: str | None = None
    takes_num_envs: bool = False


def _close(env: Any) -> None:
    attribute(env, "close", lambda: None)()


@dataclass(frozen=True)
class EnvFamily:
    """`guard` needs only `read_reset` and `read_step`. `--env` and `memory` also need `reset`, and a way to step."""

    name: str
    # As "module:Class". An env of one of these belongs to the family. The row with none takes any other env.
    classes: tuple[str, ...]
    # From what `env.reset()` returned to the observation, and from what `env.step()` returned.
    read_reset: Callable[[Any], Any] = results.read_reset
    read_step: Callable[[Any], Moment] = results.read_step
    # Call `env.reset()` so that the episode follows from the seed, and return what it returned.
    reset: Callable[[Any, int], Any] | None = None
    # From the env and a seed, an action for `env.step()`. Where stepping takes more, `step` is given the env, its last
    # observation and a seed, and returns what `read_step` reads.
    random_action: Callable[[Any, int], Any] | None = None
    step: Callable[[Any, Any, int], Any] | None = None
    # What the env renders when asked, beyond its observations; and each camera of its model, in its own GL context.
    render_methods: Callable[[Any], Cameras] = lambda env: {}
    cameras: Callable[[Any, Size], Cameras] = lambda env, size: {}
    # Frees the env's GL context too.
    close: Callable[[Any], None] = _close
    # The API in which the matrix makes a renderer of another model, to stand beside this env.
    second_model_api: Callable[[Any], str | None] = lambda env: None
    # Whether its images have OpenGL's order, with the lowest row first.
    upside_down: bool = False
    # How to get a fresh observation, where the library keeps the last one.
    fix_for_lag: str = ""
    # Whether it goes on after it has said that an episode is over, so that only `reset` begins one.
    ends_only_at_reset: bool = False
    # Whether its actions are tensors on the env's `device`; and why a process cannot hold two of its envs, if so.
    takes_tensors: bool = False
    only_one: str = ""
    catalogue: Catalogue | None = None

    def holds(self, env: Any) -> bool:
        """Imports nothing: the user cannot have an env of a library that is not loaded."""
        classes = (
            getattr(sys.modules.get(module), name, None) for module, name in (each.split(":") for each in self.classes)
        )
        return any(each is not None and isinstance(env, each) for each in classes)
