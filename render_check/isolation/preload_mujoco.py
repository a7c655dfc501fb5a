"""Loading MuJoCo's compiled bindings once for all cases, with no GL. That is a third of a short case's time."""

import importlib
import os
import sys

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
