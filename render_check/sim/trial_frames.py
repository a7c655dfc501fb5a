"""Recognising a frame that is drawn only to learn the observation's shape, before the state has been set up."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Iterator

from render_check.contexts import sites
from render_check.contexts.references import self_of


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._current_frames().get(sites.acting_thread())
    while frame:
        yield frame
        frame = frame.f_back


def is_thrown_away() -> bool:
    """robosuite tries each sensor once as it sets it up, and keeps only the shape."""
    return any(frame.f_code.co_name == "_check_sensor_validity" for frame in _stack())


def is_in_env_constructor() -> bool:
    """Such a frame is usually thrown away too, but it may be kept as a goal image."""
    made = (self_of(frame) for frame in _stack() if frame.f_code.co_name == "__init__")
    return any(hasattr(type(each), "reset") and hasattr(type(each), "step") for each in made)
