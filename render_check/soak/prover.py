"""Drawing blocks of new states, each twice, with the reference frame after every block, and telling what is wrong."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from render_check.findings import CannotCheck, Finding
from render_check.goldens.scenes import GOLDEN_POSES
from render_check.isolation import channel
from render_check.soak import proof
from render_check.soak.events import FROM_THE_START, Counts, FirstLook, Found, SoakTask, WrongFrame
from render_check.soak.proof import REFERENCE, Drawn
from render_check.soak.subjects import Env, SceneSubject, Subject

MOST_EVIDENCE = 8


class Prover:
    def __init__(self, folder: Path, task: SoakTask, counts: Counts) -> None:
        self._folder, self._task, self._counts = folder, task, counts
        self._subject: Subject = (Env if task.env else SceneSubject)(task, self._found)
        # The time from which the frames' times are counted.
        self.started = time.monotonic()
        self._references: dict[str, Drawn] = {}
        self._soaked: set[str] = set()
        self._told: set[tuple[str, str | None, str]] = set()
        self._evidence = self._last_found = 0
        # The seconds of the very first frame, which compiles shaders and says nothing of the pace.
        self._warm_up = 0.0
        # Whether the latest reference frame was wrong, and stayed so.
        self._is_broken = False
        self._last: Drawn | None = None

    def _count_frame(self) -> None:
        self._counts.frame += 1

    def _draw(self, state: int) -> Drawn:
        counts, began = self._counts, time.monotonic()
        self._count_frame()
        frame = self._subject.draw(state)
        now = time.monotonic()
        counts.drawing_seconds += now - began
        counts.seconds = now - self.started
        return Drawn(counts.frame, began - self.started, state, *frame)

    def open(self) -> None:
        self._subject.open()
        self._counts.renderers += 1
        if (name := self._subject.name) in self._references:
            self._prove([])
            return
        first = self._references[name] = self._draw(REFERENCE)
        self._warm_up = self._warm_up or self._counts.drawing_seconds
        if self._task.env:
            self._references[name] = self._confirm(first)
        else:
            drawn = [first, *map(self._draw, GOLDEN_POSES[1:])]
            poses = {pose: channel.store(self._folder, each.images[name]) for pose, each in zip(GOLDEN_POSES, drawn)}
            channel.emit(self._folder, FirstLook(name, poses, first.frame))

    def _confirm(self, first: Drawn) -> Drawn:
        """An env's first frame has no golden. If it alone were wrong, every later one would get the blame."""
        second = self._draw(REFERENCE)
        if first.witness != second.witness or proof.same(first, second):
            return first
        third = self._draw(REFERENCE)
        for right, wrong in ((first, second), (second, first)):
            if proof.same(right, third):
                self._tell([wrong], 0, right, wrong, lasts=False)
                self._counts.checked += 3
                self._counts.faulty += 1
                return right
        return first

    def renew(self) -> None:
        self._subject.close()
        self.open()

    def prove_the_rest(self) -> None:
        """However short a soak is, it draws new states of everything that it was asked for."""
        while len(self._soaked) < max(1, len(self._task.scenes)):
            if self._subject.name in self._soaked:
                self.renew()
            self.prove_block()
        self._prove([])

    def close(self) -> None:
        self._subject.close()

    def check_rays(self) -> None:
        self._counts.ray_checks += self._subject.check_rays(self._count_frame)

    def _is_right(self, reference: Drawn) -> bool:
        first = self._references[self._subject.name]
        self._counts.references += 1
        return first.witness != reference.witness or proof.same(first, reference)

    def prove_block(self) -> None:
        counts = self._counts
        self._prove(self._subject.new_block((counts.drawing_seconds - self._warm_up) / (counts.frame - 1)))
        self._soaked.add(self._subject.name)

    def _prove(self, states: Sequence[int]) -> None:
        counts, block = self._counts, [*map(self._draw, states), self._draw(REFERENCE)]
        pairs, reference = proof.pairs_of(block), self._references[self._subject.name]
        comparable = [(first, second) for first, second in pairs if first.witness == second.witness]
        disagreeing = [pair for pair in comparable if not proof.same(*pair)]
        is_right = self._is_right(block[-1])
        lasts = not is_right and (self._is_broken or not self._is_right(self._draw(REFERENCE)))
        needs_third = not (lasts and self._is_broken) and (lasts or disagreeing)
        again = {state: self._draw(state) for state in dict.fromkeys(states)} if needs_third else {}
        faults = proof.passing_faults(disagreeing, again, block) if again else []
        # Where the monitor has found a fault, that is why the frames do not repeat.
        if self._task.env and pairs and not counts.states and not self._last_found:
            self._judge_first_episode(block, pairs, faults)
        if lasts and self._is_broken:
            spoiled = block
        elif lasts:
            place = proof.first_of_lasting(block, again)
            # No right frame of its own state may ever have been drawn.
            right, wrong = next((pair for pair in disagreeing if pair[1] is block[place]), (reference, block[-1]))
            self._tell(block, place, right, wrong, lasts=True)
            spoiled = block[place:]
        else:
            faults += [(block[-1], reference)] * (not is_right)
            for wrong, right in faults:
                self._tell(block, wrong.frame - block[0].frame, right, wrong, lasts=False)
            spoiled = [wrong for wrong, _ in faults]
        faulty = {each.frame for each in spoiled}
        faulty |= self._tell_looks(block, faulty)
        unproved = proof.unproved_in(block, reference) - faulty
        counts.faulty += len(faulty)
        counts.checked += len(block) - len(unproved)
        counts.unproved += len(unproved)
        counts.states += len(pairs)
        self._is_broken, self._last = lasts, block[-1]

    def _tell_looks(self, block: list[Drawn], known: set[int]) -> set[int]:
        """Of the frames that drawing again has not shown to be wrong. Returns those that are wrong by their looks."""
        doubted = [(each, found) for each in block for found in each.looks if each.frame not in known]
        wrong = [(each, found) for each, found in proof.wrong_by_their_looks(block) if each.frame not in known]
        for each, found in wrong or doubted:
            self._tell_once(replace(found, message=f"frame {each.frame:,}, {found.message}"), each.frame, each.seconds)
        return {each.frame for each, _ in wrong}

    def _judge_first_episode(
        self, block: list[Drawn], pairs: list[tuple[Drawn, Drawn]], faults: list[tuple[Drawn, Drawn]]
    ) -> None:
        """An env has no golden. Drawing it twice proves nothing if it is never the same, or always."""
        if sum(first.witness != second.witness for first, second in pairs) > len(pairs) / 2 or len(faults) > len(pairs):
            fix = "Draw all its randomness from the seed of reset(), or turn the randomisation off with --env-arg."
            raise CannotCheck("the env does not repeat under a seed, so its frames cannot be proved", fix)
        if blank := proof.blank_throughout(block):
            found = replace(blank, severity="error", cause=FROM_THE_START, step=1, time=0.0)
            channel.emit(self._folder, Found(found))
        elif all(proof.same(block[0], each) for each in block):
            fix = "Check that its images follow its state, with `render-check --env` or render_check.guard."
            raise CannotCheck("the env's picture never changes, so its frames cannot be proved", fix)

    def _tell(self, block: list[Drawn], place: int, right: Drawn, wrong: Drawn, *, lasts: bool) -> None:
        """Of the frame at that place in the block, whose fault `right` and `wrong` show."""
        first, before = block[place], block[place - 1] if place else self._last
        self._evidence += 1
        if self._evidence <= MOST_EVIDENCE:
            stream = proof.differing_stream(right, wrong) or next(iter(right.images))
            images = [each.images.get(stream) if each else None for each in (right, wrong, before)]
            good, bad, earlier = (None if image is None else channel.store(self._folder, image) for image in images)
            assert good
            channel.emit(
                self._folder, WrongFrame(first.frame, first.seconds, stream, good, bad or good, lasts, earlier)
            )

    def _found(self, found: Finding) -> None:
        counts = self._counts
        if found.severity == "error" and self._last_found != counts.frame and not self._is_broken:
            self._last_found = counts.frame
            counts.faulty += 1
        self._tell_once(found, counts.frame, counts.seconds)

    def _tell_once(self, found: Finding, frame: int, seconds: float) -> None:
        if (kind := (found.code, found.key, found.severity)) not in self._told:
            self._told.add(kind)
            channel.emit(self._folder, Found(replace(found, step=frame, time=round(max(0.0, seconds), 3))))
