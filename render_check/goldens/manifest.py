"""What the two kinds of golden folder share: a manifest of a known format, and images that match their checksums."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from render_check.findings import InputError
from render_check.frames.images import read_image
from render_check.frames.pixels import Array

FORMAT = 1
MANIFEST = "manifest.json"
# A manifest's "kind".
REFERENCE_SCENES, USER_ENV = "reference-scenes", "subject"
_MAX_MANIFEST_BYTES = 10_000_000


def read_recorded(path: Path, sha256: str) -> Array:
    pixels = np.array(read_image(path).pixels)
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise InputError(f"{path} is not the file that was recorded; restore it, or record the goldens again")
    return pixels


@contextmanager
def read_manifest(folder: Path, kind: str) -> Iterator[dict[str, Any]]:
    """A missing key or a wrong type in the body is damage to the file too."""
    path = folder / MANIFEST
    try:
        if path.stat().st_size > _MAX_MANIFEST_BYTES:
            raise InputError(f"{path} is past the limit of {_MAX_MANIFEST_BYTES:,} bytes")
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{path} has format {manifest['format']}, and this render-check reads {FORMAT}; upgrade it"
            )
        if manifest["kind"] != kind:
            use = (
                "leave out --env and --model"
                if manifest["kind"] == REFERENCE_SCENES
                else "name it with --env or --model"
            )
            held = "an env or model" if kind == REFERENCE_SCENES else "the reference scenes"
            raise InputError(f"{folder} holds goldens of {held}; {use}")
        yield manifest
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; `golden record` makes such a folder") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from error
