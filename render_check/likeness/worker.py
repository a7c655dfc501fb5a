"""The job that makes the env of `parity --env` and plays it, apart from the parent."""

from __future__ import annotations

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from render_check.contexts.pinning import pin_device
from render_check.datasets.format import StoredScene
from render_check.envs.running import start
from render_check.envs.spec import EnvSpec
from render_check.isolation import channel
from render_check.isolation.events import Event, MayCompile
from render_check.likeness.playing import Played, play
from render_check.sim.cameras import Size


@dataclass(frozen=True)
class EnvPlayed(Event):
    played: Played


def run(folder: Path, arguments: tuple[EnvSpec, Size, dict[int, StoredScene]]) -> None:
    spec, size, states = arguments
    with channel.reporting(folder):
        pin_device()
        channel.emit(folder, MayCompile())
        random.seed(spec.seed)
        np.random.seed(spec.seed)
        channel.emit(folder, EnvPlayed(play(start(spec, size, spec.seed), spec.text, states, spec.seed)))
