"""A soak's worker. It draws blocks of new states, each twice, with the reference frame after every block."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from render_check.contexts.pinning import pin_device
from render_check.devices.probe import tell_device
from render_check.envs.making import import_env_module
from render_check.findings import CannotCheck, Finding
from render_check.goldens.scenes import GOLDEN_POSES
from render_check.isolation import channel
from render_check.isolation.events import Done, MayCompile, Phase
from render_check.isolation.preload_mujoco import import_in_users_order, import_with_gl
from render_check.memory.events import Reading
from render_check.memory.worker.room import half_gone
from render_check.memory.worker.sampler import Sampler
from render_check.renderers.starting import note_slow_renderers
from render_check.renderers.table import APIS
from render_check.soak import proof
from render_check.soak.events import FROM_THE_START, Counting, Counts, FirstLook, Found, Refused, Task, WrongFrame
from render_check.soak.load import Training
from render_check.soak.proof import REFERENCE, Drawn
from render_check.soak.subjects import Env, Scenes, Subject

STARTING = "starting"
MOST_EVIDENCE = 8
# The shares of the time that go to new renderers, to the rays and to reading the memory.
_RENEWING, _RAYS, _MEMORY = 0.04, 0.02, 0.01
UNPROVED = "the env did not repeat their states, or its picture stood still"
_FIX_FOR_UNPROVED = "Draw all its randomness from the seed of reset(), and check its images with render_check.guard."


def run(folder: Path, task: Task) -> None:
    with channel.reporting_errors(folder, (Exception, SystemExit)):
        try:
            _start_and_soak(folder, task)
        except CannotCheck as refusal:
            channel.emit(folder, Refused(str(refusal), refusal.details))
    channel.emit(folder, Done())


def _start_and_soak(folder: Path, task: Task) -> None:
    channel.emit(folder, Phase(STARTING, may_wait=True))
    counts = Counts.create(folder)
    channel.emit(folder, Counting(folder))
    pin_device()
    if task.env:
        with import_in_users_order():
            import_env_module(task.env)
    else:
        import_with_gl(APIS[task.api].module)
    note_slow_renderers(folder)
    if task.load:
        channel.emit(folder, MayCompile())  # PyTorch's import and CUDA's start can each take half a minute
    training = Training(task.gpu_uuid, counts, task.workers) if task.load else None
    _Soak(folder, task, counts).run(lambda: training.error if training else "")
    if training:
        training.stop()


class _Chore:
    """Work that is done as often as it can be within its share of the time."""

    def __init__(self, work: Callable[[], None], share: float, due: float = 0.0) -> None:
        self._work, self._share, self._due = work, share, due

    def do_if_due(self) -> None:
        if (began := time.monotonic()) >= self._due:
            self._work()
            self._due = began + (time.monotonic() - began) / self._share


class _Soak:
    def __init__(self, folder: Path, task: Task, counts: Counts) -> None:
        self._folder, self._task, self._counts = folder, task, counts
        self._subject: Subject = (Env if task.env else Scenes)(task, self._found)
        self._sampler, self._started = Sampler(), time.monotonic()
        self._gpus = self._sampler.gpus_that_may_be(task.gpu_uuid)
        self._references: dict[str, Drawn] = {}
        self._soaked: set[str] = set()
        self._told: set[tuple[str, str | None, str]] = set()
        self._evidence = self._last_found = 0
        # The seconds of the very first frame, which compiles shaders and says nothing of the pace.
        self._warm_up = 0.0
        # Whether the latest reference frame was wrong, and stayed so.
        self._is_broken = False
        self._last: Drawn | None = None
        self._first_reading: Reading | None = None

    def run(self, load_problem: Callable[[], str]) -> None:
        task, counts = self._task, self._counts
        self._open()
        tell_device(self._folder)
        channel.emit(self._folder, Phase("rendering"))
        # From here on, a driver that spins is as stalled as one that sleeps.
        channel.emit(self._folder, MayCompile(still=False))
        self._started = time.monotonic()
        chores = [_Chore(self._renew, _RENEWING), _Chore(self._check_rays, _RAYS), _Chore(self._read_memory, _MEMORY)]
        while time.monotonic() - self._started < task.seconds and (not task.frames or counts.frame < task.frames):
            self._prove_block()
            if problem := load_problem():
                raise CannotCheck(problem)
            for chore in chores:
                chore.do_if_due()
        # However short it is, it draws new states of everything that it was asked for.
        while len(self._soaked) < max(1, len(task.scenes)):
            if self._subject.name in self._soaked:
                self._renew()
            self._prove_block()
        self._prove([])
        self._read_memory()
        self._subject.close()
        if counts.unproved > counts.checked:
            frames = f"{counts.unproved:,} of {counts.unproved + counts.checked:,} frames"
            raise CannotCheck(f"{frames} could not be proved, as {UNPROVED}", _FIX_FOR_UNPROVED)

    def _count_frame(self) -> None:
        self._counts.frame += 1

    def _draw(self, state: int) -> Drawn:
        counts, began = self._counts, time.monotonic()
        self._count_frame()
        frame = self._subject.draw(state)
        now = time.monotonic()
        counts.drawing_seconds += now - began
        counts.seconds = now - self._started
        return Drawn(counts.frame, began - self._started, state, *frame)

    def _open(self) -> None:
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

    def _renew(self) -> None:
        self._subject.close()
        self._open()

    def _check_rays(self) -> None:
        self._counts.ray_checks += self._subject.check_rays(self._count_frame)

    def _read_memory(self) -> None:
        reading = self._sampler.read()
        self._counts.ram, self._counts.gpu = reading["ram"], -1 if reading["gpu"] is None else reading["gpu"]
        self._first_reading = self._first_reading or reading
        if name := half_gone(self._first_reading, reading, self._task.workers, self._gpus):
            fix = "Look for a leak with `render-check memory`, and mend that first."
            raise CannotCheck(f"the soak was stopped, because half of the {name} that was free has gone", fix)

    def _is_right(self, reference: Drawn) -> bool:
        first = self._references[self._subject.name]
        self._counts.references += 1
        return first.witness != reference.witness or proof.same(first, reference)

    def _prove_block(self) -> None:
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
        if self._task.env and pairs and not counts.states and not counts.faulty:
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
