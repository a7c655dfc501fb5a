"""What one camera of one env has shown lately. Each image of a batch has its own, so that none excuses another."""

from __future__ import annotations

from collections import deque

from render_check.frames.stats import FrameStats

# After this many pictures of even brightness, an all-black one cannot be the scene's own doing.
_STEADY_FRAMES = 5
_STEADY_RATIO = 0.6
# A picture that is this black, or has dimmed to this share, was about to vanish by itself.
_NEARLY_ALL_BLACK = 0.98
_FADED_RATIO = 0.1


class History:
    __slots__ = ("age", "blank_run", "first_blanks", "good", "in_noise", "opening", "padded")

    def __init__(self) -> None:
        self.good: deque[FrameStats] = deque(maxlen=_STEADY_FRAMES)
        # Whether this episode has had no good picture yet, and if so, how many frames it has had.
        self.opening, self.age = True, 0
        # Blank frames: in a row up to now, and before the very first good picture.
        self.blank_run = self.first_blanks = 0
        # Whether the last frame was noise, and whether it was a stack's padding.
        self.in_noise = self.padded = False

    def begin_episode(self) -> None:
        # Noise that outlasts a reset did not come with that episode's textures.
        self.opening, self.age = self.opening or not self.in_noise, 0

    def add_good(self, sample: FrameStats) -> None:
        if not self.good:
            self.first_blanks = min(self.blank_run, self.age)
        self.good.append(sample)
        self.opening = self.in_noise = self.padded = False
        self.blank_run = 0

    def add_bad(self, *, blank: bool, noise: bool) -> None:
        self.age += 1
        self.blank_run, self.in_noise = (self.blank_run + 1) * blank, noise

    @property
    def established(self) -> bool:
        return len(self.good) == _STEADY_FRAMES

    @property
    def steady(self) -> bool:
        levels = [each.level for each in self.good]
        even = self.established and min(levels) > _STEADY_RATIO * max(levels)
        return even and max(each.black for each in self.good) < 0.5

    @property
    def faded(self) -> bool:
        if not self.good:
            return True
        last = self.good[-1]
        return last.black > _NEARLY_ALL_BLACK or last.level < _FADED_RATIO * max(each.level for each in self.good)
