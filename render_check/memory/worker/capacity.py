"""Making a few envs side by side, to see what each costs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.contexts.patching import Patches
from render_check.isolation import channel
from render_check.memory.events import Measured, Reading, TakesNumEnvs
from render_check.memory.worker.batch import parameters_of
from render_check.memory.worker.job import reporting, start_first
from render_check.memory.worker.sampler import Sampler

_ENVS = 4
# Another env is made only while there is room for this many of them.
_MARGIN = 4
_SETTINGS = (("quality", "shadowsize"), ("quality", "offsamples"), ("global_", "offwidth"), ("global_", "offheight"))


def run(folder: Path, arguments: dict[str, Any]) -> None:
    settings: dict[str, int] = {}
    _alter_models(arguments["changes"], settings)
    sampler, workloads = Sampler(), []
    before = sampler.read()
    channel.emit(folder, Measured("before", before))
    with reporting(folder):
        if (spec := getattr(arguments["measured"][0], "spec", None)) and "num_envs" in parameters_of(spec):
            channel.emit(folder, TakesNumEnvs())
            return
        for count in range(1, _ENVS + 1):
            workloads.append(start_first(folder, arguments)[0])
            workloads[-1].step()
            now = sampler.read()
            channel.emit(folder, Measured("along", {**now, "count": count, "settings": settings}))
            if not _has_room(before, now):
                break
            before = now


def _has_room(before: Reading, now: Reading) -> bool:
    devices = [(a, b) for a, b in zip(before["devices"], now["devices"]) if None not in (a["used"], b["used"])]
    pairs = [(now["ram"] - before["ram"], now["free_ram"]), *((b["used"] - a["used"], b["free"]) for a, b in devices)]
    return all(_MARGIN * cost <= free for cost, free in pairs)


def _alter_models(changes: dict[str, int], settings: dict[str, int]) -> None:
    """Change each model just before its GL buffers are made, and note in `settings` what it had and what it drew."""

    def altering(original: Callable[..., None]) -> Callable[..., None]:
        def create(context: Any, *args: Any) -> None:
            for part, name in _SETTINGS if args else ():
                section = getattr(args[0].vis, part)
                settings[name] = getattr(section, name)
                setattr(section, name, changes.get(name, settings[name]))
            original(context, *args)

        return create

    def measuring(original: Callable[..., None]) -> Callable[..., None]:
        def render(viewport: Any, *args: Any, **kwargs: Any) -> None:
            for side in ("width", "height"):
                settings[side] = max(settings.get(side, 0), getattr(viewport, side))
            original(viewport, *args, **kwargs)

        return render

    def patch(mujoco: ModuleType) -> None:
        patches.replace_method(mujoco.MjrContext, "__init__", altering)
        patches.replace(mujoco, {"mjr_render": measuring})

    patches = Patches()
    patches.apply({"mujoco": patch})
