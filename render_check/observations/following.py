"""One picture of one env from frame to frame: whether it is this step's render, and if not, what went wrong."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Iterator, NamedTuple

import numpy as np

from render_check.findings import Finding
from render_check.frames.arrays import is_blank_but_for_a_block, is_one_colour, is_padded
from render_check.frames.colours import ROUNDING
from render_check.frames.pixels import Array
from render_check.observations import conventions, faults
from render_check.observations.candidates import Candidates
from render_check.observations.matching import Match, match_of
from render_check.observations.reads import MOST_CALLS, Moment, Read
from render_check.observations.residues import Residue, resembles
from render_check.observations.stuck import StuckBlocks
from render_check.observations.trace import Trace

# Once a stream has been up to date for this many moving frames, a late one cannot be meant.
_FRESH_FRAMES = 3
# A camera may be slower than its robot, but does not go this many steps without drawing.
_LONGEST_PAUSE = 100
# Where the fit leaves more than rounding over, part of a frame may be like the last by chance, but not this often.
_MIXTURES = 4
# A cut-out may hide all that a bare scene shows, and a jitter burn it out, but not this often in a row.
_BLANKS = 12
# Of the picture, what added noise, a blur or a JPEG may leave over in one place and in one colour.
_SPECK = 0.004
# Of a side. On a black background a cut-out blanks whole lines too, but takes no more than this from them.
_WIDE = 0.5
# Of a side, what a band of noise covers.
_ACROSS = 0.9
# The changes of state after which a camera that has not moved is called fixed.
_MOVES = 8


class Occasion(NamedTuple):
    """What holds for all pictures of one env in one call."""

    env: int
    candidates: Candidates
    is_observation: bool
    opens_episode: bool
    # The steps by which it is declared to lag, and whether it may lag by any.
    delay: int
    may_be_late: bool
    fix_for_lag: str


def _has_one_colour(read: Read) -> bool:
    """In its middle, which no ordinary crop leaves out."""
    rows, columns = (side // 4 for side in read.shape[:2])
    return is_one_colour(read.pixels[rows : -rows or None, columns : -columns or None])


def _dead_block(residue: Residue) -> Finding:
    return faults.dead_block(float(residue.patch.mean()), is_band=residue.band > _WIDE / 2)


def _counted(suspicions: float, *, is_suspect: bool, is_clear: bool) -> float:
    """A frame that is wholly some read ends a run of suspicions. One that says nothing only weakens it."""
    return suspicions + 1 if is_suspect else 0 if is_clear else max(suspicions - 0.5, 0)


class Follower:
    def __init__(self, trace: Trace, fellows: list[Follower]) -> None:
        """`fellows` has those of the same picture in all envs."""
        self.trace, self._fellows = trace, fellows
        fellows.append(self)
        # The read that its last image was, whether that image is this call's, and whether tracing accounts for it.
        self.read: Read | None = None
        self.is_proved = self.is_explained = self._is_lost = False
        self.age, self._size = 0, (2, 2)
        self._content, self._drawn = b"", b""
        self._returned: Moment | None = None
        self._fresh = self._late = self._repeats = self._pause = self._moves = self._blanks = 0
        self._mixtures = self._doubts = self._refusals = 0.0
        # The first of the old reads that its latest images may have been.
        self._suspected: Read | None = None
        self._poses: set[bytes] = set()
        self._blank_blocks, self._noisy_blocks = StuckBlocks(), StuckBlocks()

    def passes(self, read: Read, image: Array, frame: int, *, is_observation: bool) -> bool:
        """The quick test, of an image that is expected to be this read."""
        memory = image.ravel("K")
        content = memory.tobytes()
        # Something small may have moved between the points.
        if (content == self._content and read.content != self._drawn) or not self.trace.passes(
            read, image, memory, frame
        ):
            return False
        if memory.dtype.kind == "f" and not math.isfinite(memory.max()):
            return False
        present = read.present() if is_observation else None
        if present and read.moment and self._is_early(read.moment, present):
            return False
        self.read, self._content, self._drawn, self._returned = read, content, read.content, present
        self.is_proved = self.is_explained = True
        return True

    @property
    def unplaced_crop(self) -> tuple[int, ...] | None:
        """The size, in the render's pixels, of a crop that its image may be at any place."""
        way = self.trace.way
        if not way or not self.trace.is_settled:
            return self._size
        sides = np.diff(way.fit.rectangle)[::2] * way.fit.turned_size
        return tuple(max(round(each), 2) for each in sides) if self.trace.habits.has_seen("place") else None

    def put_off(self) -> None:
        self.is_proved = self.is_explained = False
        self._returned = None

    @property
    def is_doubted(self) -> bool:
        """Whether a run of suspicions has begun, which the next frames will bear out or end."""
        runs = max(self._doubts, self._mixtures), self._refusals
        return any(1 <= each < _MIXTURES for each in runs) or 0 < self._blanks < _BLANKS

    def repeats(self, image: Array) -> bool:
        return image.ravel("K").tobytes() == self._content

    def examine(self, image: Array, occasion: Occasion) -> list[Finding]:
        was_guess = self.trace.is_guess
        has_no_way = was_guess or not self.trace.is_settled
        is_blank = has_no_way and is_blank_but_for_a_block(image)
        is_blank = is_blank and not any(map(_has_one_colour, occasion.candidates.latest))
        self._blanks = (self._blanks + 1) * is_blank
        if is_blank and (is_padded(image) or self._blanks >= _BLANKS):
            self.put_off()
            return [faults.blank_but_for_a_block()]
        found = self._examine(image, occasion)
        self.is_proved &= not self.trace.is_guess
        return [] if was_guess or self.trace.is_guess else found

    def _examine(self, image: Array, occasion: Occasion) -> list[Finding]:
        trace, returned = self.trace, self._returned
        last = self._suspected if self._doubts and self._is_augmented else self.read if self.age else None
        candidates = replace(occasion.candidates, last=last if occasion.is_observation else None)
        own = next((read for read in candidates.latest if read.camera == trace.camera), None)
        is_repeat, has_moved = self.repeats(image), bool(own and own.content != self._drawn)
        repeats, self._pause = self._repeats + has_moved, (self._pause + 1) * is_repeat
        self._repeats = repeats * is_repeat
        self._content, self._drawn = image.ravel("K").tobytes(), own.content if own else b""
        self.put_off()
        self._size, self._doubts = image.shape[:2], self._doubts * (not occasion.opens_episode)
        self.age, match = 0, match_of(trace, image, candidates, was_lost=self._is_lost)
        # One rough fit among images that fit nothing is chance.
        self._is_lost = match is not None and (not match.residue or (self._is_lost and match.residue.foreign > 0))
        is_clear = bool(match and match.residue and not match.residue.foreign and "blend" not in match.departures)
        if match and match.residue:
            self._mixtures = _counted(self._mixtures, is_suspect=bool(match.partly), is_clear=is_clear)
        if not (match and match.residue) and (trace.is_rough or not trace.is_settled):
            self.is_explained = any(resembles(image, each) for each in candidates.latest)
        # What is blank is for the pixel rules, which know of delays and padding.
        if match is None or (is_one_colour(image) and not (match.residue and match.residue.is_exact)):
            return []
        if match.residue is None or not trace.way:
            # Augmentation that no way repeats still leaves a likeness.
            is_excused = self.is_explained and trace.habits.is_seen and not self._pause
            return list(self._of_departures(match, occasion)) if trace.is_settled and not is_excused else []
        read, before = match.residue.read, self.read
        self._repeats = repeats if read is before else self._repeats
        found = list(self._of_departures(match, occasion))
        is_refused = any(each.severity == "error" for each in found)
        self._refusals = _counted(self._refusals, is_suspect=is_refused, is_clear=not match.partly)
        if match.partly or is_refused:
            lasted = max(self._refusals, 0 if match.partly else trace.habits.change_has_lasted(occasion.env))
            is_unproved = lasted < _MIXTURES and self._may_fit_by_chance(match)
            self.is_explained = bool(match.partly) or is_unproved
            return [each for each in found if each.code == "stale" or not is_unproved]
        fits_as_usual = trace.leftovers.is_usual_outside_patch(match.residue)
        trace.learn_from(match.residue, match.departures)
        self.read, self.is_explained, self._returned = read, True, returned
        # A bare stretch of one frame is often like some stretch of another.
        if trace.habits.has_seen("place") and read not in candidates.latest and not match.residue.is_anchored:
            return found
        if (age := candidates.age_of(read)) is None:
            return [faults.wrong_env(read.env)] if trace.is_settled else []
        self.age = age
        if occasion.is_observation and not trace.habits.has_seen("blend"):
            found += filter(None, [self._of_timing(read, before, occasion, has_moved)])
        # Beneath augmentation, an earlier frame is now and then the nearer by chance.
        may_be_chance = self._is_augmented or (
            not match.residue.is_exact and (trace.habits.is_seen or trace.began_exact)
        )
        self._suspected = self._suspected if self._doubts else read
        self._doubts = _counted(self._doubts, is_suspect=bool(found), is_clear=is_clear)
        cannot_wait = occasion.opens_episode and not match.residue.is_far_off
        if found and may_be_chance and self._doubts < _MIXTURES and not cannot_wait:
            return []
        # Until a departure has become a habit, it may be the start of a fault.
        is_usual = fits_as_usual and all(trace.habits.has(kind) for kind in match.departures)
        self.is_proved = trace.is_settled and is_usual and not found
        self._note_pose(read, before)
        return found if trace.is_settled else []

    def _of_departures(self, match: Match, occasion: Occasion) -> Iterator[Finding]:
        trace, residue, departures = self.trace, match.residue, dict(match.departures)
        assert trace.way
        # One rough match with the read before may be chance, and equal bytes are not.
        if (
            departures.keys() & {"other", "patch"}
            and self._is_frozen(occasion)
            and (self._pause or self._is_sure(match))
        ):
            yield faults.frozen()
            return
        if match.partly:
            is_beyond_doubt = trace.is_exact and not trace.habits.is_seen and not departures
            if self._mixtures >= (1 if is_beyond_doubt else _MIXTURES):
                yield faults.partly_old()
            return
        is_sure = self._is_sure(match)
        may_be_band = "patch" in departures and (is_sure or not trace.habits.is_seen)
        if residue and (block := self._of_block(residue, may_be_band=may_be_band and trace.fitted > 1)):
            yield block
            return
        if "order" in departures and trace.habits.has_seen("colours"):
            departures["colours"] = departures.pop("order")
        if residue and departures.keys() & {"order", "scale"}:
            yield faults.convention_changed(str(trace.way), str(residue.way))
            return
        is_grain = trace.leftovers.is_loose and bool(
            residue and (residue.patch.mean() < _SPECK or (trace.leftovers.is_lossy and not residue.patch_is_blank))
        )
        changes = trace.habits.changes(
            occasion.env, departures, opens_episode=occasion.opens_episode, is_sure=is_sure, is_grain=is_grain
        )
        if not changes:
            if not residue and not self.is_explained and trace.habits.kinds in ([], ["other"]):
                yield faults.lost(str(trace.way), severity="warning")
        elif residue and "camera" in changes:
            yield faults.convention_changed("from one camera", f"from the camera {residue.read.viewpoint.name!r}")
        elif residue and {"turn", "place", "colours"}.intersection(changes):
            now = str(residue.way)
            yield faults.convention_changed(
                str(trace.way), f"changed in its {changes[0]}" if now == str(trace.way) else now
            )
        elif residue and "patch" in changes and residue.patch_is_block:
            yield _dead_block(residue)
        else:
            yield faults.lost(str(trace.way))

    def _of_block(self, residue: Residue, *, may_be_band: bool) -> Finding | None:
        """No cut-out stays in its place, or reaches from side to side."""
        has_patch = bool(residue.patch.any())
        is_noisy = has_patch and residue.patch_is_noise
        is_blank = has_patch and not is_noisy and residue.patch_is_blank
        if self._blank_blocks.is_stuck(residue, has_block=is_blank) or (may_be_band and residue.band > _WIDE):
            return _dead_block(residue)
        is_band = is_noisy and max(residue.patch.mean(axis).max() for axis in (0, 1)) > _ACROSS
        if self._noisy_blocks.is_stuck(residue, has_block=is_noisy) or is_band:
            return faults.noisy_block(float(residue.patch.mean()))
        return None

    def _is_sure(self, match: Match) -> bool:
        """Whether the fit explains the image but for rounding, and for a blank block."""
        residue = match.residue
        # A cut-out may by chance look like the darker of two frames.
        if not residue or residue.rest >= ROUNDING / 2 or "blend" in match.departures:
            return False
        is_placed = not self.trace.habits.has_seen("place") or residue.is_anchored
        return is_placed and (residue.patch_is_blank or not residue.patch.any())

    def _may_fit_by_chance(self, match: Match) -> bool:
        """Whether one such fit is no proof, so that what it says has to last."""
        trace, residue = self.trace, match.residue
        assert residue
        if residue.is_exact:
            return False
        if residue.richness < 1 and residue.way is not trace.way:
            return True
        return self._is_augmented or trace.habits.has("patch") or (trace.habits.is_seen and not self._is_sure(match))

    @property
    def _is_augmented(self) -> bool:
        """In several ways at once."""
        return len(set(self.trace.habits.kinds) - {"other"}) > 1

    def _cannot_be_late(self) -> bool:
        return any(each._fresh >= _FRESH_FRAMES and not each._late for each in self._fellows)

    def _is_frozen(self, occasion: Occasion) -> bool:
        if not occasion.is_observation or occasion.may_be_late:
            return False
        is_long = self._repeats >= MOST_CALLS + occasion.delay or self._pause > _LONGEST_PAUSE
        return is_long or (self._repeats > 0 and self._cannot_be_late())

    def _is_early(self, drawn: Moment, present: Moment) -> bool:
        """Whether it was drawn before this step's physics. By the state too, since a replay's clock does not run."""
        returned = self._returned
        if drawn[1] == present[1] or returned is None:
            return False
        return drawn[1] == returned[1] or drawn[0] <= returned[0] < present[0]

    def _of_timing(self, read: Read, before: Read | None, occasion: Occasion, has_moved: bool) -> Finding | None:
        drawn, present = read.moment, read.present()
        if drawn is None or present is None:
            return None
        is_early, self._returned = self._is_early(drawn, present), present
        if occasion.opens_episode and read.is_left_behind and before and before.moment and before.moment[1] == drawn[1]:
            return faults.old_poses()
        if occasion.may_be_late or (occasion.delay and self.age <= occasion.delay):
            return None
        if drawn[1] != present[1] and (occasion.opens_episode or read.from_last_episode):
            return faults.previous_episode() if read.from_last_episode or drawn[0] > present[0] else None
        if drawn[1] == present[1] or not (is_early or self.age):
            self._fresh += has_moved and not occasion.opens_episode
            return None
        if self._is_frozen(occasion):
            return faults.frozen()
        is_fault = self._cannot_be_late()
        self._late += not is_fault
        return faults.lagging(self.age, occasion.fix_for_lag, is_fault=is_fault)

    def _note_pose(self, read: Read, before: Read | None) -> None:
        if self._moves < _MOVES and before and before.moment and read.moment:
            self._poses.add(read.viewpoint.fixed_pose)
            states = [np.frombuffer(each[1]).round(3) for each in (before.moment, read.moment)]
            self._moves += not np.array_equal(states[0], states[1])

    def of_camera(self, key: str) -> Iterator[Finding]:
        """What is told once."""
        viewpoint = self.read.viewpoint if self.read else None
        if viewpoint is None:
            return
        is_fixed = self._moves >= _MOVES and self._poses == {viewpoint.fixed_pose} and viewpoint.fixed_pose
        if is_fixed and conventions.says_it_rides(key, viewpoint):
            yield faults.camera_not_moving(viewpoint.name)
        if viewpoint.markers:
            yield faults.markers_shown(viewpoint.markers)
        if viewpoint.collision_shapes:
            yield faults.collision_shapes_shown(viewpoint.collision_shapes)
