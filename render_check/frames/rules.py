"""The pixel rules: what looks wrong in one image, given what its stream has looked like lately.

They only name what they see. `render_check.policy` decides how much that counts.
"""

from __future__ import annotations

from typing import NamedTuple

from render_check.frames.kinds import Kind
from render_check.frames.stats import FrameStats

# Within this of the usual, a sample of rows settles it and the whole image is not read.
_QUICK_MARGIN = 0.04
# Cameras that ride on the robot swing the black and white shares widely, so only a larger jump is suspect.
_BLANK_JUMP = 0.45
_ROWS_JUMP = 0.08
# Noise is a rise both by a margin and by a factor: small pictures of a checked floor are rough to begin with.
_STEPS_JUMP, _STEPS_FACTOR = 0.15, 1.6
_MISMATCH_JUMP, _MISMATCH_FACTOR = 0.06, 2.5
# In any stream. Uniform noise has over half of each; the most colourful healthy stream seen has 0.06 mismatches.
_NOISY_STEPS = 0.53
_NOISY_MISMATCHES = 0.15
# What a stream did between one and two times this many frames ago is forgotten, so that the rules do not weaken.
_MEMORY = 1000


class Shares(NamedTuple):
    black: float = 0.0
    white: float = 0.0
    large_steps: float = 0.0
    mismatches: float = 0.0
    blank_rows: float = 0.0


class Symptom(NamedTuple):
    code: str
    message: str
    expected: str = ""
    # For noise: more than any change of view explains.
    strong: bool = False


class UsualLook:
    """The largest shares among the images that passed lately. Its size does not grow with their number."""

    def __init__(self) -> None:
        self.learned = False
        self._recent = self._earlier = Shares()
        self._frames = 0

    @property
    def most(self) -> Shares:
        return Shares(*map(max, self._recent, self._earlier))

    def accepts(self, sample: FrameStats) -> bool:
        """The quick test. A featureless sample never passes it, as a sparse picture and a blank one both give that."""
        recent = self._recent
        return (
            self.learned
            and sample.black <= recent.black + _QUICK_MARGIN
            and sample.white <= recent.white + _QUICK_MARGIN
            and sample.large_steps <= recent.large_steps + _QUICK_MARGIN
            and sample.mismatches <= recent.mismatches + _QUICK_MARGIN
            and sample.not_finite == 0
            and sample.smooth < 1
        )

    def learn(self, stats: FrameStats, blank_rows: float) -> None:
        self.learned, self._recent = True, Shares(*map(max, self._recent, (*stats[:4], blank_rows)))

    def count_good_frame(self) -> None:
        self._frames += 1
        if self._frames % _MEMORY == 0:
            self._earlier, self._recent = self._recent, Shares()


def find_symptom(
    stats: FrameStats, kind: Kind, usual: Shares | None, *, channels: int, blank_rows: float = 0, flat: bool = False
) -> Symptom | None:
    """`stats` are of the whole image. `usual` is None until an image of the stream has passed."""
    most = usual or Shares()

    def expected(text: str) -> str:
        return text if usual else "a picture"

    blanks = ("black", stats.black, most.black), ("white", stats.white, most.white)
    if stats.not_finite:
        return Symptom("not-finite", f"{stats.not_finite:.1%} of the values are not finite", expected("none"))
    for code, share, limit in blanks:
        if share == 1:
            message = "all its values are 0" if kind == "depth" else f"the frame is all {code}"
            return Symptom(code, message, expected(f"at most {limit:.0%} {code}"))
    if flat:
        return Symptom(
            "flat", "the frame has no edges: one colour, or only the background", expected("objects in view")
        )
    rougher = stats.large_steps > max(most.large_steps + _STEPS_JUMP, most.large_steps * _STEPS_FACTOR)
    mismatched = stats.mismatches > max(most.mismatches + _MISMATCH_JUMP, most.mismatches * _MISMATCH_FACTOR)
    very_rough, very_mismatched = stats.large_steps > _NOISY_STEPS, stats.mismatches > _NOISY_MISMATCHES
    if (rougher or mismatched) if usual else (very_rough or very_mismatched):
        message = f"the frame looks like noise or uninitialised memory: {stats.large_steps:.0%} of its steps are harsh"
        # One channel has no colours to mismatch, so its roughness must do.
        strong = (mismatched and very_mismatched) or (channels == 1 and rougher and very_rough)
        return Symptom("noise", message, expected(f"at most {most.large_steps:.0%}"), strong)
    if not usual:
        return None
    # A sky with no skybox is black too, and comes and goes; a stream that has shown none is held to that.
    # Its rows go blank as soon as an arm leaves it, but the frame is then hardly blacker than it has been.
    is_sky = (kind == "depth" and most.black) or stats.black < most.black + _ROWS_JUMP / 2
    if not is_sky and blank_rows > most.blank_rows + (_BLANK_JUMP if most.blank_rows else _ROWS_JUMP):
        return Symptom("partly-written", f"{blank_rows:.0%} of the rows are blank", f"at most {most.blank_rows:.0%}")
    for code, share, limit in blanks:
        if share > limit + _BLANK_JUMP:
            return Symptom(code, f"{share:.0%} of the frame is {code}", f"at most {limit:.0%} {code}")
    return None
