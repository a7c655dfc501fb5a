"""Making the user's env, as they would."""

import functools
import importlib
import importlib.util
import operator
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.envs.attributes import attribute
from render_check.envs.spec import EnvSpec
from render_check.sim.cameras import Size


@functools.lru_cache(maxsize=None)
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


def import_env_module(spec: EnvSpec) -> ModuleType:
    sys.argv = [spec.source]  # for modules that parse it as they are imported
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    if spec.kind == "file":
        return _import_file(spec.source)
    if spec.catalogue:
        *preferred, last = spec.catalogue.module.split()
        return importlib.import_module(next(filter(importlib.util.find_spec, preferred), last))
    return importlib.import_module("mujoco" if spec.kind == "model" else spec.source)


def make_env(spec: EnvSpec, size: Size, seed: int) -> Any:
    module = import_env_module(spec)
    if spec.catalogue:
        return spec.catalogue.make(spec.source, size, seed, spec.keywords())
    return _unguarded(operator.attrgetter(spec.factory)(module)(**spec.keywords()))


def _unguarded(env: Any) -> Any:
    """A guard would keep the rendering from our own checks, so it is taken off unless it repairs."""
    own = attribute(env, "__dict__", {})
    if "render_guard" not in own or own["render_guard"].options.on_fault == "repair":
        return env
    return next((own[name] for name in ("_guarded", "env", "venv") if name in own), env)
