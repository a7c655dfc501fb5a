"""A folder of goldens of the user's own env or model. docs/reference.md describes the format."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from render_check.devices.targets import Target
from render_check.environment import describe_environment
from render_check.envs.spec import EnvSpec
from render_check.files import write_atomically
from render_check.frames.images import encode_exactly, exact_suffix
from render_check.frames.pixels import Array
from render_check.goldens.manifest import FORMAT, MANIFEST, USER_ENV, read_manifest, read_recorded
from render_check.sim.cameras import Size
from render_check.sim.state import State


@dataclass(frozen=True)
class UserEnvGoldens:
    env: EnvSpec
    size: Size
    stack: dict[str, str]
    # By pose, the simulator's state at each of its scene updates.
    states: dict[int, list[State]]
    # By stream and pose: the image, and its depth if it came straight from MuJoCo.
    frames: dict[tuple[str, int], tuple[Array, Array | None]]


def describe_stack(target: Target) -> dict[str, str]:
    """What can change a picture between two machines, or two days."""
    packages = {name: version for name, version in describe_environment()["packages"].items() if name != "mujoco"}
    return {
        "MuJoCo": target.mujoco,
        "device": target.renderer,
        "driver": target.gl_version,
        "backend": target.backend,
        **packages,
    }


def save_user_env_goldens(folder: Path, goldens: UserEnvGoldens) -> None:
    """The files get new names and the manifest comes last, so the folder is never half of two recordings."""

    def save(array: Array) -> dict[str, str]:
        content, suffix = encode_exactly(array), exact_suffix(array)
        digest = hashlib.sha256(content).hexdigest()
        write_atomically(folder / (name := f"images/{digest[:16]}.{suffix}"), content)
        return {"file": name, "sha256": digest}

    manifest = {
        "format": FORMAT,
        "kind": USER_ENV,
        "subject": asdict(goldens.env),
        "size": goldens.size,
        "stack": goldens.stack,
        "recorded": describe_environment()["time"],
        "frames": [
            {"stream": stream, "pose": pose, "image": save(image), "depth": None if depth is None else save(depth)}
            for (stream, pose), (image, depth) in goldens.frames.items()
        ],
        "states": goldens.states,
    }
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1).encode())


def open_user_env_goldens(folder: Path) -> UserEnvGoldens:
    def load(entry: dict[str, str]) -> Array:
        return read_recorded(folder / entry["file"], entry["sha256"])

    with read_manifest(folder, USER_ENV) as manifest:
        frames = {
            (each["stream"], each["pose"]): (load(each["image"]), each["depth"] and load(each["depth"]))
            for each in manifest["frames"]
        }
        if not frames:
            raise ValueError("it lists no frames")
        width, height = manifest["size"]
        states = {int(pose): saved for pose, saved in dict(manifest["states"]).items()}
        return UserEnvGoldens(EnvSpec(**manifest["subject"]), (width, height), dict(manifest["stack"]), states, frames)
