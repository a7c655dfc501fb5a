"""What the user asked of the matrix, and the runs that follow from it."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from render_check.devices.choosing import DeviceChoice
from render_check.devices.targets import Target
from render_check.envs.spec import USER_ENV_SIZE, EnvSpec
from render_check.findings import InputError
from render_check.goldens.scenes import DEFAULT_SCENES, DEFAULT_SIZE, SCENES, SIZES
from render_check.matrix.patterns import BATCH, CONTROL, GOLDEN, PATTERNS
from render_check.matrix.plan import Case, RunPlan, Scenes, UserEnv
from render_check.renderers.table import APIS, CLASSIC, DEFAULT_APIS, RENDERERS, Renderer
from render_check.sim.cameras import Size

DEFAULT_FRAMES = 3
# Fewer, as each is drawn by every camera.
USER_ENV_FRAMES = 2
DEFAULT_WORKERS = 2
DEFAULT_TIMEOUT = 30.0
# Each job may hold three processes of 200 MB.
_MAX_DEFAULT_JOBS = 8


@dataclass(frozen=True)
class Options:
    """None, or an empty tuple, means the default, which may depend on `full` and on the device."""

    # Those that were named, in which "all" stands for every one that is installed.
    renderers: tuple[str, ...] = ()
    backend: str | None = None
    device: DeviceChoice = None
    apis: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    scenes: tuple[str, ...] = ()
    size: Size | None = None
    frames: int | None = None
    workers: int | None = None
    repeat: int | None = None
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    full: bool = False
    protect: bool = False
    monitor: bool = True
    strict: bool = False
    require_gpu: bool = False
    expect_gpus: int | None = None
    allow_gpu_stall: bool = False
    golden: Path | None = None
    env: EnvSpec | None = None
    other: EnvSpec | None = None
    # How this program was started, for the commands that repeat a case.
    program: str = "render-check"

    def __post_init__(self) -> None:
        if self.expect_gpus and self.device != "all":
            raise InputError("--expect-gpus goes with --device all")

    @property
    def renderer(self) -> Renderer:
        """Of the options that `for_each_renderer` gives."""
        return RENDERERS[self.renderers[0] if self.renderers else CLASSIC]

    def for_each_renderer(self) -> list[Options]:
        """Each has those of the named patterns and scenes that apply to its renderer. Raises if one applies to none."""
        own = self.env and self.env.renderer
        names = self.renderers or (own or CLASSIC,)
        if self.env and ("all" in names or len(names) > 1 or (own and names != (own,))):
            raise InputError(f"an env has one renderer{f', and that of {self.env.text} is {own}' if own else ''}")
        if self.env and self.env.api == "model" and names != (CLASSIC,):
            raise InputError("--model goes with the classic renderer")
        rows = [row for row in RENDERERS.values() if row.name in names or ("all" in names and row.api.installed())]
        if (self.backend or self.apis) and not any(row.is_classic for row in rows):
            raise InputError("--backend and --api go with the classic renderer")
        split = [replace(self, renderers=(row.name,)) for row in rows]
        for name in self.patterns:
            if not any(name in each._possible_patterns() for each in split):
                raise InputError(f"the pattern {name} {split[0]._why_impossible(name)}")
        for name in self.scenes:
            if not any(name in each._possible_scenes() for each in split):
                raise InputError(f"{rows[0].title} has no scene {name}; choose from {', '.join(rows[0].scenes)}")
        split = [each for each in split if not self.scenes or set(self.scenes) & set(each._possible_scenes())]
        return [
            replace(each, scenes=tuple(filter(each._possible_scenes().__contains__, self.scenes))) for each in split
        ]

    def _possible_scenes(self) -> tuple[str, ...]:
        return self.renderer.scenes or tuple(SCENES)

    def _possible_patterns(self) -> list[str]:
        return [name for name in PATTERNS if not self._why_impossible(name)]

    def _why_impossible(self, pattern: str) -> str:
        if pattern == GOLDEN and not (self.env and self.golden):
            return "needs --golden with --env or --model"
        if PATTERNS[pattern].needs_env and not (self.env and self.env.api == "env"):
            return "needs --env"
        if pattern == BATCH and (self.env or self.renderer.is_classic):
            return "is for the reference scenes in a renderer that draws batches, such as --renderer warp"
        return "" if pattern in (self.renderer.patterns or PATTERNS) else f"does not apply to {self.renderer.title}"

    def is_required(self, pattern: str) -> bool:
        return PATTERNS[pattern].required and pattern not in self.renderer.also_hazards

    @property
    def job_count(self) -> int:
        # One more than the cores, since a case leaves its core idle as it starts and ends.
        spare = 0 if self.env or not self.renderer.is_classic else 1
        return self.jobs or min(len(os.sched_getaffinity(0)) + spare, _MAX_DEFAULT_JOBS)

    @property
    def repeat_count(self) -> int:
        return self.repeat or (2 if self.full else 1)

    def api_names(self, has_renderer: bool = True) -> list[str]:
        if self.env:
            return [self.env.api]
        if not self.renderer.is_classic:
            return list(self.renderer.apis)
        # Where mujoco has no Renderer, the raw API is the one that its users have.
        wanted = self.apis or (APIS if self.full or not has_renderer else DEFAULT_APIS)
        return [name for name in APIS if name in wanted]

    def pattern_names(self) -> list[str]:
        wanted = (CONTROL, GOLDEN, *self.patterns) if self.patterns else PATTERNS
        return [name for name in self._possible_patterns() if name in wanted]

    def scene_names(self) -> tuple[str, ...]:
        scenes = self.scenes or self.renderer.scenes or (tuple(SCENES) if self.full else DEFAULT_SCENES)
        if len(scenes) > 1 or self.pattern_names() == [CONTROL]:
            return scenes
        # Two renderers of one model would hide a swap of textures.
        return (*scenes, next(name for name in self._possible_scenes() if name not in scenes))

    @property
    def recorded_sizes(self) -> tuple[Size, ...]:
        return self.renderer.sizes or SIZES

    def sizes(self) -> tuple[Size, ...]:
        return (self.size,) if self.size else self.recorded_sizes if self.full else (DEFAULT_SIZE,)

    def golden_sizes(self) -> list[Size]:
        """A size that has no goldens is judged beside the default size, which has."""
        return [size for size in self.sizes() if size in self.recorded_sizes] or [DEFAULT_SIZE]

    def plans(self, hardware: bool) -> list[tuple[RunPlan, Scenes | UserEnv]]:
        """What each pattern runs on. Each scene that was named, or with `full` each scene and size, leads once."""
        # With their parent, three workers make four processes on a GPU that may be shared.
        workers = self.workers or ((3 if hardware else 4) if self.full else DEFAULT_WORKERS)
        frames = self.frames or (6 if self.full else USER_ENV_FRAMES if self.env else DEFAULT_FRAMES)
        if self.env:
            return [(RunPlan(self.size or USER_ENV_SIZE, frames, workers), UserEnv(self.env, other=self.other))]
        scenes, sizes = self.scene_names(), self.sizes()
        leads = len(self.scenes) or (len(scenes) if self.full else 1)
        return [
            (
                RunPlan(sizes[turn % len(sizes)], frames, workers),
                Scenes(scenes[turn % leads :] + scenes[: turn % leads]),
            )
            for turn in range(max(leads, len(sizes)))
        ]

    def command(self, target: Target, case: Case) -> str:
        """The command line that runs just this case again."""
        plan, drawn = case.plan, case.drawn
        is_classic, usual_scenes = self.renderer.is_classic, self.renderer.scenes or DEFAULT_SCENES
        what = self.env.words() if self.env else ["--api", case.api] * is_classic
        if self.other:
            what += [
                "--other",
                self.other.text,
                *(word for each in self.other.arguments for word in ("--other-arg", each)),
            ]
        words = ["--backend" if is_classic else "--renderer", target.backend, *what, "--pattern", case.pattern]
        changed = {
            "--device": self.device is not None and target.device is not None and str(target.device),
            "--scene": isinstance(drawn, Scenes) and drawn.names != usual_scenes and ",".join(drawn.names),
            "--size": plan.size != (USER_ENV_SIZE if self.env else DEFAULT_SIZE) and "{}x{}".format(*plan.size),
            "--frames": plan.frames != (USER_ENV_FRAMES if self.env else DEFAULT_FRAMES) and str(plan.frames),
            "--workers": plan.workers != DEFAULT_WORKERS and str(plan.workers),
            "--repeat": self.repeat_count > 1 and str(self.repeat_count),
            "--timeout": self.timeout != DEFAULT_TIMEOUT and f"{self.timeout:g}",
            "--golden": self.golden is not None and str(self.golden.resolve()),
        }
        words += [word for flag, value in changed.items() if value for word in (flag, value)]
        if self.allow_gpu_stall and PATTERNS[case.pattern].stall_risk:
            words.append("--allow-gpu-stall")
        return f"{self.program} {shlex.join(words)}"
