"""Comparing two files, or two folders file by file."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from render_check.files import walk
from render_check.findings import Finding, InputError, Status, finding
from render_check.frames.images import SUFFIXES, save_evidence
from render_check.frames.judge import compare
from render_check.frames.kinds import Kind

_MEND = "Mend the link or the permissions, or remove it."


@dataclass
class Pair:
    name: str
    status: Status
    findings: list[Finding]
    ssim: float | None = None
    worst_region_ssim: float | None = None
    differing_pixels: int | None = None
    images: dict[str, str] = field(default_factory=dict)


def compare_paths(
    reference: Path,
    observed: Path,
    progress: Callable[[int, int, str], None],
    *,
    exact: bool,
    kind: Kind | None,
    evidence: Path | None,
) -> list[Pair]:
    for path in (reference, observed):
        if not path.exists():
            raise InputError(f"{path} does not exist")
    if reference.is_dir() != observed.is_dir():
        raise InputError(f"give two images or two folders, not one of each: {reference}, {observed}")
    if not reference.is_dir():
        return [_compare(observed.name, reference, observed, exact, kind, evidence)]
    (wanted, unread), (present, also_unread) = _images_in(reference), _images_in(observed)
    if not wanted and not unread:
        raise InputError(f"{reference} holds no images ({', '.join(SUFFIXES)})")
    # What cannot be read among the observed files matters only where the reference has something.
    needed = {str(place) for name in wanted for place in (name, *Path(name).parents)} if also_unread else set()
    unread = {**{name: why for name, why in also_unread.items() if name in needed}, **unread}
    pairs = [Pair(name, "error", [finding("unreadable", why, fix=_MEND)]) for name, why in unread.items()]
    for done, (name, path) in enumerate(wanted.items()):
        progress(done, len(wanted), "")
        if _lies_in(name, unread):
            continue
        partner = present.pop(name, None) or _sole_namesake(name, wanted, present)
        if partner is None:
            pairs.append(Pair(name, "corrupt", [finding("missing-image", f"{observed} has no such image")]))
            continue
        try:
            pairs.append(_compare(name, path, partner, exact, kind, evidence and evidence / name))
        except InputError as error:
            # One bad file must not cost the verdicts on the others.
            pairs.append(Pair(name, "error", [finding("unreadable", str(error))]))
    extra = finding("extra-image", f"{reference} has no such image", severity="warning")
    return pairs + [Pair(name, "skipped", [extra]) for name in [*present, *also_unread] if not _lies_in(name, unread)]


def _images_in(folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """The images, and why anything could not be read. Both are by relative name, with accents spelt one way."""

    def name(path: Path) -> str:
        return unicodedata.normalize("NFC", str(path.relative_to(folder)))

    found = walk(folder, tuple(SUFFIXES))
    return {name(path): path for path in found.files}, {name(path): why for path, why in found.problems.items()}


def _lies_in(name: str, unread: dict[str, str]) -> bool:
    return bool(unread) and any(str(place) in unread for place in (name, *Path(name).parents))


def _sole_namesake(name: str, wanted: dict[str, Path], present: dict[str, Path]) -> Path | None:
    """The one unclaimed file that differs from `name` in its suffix alone."""
    stem = name.rpartition(".")[0]
    namesakes = [other for other in present if other.rpartition(".")[0] == stem and other not in wanted]
    return present.pop(namesakes[0]) if len(namesakes) == 1 else None


def _compare(name: str, reference: Path, observed: Path, exact: bool, kind: Kind | None, evidence: Path | None) -> Pair:
    result = compare(reference, observed, exact=exact, kind=kind)
    status: Status = "ok" if result.ok else "corrupt"
    pair = Pair(name, status, result.findings, result.ssim, result.worst_region_ssim, result.differing_pixels)
    if evidence and not result.ok:
        try:
            pair.images = save_evidence(evidence, result.reference, result.observed)
        except OSError as error:
            pair.findings.append(
                finding("not-saved", f"cannot write to {evidence}: {error.strerror}", severity="warning")
            )
    return pair
