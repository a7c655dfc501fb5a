"""All that is kept of a scanned episode. It is small and plain, so that it can be saved, sent and merged."""

from __future__ import annotations

import base64
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from render_check.datasets.format import EpisodeName, Remark
from render_check.frames.pixels import Array
from render_check.streams.changes import Jump


def pack(pixels: Array) -> str:
    return base64.b64encode(np.asarray(pixels).round().astype(np.uint8).tobytes()).decode()


def unpack(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), np.uint8).astype(np.float32)


@dataclass(frozen=True)
class Span:
    """Frames that break a pixel rule (its code is the `kind`), are undecodable, or repeat another camera's."""

    kind: str
    first: int
    last: int
    # Whether it begins or ends with a jump from a picture, and whether it is beyond any doubt in itself.
    is_sudden: bool = False
    is_total: bool = False
    other: str = ""


@dataclass(frozen=True)
class Still:
    """Frames that hardly differ from the first of them. Changes are counts of sampled pixels."""

    first: int
    last: int
    is_exact: bool
    drift: int
    edges: float
    after_cut: bool
    # The change in the step before it, and whether the picture goes on with a jump. None at the episode's end.
    entry: int
    ends_with_jump: bool | None
    # How far each value of the state went smoothly meanwhile, and how much the actions changed at each step.
    travel: list[float]
    activity: float


@dataclass(frozen=True)
class Stretch:
    """The frames from one jump to the next. The two small pictures are of its first frame and of its mean."""

    first: int
    last: int
    start: str
    mean: str
    edges: float
    black: float
    # How much redder than blue, and bluer than red, its pixels are.
    warm: float
    cool: float
    cut: Jump | None = None


@dataclass(frozen=True)
class Rerendered:
    """One stored frame against its state drawn again, in the way that fits best."""

    frame: int
    # "", or the transforms and the other camera under which it fits.
    upside_down: bool
    mirrored: bool
    swapped_colours: bool
    camera: str
    # How many frames later the state's picture comes. None if nothing moves enough to tell.
    lag: int | None
    # The share of pixels that differ, and how well the edges agree, from -1 to 1.
    differing: float
    edges_agree: float


@dataclass
class StreamSummary:
    frames: int
    rows: int | None = None
    is_slot: bool = False
    spans: list[Span] = field(default_factory=list)
    stills: list[Still] = field(default_factory=list)
    looks: list[Stretch] = field(default_factory=list)
    # Changed pixels in a busy step and in five of them, and the share of the picture that ever changes.
    usual_step: float = 0.0
    usual_change: float = 0.0
    moving_share: float = 0.0
    # In grey: the last frame, and the first if the second jumps from it by `opening_jump` pixels.
    closing: str = ""
    opening: str = ""
    opening_jump: int = 0
    threshold: int = 0
    rerendered: list[Rerendered] = field(default_factory=list)
    # The drawn frame that fits worst, as its number and a PNG.
    drawn: tuple[int, str] | None = None
    # How the stored frames change with their states' pictures, from -1 to 1.
    moves_alike: float | None = None
    is_depth: bool = False
    is_timed: bool = False
    # One of its first frames, as a small JPEG in base64.
    view: str = ""
    # The means and then the deviations of its channels, from 0 to 1: as measured, and as the dataset states them.
    statistics: list[float] = field(default_factory=list)
    stated: list[float] | None = None
    # How the picture's steps correlate with those of each value of the state, and their sizes along the episode.
    follows: list[float] = field(default_factory=list)
    rhythm: list[float] = field(default_factory=list)
    # Of the frames amid movement, the share that only repeat the one before, and how many usually do so in a row.
    held_share: float = 0.0
    held_steps: int = 0
    # The frame whose step stands out most, if any does.
    skip: int | None = None


@dataclass
class EpisodeSummary:
    # Its place among the dataset's episodes.
    number: int
    name: EpisodeName
    streams: dict[str, StreamSummary] = field(default_factory=dict)
    # How much each value of the state, and the actions, change in a usual step.
    state_step: list[float] = field(default_factory=list)
    activity: float | None = None
    is_replayed: bool = False
    not_scanned: list[str] = field(default_factory=list)
    not_rerendered: str = ""
    # By camera, or under None for all of it: why it could not be read.
    problems: list[tuple[str | None, str]] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    is_upright: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> EpisodeSummary:
        streams = {key: _stream(each) for key, each in fields["streams"].items()}
        return cls(**{**fields, "streams": streams, "remarks": [Remark(**each) for each in fields.get("remarks", ())]})


def _stream(fields: dict[str, Any]) -> StreamSummary:
    lists = {"spans": Span, "stills": Still, "rerendered": Rerendered}
    looks = [Stretch(**{**each, "cut": each["cut"] and Jump(**each["cut"])}) for each in fields["looks"]]
    return StreamSummary(
        **{**fields, "looks": looks, **{name: [kind(**each) for each in fields[name]] for name, kind in lists.items()}}
    )
