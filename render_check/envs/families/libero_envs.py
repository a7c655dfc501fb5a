"""LIBERO, whose envs hold one of robosuite's. Its vector envs need no row."""

from __future__ import annotations

import runpy
from dataclasses import replace
from pathlib import Path
from typing import Any

from render_check.envs.families import other_envs
from render_check.envs.family import Catalogue
from render_check.sim.cameras import Size


def _tasks(suite: str) -> list[Path]:
    """In the order of LIBERO's benchmark, whose own module would import PyTorch."""
    import libero.libero as package

    folder, order = Path(package.get_libero_path("bddl_files")), Path(package.__file__).parent / "benchmark"
    if not (files := sorted((folder / suite).glob("*.bddl"))):
        suites = ", ".join(sorted({file.parent.name for file in folder.glob("*/*.bddl")}))
        raise LookupError(f"LIBERO has no suite {suite!r}; choose from {suites}")
    maps = [runpy.run_path(str(file))["libero_task_map"] for file in order.glob("libero_suite_task_map.py")]
    return [folder / suite / f"{name}.bddl" for each in maps for name in each.get(suite, ())] or files


def _make(name: str, size: Size, _seed: int, keywords: dict[str, Any]) -> Any:
    from libero.libero import envs

    suite, task = name.split("/")
    tasks = _tasks(suite)
    file = next((each for number, each in enumerate(tasks) if task in (str(number), each.stem)), None)
    if file is None:
        raise LookupError(f"{suite} has no task {task!r}; give its name, or a number from 0 to {len(tasks) - 1}")
    # The usual class overrules that keyword.
    kind = envs.OffScreenRenderEnv if keywords.get("has_offscreen_renderer", True) else envs.env_wrapper.ControlEnv
    usual = {"bddl_file_name": str(file), "camera_widths": size[0], "camera_heights": size[1], "ignore_done": True}
    return kind(**{**usual, **keywords})


ROWS = (
    replace(
        other_envs.ROWS[0],
        name="LIBERO",
        classes=("libero.libero.envs.env_wrapper:ControlEnv",),
        # Its tasks have half a dozen other cameras, which no policy sees.
        cameras=lambda env, size: {},
        catalogue=Catalogue(
            ("libero",),
            "libero_object/0",
            "libero.libero.envs",
            _make,
            name_pattern=r"\w+/[^/]+",
            rendering_off=("use_camera_obs=False", "has_offscreen_renderer=False"),
        ),
    ),
)
