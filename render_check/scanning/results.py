"""What a scan comes to, as plain data, and the exit code that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, field

from render_check.datasets.format import EpisodeName
from render_check.findings import Exit, Finding

GAPS = ("not-read", "incomplete")


@dataclass
class DatasetResult:
    name: str
    format: str
    # In their order, each with its frames, which are those of its longest camera.
    episodes: list[EpisodeName] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    cameras: list[str] = field(default_factory=list)
    # Those that were read whole and have no error.
    sound_episodes: list[EpisodeName] = field(default_factory=list)
    # What was checked; and what was not, each with the reason.
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Shown:
    """The pictures of one finding, by its place in the list, as PNGs in base64."""

    finding: int
    frame: int
    observed: str
    good: str
    caption: str


@dataclass(frozen=True)
class Tile:
    """One of an episode's first frames, as a small JPEG in base64, for the contact sheet."""

    dataset: str
    key: str
    episode: EpisodeName
    picture: str


@dataclass
class ScanResult:
    """What `render_check.scan` returns. It is true if everything was read and no frame is corrupt."""

    findings: list[Finding] = field(default_factory=list)
    datasets: list[DatasetResult] = field(default_factory=list)
    evidence: list[Shown] = field(default_factory=list, repr=False)
    sheet: list[Tile] = field(default_factory=list, repr=False)

    @property
    def exit_code(self) -> Exit:
        if any(found.severity == "error" and found.code not in GAPS for found in self.findings):
            return Exit.FAULT
        is_whole = any(any(each.frames) for each in self.datasets) and all(f.code not in GAPS for f in self.findings)
        return Exit.SOUND if is_whole else Exit.UNCHECKED

    @property
    def ok(self) -> bool:
        return self.exit_code == Exit.SOUND

    @property
    def sound_episodes(self) -> list[EpisodeName]:
        """As the dataset names them. Where the path held several datasets, each of `datasets` has its own list."""
        return [name for dataset in self.datasets for name in dataset.sound_episodes]

    def __bool__(self) -> bool:
        return self.ok
