"""The options of `guard`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Callable, Union

from render_check.findings import InputError, RenderFault, check_codes
from render_check.frames.kinds import Kind
from render_check.streams.spec import Given

ACTIONS = ("raise", "warn", "flag", "repair")
OnFault = Union[str, Callable[[RenderFault], object]]


@dataclass(frozen=True)
class GuardOptions:
    on_fault: OnFault = "raise"
    keys: Sequence[str] | None = None
    layout: str | Mapping[str, str] | None = None
    max_blank: float | None = None
    canary_every: int | None = 500
    evidence_dir: str | os.PathLike[str] | None = "render-check-out/guard"
    max_evidence_mb: float = 50
    kind: Kind | Mapping[str, Kind] | None = None
    ignore: Sequence[str] = ()
    like: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not callable(self.on_fault) and self.on_fault not in ACTIONS:
            raise InputError(f"on_fault is {self.on_fault!r}; choose from {', '.join(ACTIONS)}, or give a function")
        for layout in self.layout.values() if isinstance(self.layout, Mapping) else [self.layout]:
            Given(layout, max_blank=self.max_blank)
        for kind in self.kind.values() if isinstance(self.kind, Mapping) else [self.kind]:
            Given(kind=kind)
        if self.like is not None and not isinstance(self.like, (str, os.PathLike)):
            raise InputError(f"like is a {type(self.like).__name__}; give the path of a dataset or of a saved profile")
        check_codes(self.ignored_codes())
        if self.canary_every is not None and self.canary_every < 1:
            raise InputError(f"canary_every is {self.canary_every!r}; give a number of frames, or None for no canary")
        if not self.max_evidence_mb >= 0:
            raise InputError(f"max_evidence_mb is {self.max_evidence_mb!r}; give 0 or more")

    def ignored_codes(self) -> frozenset[str]:
        return frozenset([self.ignore] if isinstance(self.ignore, str) else self.ignore)

    def layout_of(self, key: str) -> str | None:
        return self.layout.get(key) if isinstance(self.layout, Mapping) else self.layout

    def kind_of(self, key: str) -> Kind | None:
        return self.kind.get(key) if isinstance(self.kind, Mapping) else self.kind

    def describes(self, key: str) -> bool:
        """Whether a layout or a kind is given for this very key, which says that it is an image."""
        return any(isinstance(given, Mapping) and key in given for given in (self.layout, self.kind))

    def named_keys(self) -> list[str]:
        """Those that the observation must have."""
        keys = [self.keys] if isinstance(self.keys, str) else list(self.keys or ())
        kinds = self.kind if isinstance(self.kind, Mapping) else ()
        return keys + [key for key in kinds if not key.startswith("render()")]
