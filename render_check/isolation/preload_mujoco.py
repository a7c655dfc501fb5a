"""Loading MuJoCo's compiled bindings once for all cases, with no GL. That is a third of a short case's time."""

from __future__ import annotations

import contextlib
import copy
import importlib
import os
import sys
from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_waiting_for_backend = False


def load_without_gl() -> None:
    """In the fork server, which checks afterwards that no GL library came with it."""
    global _waiting_for_backend
    if "mujoco" in sys.modules:
        return
    before = dict(os.environ)
    os.environ["MUJOCO_GL"] = "disable"
    try:
        importlib.import_module("mujoco")
        _waiting_for_backend = True
    finally:
        os.environ.clear()
        os.environ.update(before)


def import_with_gl(module: str) -> None:
    """In a case: run MuJoCo's Python modules again under the case's MUJOCO_GL, as a first import would."""
    global _waiting_for_backend
    if _waiting_for_backend:
        _waiting_for_backend = False
        # sys.modules is in the order that imports finished, so each comes after those that it needs.
        for name, loaded in list(sys.modules.items()):
            if name.partition(".")[0] == "mujoco" and (getattr(loaded, "__file__", None) or "").endswith(".py"):
                importlib.reload(loaded)
    importlib.import_module(module)


@contextlib.contextmanager
def import_in_users_order() -> Iterator[None]:
    """MuJoCo gets its GL where the code inside first imports it, or else afterwards, with the case's backend.

    Any sooner, and OSMesa's LLVM would be loaded before Triton's or TensorFlow's, which crashes some programs.
    """
    deferred = _DeferredMujoco()
    yield
    deferred.load()


class _DeferredMujoco(Loader):
    def __init__(self) -> None:
        self._backend = {name: os.environ[name] for name in ("MUJOCO_GL", "PYOPENGL_PLATFORM") if name in os.environ}
        names = [name for name in sys.modules if name.partition(".")[0] == "mujoco"]
        self._hidden = {name: sys.modules.pop(name) for name in names}
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "mujoco":
            return None
        spec = copy.copy(self._hidden[name].__spec__) if self._hidden else PathFinder.find_spec(name)
        spec = spec or ModuleSpec(name, None)
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules["mujoco"]  # the import returns what is put in its place
        self.load()

    def load(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            sys.modules.update(self._hidden)
            os.environ.update(self._backend)
            import_with_gl("mujoco")
