"""Saying what holds the memory that grew, from a process's census."""

from __future__ import annotations

from dataclasses import replace

from render_check.contexts.census import Counted
from render_check.contexts.kept_frames import KeptFrames
from render_check.findings import Finding, Site, finding
from render_check.memory import formatting
from render_check.memory.results import Series
from render_check.wording import counted

# Kept frames are the leak if they make up this share of it. They are counted only at each doubling.
_EXPLAINED = 0.2


def places_of(census: Counted) -> tuple[Site, ...]:
    return tuple(
        replace(site, role=f"{counted(count, 'live GL context')} {site.role}") for site, count in census.made_at
    )


def describe_kept(kept: KeptFrames) -> str:
    size = formatting.amount(kept.frames * kept.bytes_each)
    return f"{kept.holder} keeps every frame, and held {kept.frames:,} of them ({size}) when it was last counted"


def with_holder(found: Finding, series: Series, census: Counted, *, contexts_leak: bool) -> Finding:
    """`found` is about the growth of `series`, and stays as it is if the census does not explain that."""
    if series.quantity not in ("ram", "gpu", "contexts") or found.severity != "error":
        return found
    if contexts_leak and census.made_at and found.code != "not-the-renderer":
        site, count = census.made_at[0]
        cause = f"{count} GL contexts made at line {site.line} of {site.file} were never freed"
        return replace(finding("render-leak", found.message, cause=cause), sites=places_of(census))
    kept = max(census.kept, key=lambda each: each.frames * each.bytes_each, default=None)
    if kept and series.quantity == "ram":
        fit = series.trend.fit
        if kept.frames * kept.bytes_each >= _EXPLAINED * (fit[3] - fit[1] if fit else max(series.y) - min(series.y)):
            places = (kept.site,) if kept.site else ()
            return replace(finding("kept-frames", found.message, cause=describe_kept(kept)), sites=places)
    return found
