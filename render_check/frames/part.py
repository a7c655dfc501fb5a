"""Checking one group of a stream's channels, such as one of two joined cameras, for every image of its batch."""

from __future__ import annotations

import copy
import math
from typing import Any, Callable

import numpy as np

from render_check.findings import Finding, finding
from render_check.frames import fast_path
from render_check.frames.arrays import is_bytes, is_float, on_host
from render_check.frames.frozen import FrozenWatch
from render_check.frames.history import History
from render_check.frames.kinds import MAX_BYTE_ID, Kind, guess_kind
from render_check.frames.layout import some_of
from render_check.frames.pixels import Array
from render_check.frames.rules import Symptom, UsualLook, find_symptom
from render_check.frames.stats import SMOOTH_STEP, FrameStats, Span, float_span, measure_stats
from render_check.policy import Evidence

# In a picture whose brightest level is below this, edges are smaller in proportion.
_DIM_LEVEL = 128
# Black that was normalised with a mean for each channel lands this near the bottom of the range, in levels.
_NORMALISED_BLACK = 25
# Nearly a third of the values.
_ONE_CHANNEL = 0.25


class PartChecker:
    """`kind` is what the user has said, and `named` what the stream's key suggests."""

    def __init__(self, channels: slice, view: Any, kind: Kind | None, named: Kind | None, max_blank: float | None):
        self.channels = channels
        self._given, self._named, self._max_blank = kind, named, max_blank
        self._floats = is_float(view)
        self.histories = [History() for _ in range(math.prod(view.shape[:-3]))]
        self._one_image = len(self.histories) == 1 and is_bytes(view)
        self.usual, self._frozen = UsualLook(), FrozenWatch()
        self._fast: fast_path.FastPath | None = None
        self.kind: Kind = "colour"
        self._span: Span = (0, 1)
        self.has_passed = False

    def inherit(self, other: PartChecker) -> None:
        """Go on from what was learned while these channels were grouped in another way."""
        self.kind, self._span, self.has_passed = other.kind, other._span, True
        self.usual, self.histories = copy.deepcopy((other.usual, other.histories))

    def check(
        self, images: Any, rows: Any, state: Callable[[int], Array | None], absent: set[int]
    ) -> list[tuple[int, Finding, Evidence]]:
        """What looks wrong, by number in the flattened batch. `rows` are a sample of `images`."""
        histories = self.histories
        if self._fast and self.passes_quickly(on_host(rows).tobytes()):
            return []
        if not self.has_passed:
            self._guess(images)  # again and again, as a bad frame misleads
        elif self.kind == "segmentation" and is_bytes(rows) and int(rows.max()) > MAX_BYTE_ID:
            self._reconsider_ids(images)
        samples = measure_stats(rows, self.kind, self._span)
        frozen = {} if absent else self._frozen.frozen(samples, images, state)
        # One NaN spoils a gradient step, and the sampled rows would miss it. max() passes it on.
        read_all = self._max_blank is not None or (self._floats and math.isnan(images.max()))
        found = []
        for number, sample in enumerate(samples):
            if number in absent:
                continue
            if not read_all and number not in frozen and self.usual.accepts(sample):
                histories[number].add_good(sample)
                continue
            image = images[tuple(map(int, np.unravel_index(number, tuple(images.shape[:-3]))))]
            if result := self._examine(image, sample, histories[number], frozen.get(number, 0)):
                found.append((number, *result))
        if len(found) < len(samples):
            self.has_passed = True
            self.usual.count_good_frame()
        if self._fast:
            self._fast.measured(passed=not found)
        elif not found and self._one_image and self.kind == "colour" and not read_all and fast_path.AVAILABLE:
            self._fast = fast_path.FastPath()
        return found

    @property
    def has_quick_test(self) -> bool:
        return self._fast is not None

    def passes_quickly(self, rows: bytes) -> bool:
        if not (self._fast and self._fast.like_last_frame(rows, self.channels.stop - self.channels.start)):
            return False
        history = self.histories[0]
        history.add_good(history.good[-1])
        self.usual.count_good_frame()
        return True

    def _guess(self, images: Any) -> None:
        self.kind = self._given or guess_kind(some_of(images), self._named)
        self._span = float_span(images) if self.kind == "colour" else (0, 1)

    def _reconsider_ids(self, images: Any) -> None:
        """A grey stream that begins in the dark looks like ids until the lights come on."""
        if not self._given and not self._named and self._passes_as_colour(images, (0, 255)):
            self.kind, self.usual = "colour", UsualLook()
            for history in self.histories:
                history.good.clear()

    def _passes_as_colour(self, images: Any, span: Span) -> bool:
        stats = measure_stats(images, "colour", span)
        return not any(find_symptom(each, "colour", None, channels=images.shape[-1]) for each in stats)

    def _examine(
        self, image: Any, sample: FrameStats, history: History, repeats: int
    ) -> tuple[Finding, Evidence] | None:
        """Read the whole image."""
        if self.kind == "colour" and not is_bytes(image):
            self._follow_range(image)
        (stats,) = measure_stats(image, self.kind, self._span)
        flat = stats.smooth == 1 and self._is_flat(image)
        if flat and self._is_normalised_black(image, stats):
            stats = stats._replace(black=1)
        blank_rows = self._blank_rows(image) if 0 < stats.black < 1 else 0
        usual = self.usual.most if self.usual.learned else None
        over_limit = self._over_limit(image, stats)
        symptom = over_limit or find_symptom(
            stats, self.kind, usual, channels=image.shape[-1], blank_rows=blank_rows, flat=flat
        )
        symptom = symptom or self._dead_channel(image, stats)
        if not symptom and repeats:
            symptom = Symptom("stale", f"the frame has not changed for {repeats} steps, while the state has moved")
        if not symptom:
            history.add_good(sample)
            for each in (stats, sample):
                self.usual.learn(each, blank_rows)
            return None
        history.add_bad(blank=stats.black == 1, noise=symptom.code == "noise")
        evidence = Evidence(
            symptom.code,
            blank=stats.black == 1,
            over_limit=bool(over_limit),
            # Depth sensors are often simulated with NaN where no ray returns.
            impossible_values=stats.not_finite > 0
            and (self.kind == "colour" or (stats.not_finite == 1 and history.steady)),
            strong_noise=symptom.strong and history.established,
            steady=history.steady,
            faded=history.faded,
            blank_run=history.blank_run,
            opening_frame=history.age * history.opening,
            usual_opening_blanks=history.first_blanks,
        )
        return finding(symptom.code, symptom.message, expected=symptom.expected), evidence

    def _dead_channel(self, image: Any, stats: FrameStats) -> Symptom | None:
        """Three channels that were taken for one colour picture may be three grey ones."""
        if image.shape[-1] == 3 and self.usual.learned and stats.black > self.usual.most.black + _ONE_CHANNEL:
            for channel in range(3):
                if measure_stats(image[..., channel : channel + 1], self.kind, self._span)[0].black == 1:
                    return Symptom("black", f"channel {channel} of the three is all black")
        return None

    def _follow_range(self, image: Any) -> None:
        """A first frame with nothing dark in it does not show that the stream runs from -1."""
        low, high = float_span(image)
        is_wider = low < self._span[0] or high > self._span[1]
        if is_wider and self._passes_as_colour(image, (low, high)):
            self._span, self.usual = (min(low, self._span[0]), max(high, self._span[1])), UsualLook()

    def _is_flat(self, image: Any) -> bool:
        if self.kind != "colour":
            return measure_stats(image.swapaxes(0, 1), self.kind, self._span)[0].smooth == 1
        low, high = (0, 255) if is_bytes(image) else self._span
        levels = (image * 1.0 - low) * (255 / (high - low))
        largest = max(float(abs(each[1:] - each[:-1]).max()) for each in (levels, levels.swapaxes(0, 1)))
        return largest < max(1.5, (SMOOTH_STEP + 0.5) * min(1, float(levels.max()) / _DIM_LEVEL))

    def _is_normalised_black(self, image: Any, stats: FrameStats) -> bool:
        """Where black is not 0, zeros are still an unwritten buffer or padding, and never a picture."""
        if self.kind != "colour" or self._span[0] >= 0:
            return False
        return not bool(image.any()) or (stats.level < _NORMALISED_BLACK and bool((image == image[0, 0]).all()))

    def _blank_rows(self, image: Any) -> float:
        """The share of the rows that are black, in one band at the top or the bottom."""
        rows = [each.black == 1 for each in measure_stats(image[:, None], self.kind, self._span)]
        return max([*rows, False].index(False), [*rows[::-1], False].index(False)) / len(rows)

    def _over_limit(self, image: Any, stats: FrameStats) -> Symptom | None:
        if self._max_blank is None:
            return None
        if self.kind == "colour":
            low, high = (0, 255) if is_bytes(image) else self._span
            pixels = image.shape[0] * image.shape[1]
            black, white = (float(each.all(-1).sum()) / pixels for each in (image <= low, image >= high))
            black = max(black, stats.black == 1)
        elif self.kind == "depth" and self._floats and not self._given and not self._named:
            black, white = stats.black, 0  # it may as well be a grey picture that was resized
        else:
            return None
        for code, share in (("black", black), ("white", white)):
            if share > self._max_blank:
                return Symptom(code, f"{share:.0%} of the frame is {code}", f"at most {self._max_blank:.0%}")
        return None
