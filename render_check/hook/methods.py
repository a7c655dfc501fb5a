"""Calling an env's methods other than `reset` and `step`, and finding the frames in what they return."""

from __future__ import annotations

import re
from typing import Any, Callable

from render_check.hook.core import Guard

# The name of a method that returns an observation is made of the first words, and that of one which returns a picture
# holds one of the second.
_OBSERVING_WORDS = {"get", "current", "obs", "observe", "observation", "observations", "dict"}
_PICTURE_WORDS = {"render", "image", "images", "rgb", "pixels", "frame", "frames", "screenshot"}
_LONGEST_CAMERA_NAME = 40


def call_method(guard: Guard, name: str, method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """What neither renders nor is named for a picture is left alone, since it may be a template or a whole dataset."""
    if guard.is_watching:  # a call back from inside the env, or one from another thread
        return method(*args, **kwargs)
    result = guard.watch(method, *args, **kwargs)
    words = set(re.findall("[a-z]+", name.lower()))
    is_named = words <= _OBSERVING_WORDS and not words <= {"get", "current", "dict"}
    # A batch renders in its workers, where that cannot be seen.
    if (guard.saw_rendering or guard.is_batch or is_named) and guard.is_observation(result, named=is_named):
        if "reset" in words:
            guard.begin_episode()
        guard.inspect(result)
    elif guard.saw_rendering or words & _PICTURE_WORDS:
        # Each camera that is asked for by name is a stream of its own.
        texts = (each for each in (*args, *kwargs.values()) if isinstance(each, str))
        source = f"{name}({', '.join(each for each in texts if len(each) < _LONGEST_CAMERA_NAME)})"
        # One env's list holds all its frames since the last call, which are one stream.
        is_sequence = isinstance(result, list) and result and hasattr(result[0], "shape") and not guard.is_batch
        for frame in result if is_sequence else [result]:
            guard.inspect(frame, source, batch_axes=0)
    else:
        guard.pass_over()
    return result
