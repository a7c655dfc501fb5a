"""What the user asked of the matrix, and the runs that follow from it."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from render_check.apis.table import APIS, DEFAULT_APIS
from render_check.devices.targets import DeviceChoice, Target
from render_check.envs.spec import USER_ENV_SIZE, EnvSpec
from render_check.findings import InputError
from render_check.goldens.scenes import DEFAULT_SCENES, DEFAULT_SIZE, SCENES, SIZES
from render_check.matrix.patterns import CONTROL, GOLDEN, PATTERNS
from render_check.matrix.plan import Case, RunPlan, Scenes, UserEnv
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
    allow_gpu_stall: bool = False
    golden: Path | None = None
    env: EnvSpec | None = None
    other: EnvSpec | None = None
    # How this program was started, for the commands that repeat a case.
    program: str = "render-check"

    @property
    def job_count(self) -> int:
        # One more than the cores, since a case leaves its core idle as it starts and ends.
        spare = 0 if self.env else 1
        return self.jobs or min(len(os.sched_getaffinity(0)) + spare, _MAX_DEFAULT_JOBS)

    @property
    def repeat_count(self) -> int:
        return self.repeat or (2 if self.full else 1)

    def api_names(self, has_renderer: bool = True) -> list[str]:
        if self.env:
            return [self.env.api]
        # Where mujoco has no Renderer, the raw API is the one that its users have.
        wanted = self.apis or (APIS if self.full or not has_renderer else DEFAULT_APIS)
        return [name for name in APIS if name in wanted]

    def pattern_names(self) -> list[str]:
        api = self.env.api if self.env else ""
        possible = [name for name, each in PATTERNS.items() if api == "env" or not each.needs_env]
        possible = [name for name in possible if name != GOLDEN or (self.env and self.golden)]
        if impossible := [name for name in self.patterns if name not in possible]:
            need = "--golden with --env or --model" if impossible[0] == GOLDEN else "--env"
            raise InputError(f"the pattern {impossible[0]} needs {need}")
        return [name for name in possible if not self.patterns or name in (CONTROL, GOLDEN, *self.patterns)]

    def scene_names(self) -> tuple[str, ...]:
        scenes = self.scenes or (tuple(SCENES) if self.full else DEFAULT_SCENES)
        if len(scenes) > 1 or self.pattern_names() == [CONTROL]:
            return scenes
        # Two renderers of one model would hide a swap of textures.
        return (*scenes, next(name for name in SCENES if name not in scenes))

    def sizes(self) -> tuple[Size, ...]:
        return (self.size,) if self.size else SIZES if self.full else (DEFAULT_SIZE,)

    def golden_sizes(self) -> list[Size]:
        """A size that has no goldens is judged beside the default size, which has."""
        return [size for size in self.sizes() if size in SIZES] or [DEFAULT_SIZE]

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
        what = self.env.words() if self.env else ["--api", case.api]
        if self.other:
            what += [
                "--other",
                self.other.text,
                *(word for each in self.other.arguments for word in ("--other-arg", each)),
            ]
        words = ["--backend", target.backend, *what, "--pattern", case.pattern]
        changed = {
            "--device": self.device is not None and target.device is not None and str(target.device),
            "--scene": isinstance(drawn, Scenes) and drawn.names != DEFAULT_SCENES and ",".join(drawn.names),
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
