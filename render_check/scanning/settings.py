"""What the user asked of a scan."""

from __future__ import annotations

from dataclasses import dataclass

DEFAULT_RERENDER = 6


@dataclass(frozen=True)
class Settings:
    """These change what is found, so a scan is resumed or merged only under the same ones."""

    # How many frames of each episode and camera are rendered again; None for all.
    rerender: int | None = DEFAULT_RERENDER
    # Whether the user asked for that, so that it is a gap if it cannot be done.
    must_rerender: bool = False
    assets: tuple[str, ...] = ()
    model: str = ""
    # The cameras that the user has left out.
    skipped: tuple[str, ...] = ()
