"""Loading a model that the user names by its file."""

from __future__ import annotations

from typing import Any


def load_model(path: str) -> Any:
    import mujoco

    return (mujoco.MjModel.from_binary_path if path.lower().endswith(".mjb") else mujoco.MjModel.from_xml_path)(path)
