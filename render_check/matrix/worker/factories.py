"""Making the user's env, as they would."""

import functools
import importlib
import importlib.util
import inspect
import operator
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.matrix.scenes import Size
from render_check.matrix.subjects import Subject

_MODULES = {"gym": "gymnasium", "dm_control": "dm_control.suite", "robosuite": "robosuite", "model": "mujoco"}


@functools.cache
def _import_file(source: str) -> ModuleType:
    path = Path(source)
    sys.path.insert(0, str(path.parent))
    # Under its own name where that is free, so that its classes can be pickled.
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "render_check_factory"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{source} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_subject(subject: Subject) -> ModuleType:
    sys.argv = [subject.source]  # for modules that parse it as they are imported
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    if subject.kind == "file":
        return _import_file(subject.source)
    return importlib.import_module(_MODULES.get(subject.kind, subject.source))


def make_env(subject: Subject, size: Size, seed: int) -> Any:
    module, keywords = import_subject(subject), subject.keywords()
    if subject.kind == "gym":
        return module.make(
            subject.source, **{"render_mode": "rgb_array", **_gym_size(module, subject.source, size), **keywords}
        )
    if subject.kind == "dm_control":
        return module.load(*subject.source.split("/"), task_kwargs={"random": seed, **keywords})
    if subject.kind == "robosuite":
        robots = ["Panda"] * (2 if subject.source.startswith("TwoArm") else 1)
        usual = {"robots": robots, "has_renderer": False, "camera_widths": size[0], "camera_heights": size[1]}
        return module.make(subject.source, **{**usual, "ignore_done": True, **keywords})
    return operator.attrgetter(subject.factory)(module)(**keywords)


def _gym_size(gymnasium: Any, name: str, size: Size) -> dict[str, int]:
    """Only MuJoCo envs take a size."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    entry = gymnasium.registry[name].entry_point if name in gymnasium.registry else None
    creator = gymnasium.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry
    sized = inspect.isclass(creator) and any(base.__name__ == "MujocoEnv" for base in creator.__mro__)
    return {"width": size[0], "height": size[1]} if sized else {}
