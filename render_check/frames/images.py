"""Reading images as people save them, and writing the evidence of a difference."""

from __future__ import annotations

import base64
import io
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from render_check.files import write_atomically
from render_check.findings import InputError
from render_check.frames.convert import MAX_PIXELS, check_size
from render_check.frames.pixels import Array, Rgb, difference

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".webp", ".gif", ".npy", ".npz")
# The largest image, as four channels of float64.
_MAX_ARRAY_BYTES = MAX_PIXELS * 32 + 4096
_DAMAGE = (OSError, ValueError, EOFError, SyntaxError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Picture:
    pixels: Array
    lossy: bool = False


def read_image(path: Path, role: str = "") -> Picture:
    """The file's pixels, whatever its suffix says. `role` picks the array of an .npz that holds several."""
    try:
        with path.open("rb") as file:
            magic = file.read(6)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not magic:
        raise InputError(f"cannot read {path}: the file is empty")
    try:
        if magic == b"\x93NUMPY":
            # Mapped, so that an oversized array is refused by its shape before it is read.
            return Picture(np.load(path, mmap_mode="r", allow_pickle=False))
        return Picture(_read_archive(path, role)) if magic.startswith(b"PK") else _read_picture(path)
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"cannot read {path}: it is not an image, or it is truncated in its header") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is past the limit of {MAX_PIXELS:,} pixels") from error
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: the file is truncated or damaged ({error})") from error


def _read_archive(path: Path, role: str) -> Array:
    with np.load(path, allow_pickle=False) as archive:
        names = archive.files
        if len(names) != 1 and role not in names:
            raise InputError(f"{path} holds the arrays {names}; expected just one, or one named {role!r}")
        if any(member.file_size > _MAX_ARRAY_BYTES for member in archive.zip.infolist()):
            raise InputError(f"{path} holds an array past the limit of {MAX_PIXELS:,} pixels")
        return np.asarray(archive[role if role in names else names[0]])


def _read_picture(path: Path) -> Picture:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        opened = Image.open(path)
    with opened:
        check_size(*opened.size, str(path))
        lossy = opened.format in ("JPEG", "MPO")
        if not lossy and getattr(opened, "n_frames", 1) > 1:
            raise InputError(f"{path} holds several frames; save each as its own file")
        image = ImageOps.exif_transpose(opened) or opened
        if image.mode.startswith("I"):
            return Picture(np.asarray(image).astype(np.uint16 if opened.format == "PNG" else np.uint32))
        # By way of RGBA, which is how Pillow wants a palette with transparency converted.
        return Picture(np.asarray(image if image.mode in ("F", "L", "RGB") else image.convert("RGBA")), lossy)


def png_bytes(image: Rgb) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, format="PNG")
    return buffer.getvalue()


def npy_bytes(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def exact_suffix(array: Array) -> str:
    """A PNG, which anyone can look at, where that keeps every value."""
    return "png" if array.dtype == np.uint8 and array.shape[2:] == (3,) else "npy"


def encode_exactly(array: Array) -> bytes:
    return png_bytes(array) if exact_suffix(array) == "png" else npy_bytes(array)


def diff_picture(reference: Rgb, observed: Rgb) -> Rgb:
    """The reference in dim grey, turning red where the observed frame differs."""
    heat = np.minimum(difference(reference, observed) / 48, 1)[..., None]
    grey = reference.mean(axis=2, keepdims=True) * 0.45
    return np.asarray(grey * (1 - heat) + np.array([255, 40, 40]) * heat, dtype=np.uint8)


def save_evidence(folder: Path, reference: Rgb, observed: Rgb) -> dict[str, str]:
    """Write golden.png, observed.png and diff.png, and return where each went."""
    pictures = {"golden": reference, "observed": observed, "diff": diff_picture(reference, observed)}
    for name, picture in pictures.items():
        write_atomically(folder / f"{name}.png", png_bytes(picture))
    return {name: str(folder / f"{name}.png") for name in pictures}


def small_png(frame: Rgb, most_side: int = 256) -> str:
    """In base64, for a report."""
    picture = Image.fromarray(np.ascontiguousarray(frame))
    picture.thumbnail((most_side, most_side))
    return base64.b64encode(png_bytes(np.asarray(picture))).decode()
