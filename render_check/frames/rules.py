"""The pixel rules: what one image's signs mean, given what its stream has looked like so far."""

from dataclasses import dataclass

from render_check.findings import Finding, Severity, finding
from render_check.frames.layout import Kind
from render_check.frames.signs import Signs

# Within this of the baseline, a sample of rows settles it and the whole image is not read.
_QUICK_MARGIN = 0.04
# Cameras that ride on the robot swing the black and white shares widely, so only a larger jump is suspect.
_BLANK_JUMP = 0.45
_ROWS_JUMP = 0.08
# Noise is a rise both by a margin and by a factor: small pictures of a checked floor are rough to begin with.
_HARSH_JUMP, _HARSH_FACTOR = 0.15, 1.6
_CLASH_JUMP, _CLASH_FACTOR = 0.06, 2.5
# With no baseline. Uniform noise has over half of each; the most colourful healthy stream seen has 0.06 clashes.
_HARSH_ALONE = 0.53
_CLASH_ALONE = 0.15
# Frames of even brightness after which an all-black one cannot be the scene's own doing.
_STEADY_FRAMES = 5
_STEADY_RATIO = 0.6


@dataclass
class Baseline:
    """The extremes of the frames that passed. Its size does not grow with their number."""

    frames: int = 0
    black: float = 0.0
    white: float = 0.0
    harsh: float = 0.0
    clash: float = 0.0
    blank_rows: float = 0.0
    darkest: float = float("inf")
    brightest: float = 0.0

    def accepts(self, signs: Signs) -> bool:
        """The quick test. A featureless sample never passes it, as a sparse picture and a blank one both give that."""
        return (
            self.frames > 0
            and signs.black <= self.black + _QUICK_MARGIN
            and signs.white <= self.white + _QUICK_MARGIN
            and signs.harsh <= self.harsh + _QUICK_MARGIN
            and signs.clash <= self.clash + _QUICK_MARGIN
            and signs.invalid == 0
            and signs.smooth < 1
        )

    def count(self, signs: Signs) -> None:
        self.frames += 1
        if signs.level < self.darkest:
            self.darkest = signs.level
        if signs.level > self.brightest:
            self.brightest = signs.level

    def widen(self, signs: Signs, blank_rows: float) -> None:
        for name in ("black", "white", "harsh", "clash"):
            setattr(self, name, max(getattr(self, name), getattr(signs, name)))
        self.blank_rows = max(self.blank_rows, blank_rows)

    @property
    def steady(self) -> bool:
        return self.frames >= _STEADY_FRAMES and self.black < 0.5 and self.darkest > _STEADY_RATIO * self.brightest


def judge_signs(signs: Signs, blank_rows: float, flat: bool, kind: Kind, baseline: Baseline) -> Finding | None:
    """`signs` are of the whole image. Only what no healthy stream was seen to do is an error."""

    def found(code: str, message: str, expected: str, *, sure: bool = False) -> Finding:
        severity: Severity = "error" if sure else "warning"
        return finding(code, message, severity=severity, expected=expected if baseline.frames else "a picture")

    if signs.invalid:
        # Depth sensors are often simulated with NaN where no ray returns.
        sure = kind == "colour" or (signs.invalid == 1 and baseline.steady)
        return found("not-finite", f"{signs.invalid:.1%} of the values are not finite", "none", sure=sure)
    for code, share, usual in (("black", signs.black, baseline.black), ("white", signs.white, baseline.white)):
        if share == 1:
            message = "all its values are 0" if kind == "depth" else f"the frame is all {code}"
            return found(code, message, f"at most {usual:.0%} {code}", sure=code == "black" and baseline.steady)
    if flat:
        return found("flat", "the frame has no edges: one colour, or only the background", "objects in view")
    harsher = signs.harsh > max(baseline.harsh + _HARSH_JUMP, baseline.harsh * _HARSH_FACTOR)
    clashing = signs.clash > max(baseline.clash + _CLASH_JUMP, baseline.clash * _CLASH_FACTOR)
    noise_alone = signs.clash > _CLASH_ALONE or signs.harsh > _HARSH_ALONE
    if (harsher or clashing) if baseline.frames else noise_alone:
        message = f"the frame looks like noise or uninitialised memory: {signs.harsh:.0%} of its steps are harsh"
        sure = baseline.frames >= _STEADY_FRAMES and clashing and signs.clash > _CLASH_ALONE
        return found("noise", message, f"at most {baseline.harsh:.0%}", sure=sure)
    if not baseline.frames:
        return None
    # A sky with no skybox is black too, and comes and goes; a stream that has shown none is held to that.
    if blank_rows > baseline.blank_rows + (_BLANK_JUMP if baseline.blank_rows else _ROWS_JUMP):
        return found("partly-written", f"{blank_rows:.0%} of the rows are blank", f"at most {baseline.blank_rows:.0%}")
    for code, share, usual in (("black", signs.black, baseline.black), ("white", signs.white, baseline.white)):
        if share > usual + _BLANK_JUMP:
            return found(code, f"{share:.0%} of the frame is {code}", f"at most {usual:.0%} {code}")
    return None
