"""The contract of an env family: one library's way of making, resetting, stepping and photographing an env.

A family's functions import their library themselves, so that the table can be read where none is installed.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, Callable, Dict, NamedTuple

from render_check.sim.cameras import Size

# By name, a function that renders one picture.
Cameras = Dict[str, Callable[[], Any]]


class Moment(NamedTuple):
    """What `reset` or `step` returned, in the same terms for every library."""

    observation: Any
    # Whether the caller must reset before the next step.
    needs_reset: bool = False
    # Whether the env has begun an episode by itself.
    is_first: bool = False


@dataclass(frozen=True)
class Catalogue:
    """The envs that a library makes by name, as in `--env robosuite:Lift`."""

    # The words before the colon. The first is the one that reports and goldens store.
    prefixes: tuple[str, ...]
    example: str
    # Imported before any env is made, as its users do.
    module: str
    # From the name, the image size, the seed and the user's keywords.
    make: Callable[[str, Size, int, dict[str, Any]], Any]
    name_pattern: str = ".+"
    # KEY=VALUE arguments with which it makes no GL context at all.
    rendering_off: tuple[str, ...] = ()
    # False if some of its envs bring a renderer of their own.
    needs_gl: bool = True


def _close(env: Any) -> None:
    getattr(env, "close", lambda: None)()


@dataclass(frozen=True)
class EnvFamily:
    """`guard` needs only `read_reset` and `read_step`. `--env` and `memory` also need `reset` and `random_action`."""

    name: str
    # As "module:Class". An env of one of these belongs to the family.
    classes: tuple[str, ...]
    # From what `env.reset()` returned to the observation, and from what `env.step()` returned.
    read_reset: Callable[[Any], Any] = lambda result: result
    read_step: Callable[[Any], Moment] | None = None
    # Call `env.reset()` so that the episode follows from the seed, and return what it returned.
    reset: Callable[[Any, int], Any] | None = None
    random_action: Callable[[Any, int], Any] | None = None
    # What the env renders when asked, beyond its observations; and each camera of its model, in its own GL context.
    render_methods: Callable[[Any], Cameras] = lambda env: {}
    cameras: Callable[[Any, Size], Cameras] = lambda env, size: {}
    close: Callable[[Any], None] = _close
    # The API in which the matrix makes a renderer of another model, to stand beside this env.
    second_model_api: Callable[[Any], str | None] = lambda env: None
    # Whether an env of no known class can be driven as one of these.
    resembles: Callable[[Any], bool] = lambda env: False
    # Whether its images have OpenGL's order, with the lowest row first.
    upside_down: bool = False
    catalogue: Catalogue | None = None

    def holds(self, env: Any) -> bool:
        """Imports nothing: the user cannot have an env of a library that is not loaded."""
        classes = (
            getattr(sys.modules.get(module), name, None) for module, name in (each.split(":") for each in self.classes)
        )
        return any(each is not None and isinstance(env, each) for each in classes)
