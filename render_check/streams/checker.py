"""`render_check.FrameChecker`."""

from __future__ import annotations

from typing import Any

from render_check.findings import Finding
from render_check.frames.kinds import Kind
from render_check.streams.policy import verdicts
from render_check.streams.spec import Given, StreamSpec
from render_check.streams.stream import Stream


class FrameChecker:
    """Checks one stream of frames, from any renderer, against what that stream has looked like so far.

    `layout` names the axes, as in "CHW" or "NTHWC" (N a batch, T a stack), and `kind` is "colour", "depth" or
    "segmentation"; both are guessed if left out. With `max_blank`, a frame with more than that share of black, or of
    white, is an error.
    """

    def __init__(self, *, layout: str | None = None, kind: Kind | None = None, max_blank: float | None = None) -> None:
        self._stream = Stream(Given(layout, kind, max_blank))

    @property
    def description(self) -> StreamSpec | None:
        """What the stream was taken for, which prints as one line. None before the first frame."""
        return self._stream.spec if self._stream.frames else None

    def check(self, frame: Any, state: Any = None, *, new_episode: Any = False) -> list[Finding]:
        """What is wrong with this frame, or batch of frames; empty if nothing is.

        With `state` (an array, or a function that returns one), a frame that stays while the state moves is noticed.
        `new_episode` says that the scene may rightly look new; for a batch it may have a flag for each image.
        """
        if new_episode is not False:
            self._stream.begin_episode(new_episode)
        try:
            self._stream.see(frame)
            suspects = self._stream.judge(state)
        finally:
            self._stream.release()
        return [each.finding for each in verdicts(suspects)] if suspects else []
