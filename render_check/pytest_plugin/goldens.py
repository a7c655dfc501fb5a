"""The `golden_frame` fixture."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import ArrayLike, NDArray

from render_check import compare
from render_check.files import write_atomically
from render_check.findings import InputError
from render_check.frames.convert import channels_last
from render_check.frames.images import encode_exactly, exact_suffix, read_image, save_evidence
from render_check.pytest_plugin.blank import is_blank

_LONGEST_NAME = 100


def _file_name(text: str) -> str:
    """Safe on any file system. A name that had to be changed gets a hash, so that no two become one."""
    plain = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", text)[:_LONGEST_NAME]
    return plain if plain == text else f"{plain}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


class GoldenFrame:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        config, node = request.config, request.node
        # pytest 6 has these under other names.
        file = Path(getattr(node, "path", None) or node.fspath)
        root = Path(getattr(config, "rootpath", None) or config.rootdir)  # type: ignore[attr-defined]
        # xdist adds "@group" to the id of a grouped test, and not to its name.
        self._test = ".".join([*request.node.parent.nodeid.split("::")[1:], request.node.name])
        self._folder = file.parent / config.getini("render_golden_dir") / file.stem
        self._evidence = (
            root / "render-check-out" / _file_name(request.node.nodeid.partition("::")[0].replace("/", "."))
        )
        self._update, self._unnamed = config.getoption("render_update"), 0

    def __call__(self, frame: ArrayLike, name: str | None = None, *, exact: bool = False) -> None:
        __tracebackhide__ = True
        if name is None:
            self._unnamed += 1
            name = str(self._unnamed) if self._unnamed > 1 else ""
        stem, pixels = _file_name(f"{self._test}-{name}" if name else self._test), np.asarray(frame)
        channels_last(pixels, "the frame")  # refuses what is no image
        golden = self._folder / f"{stem}.{exact_suffix(pixels)}"
        problem = self._mismatch(golden, pixels, exact) if golden.exists() else f"there is no golden at {golden}"
        if problem and self._update:
            if is_blank(pixels):
                pytest.fail(f"the frame is blank (all one colour or value), so it was not recorded as {golden}")
            write_atomically(golden, encode_exactly(pixels))
        elif problem:
            pytest.fail(f"{problem}\nIf the frame is right, record it with --render-update.")

    def _mismatch(self, golden: Path, pixels: NDArray[np.generic], exact: bool) -> str:
        try:
            result = compare(golden, pixels, exact=exact)
        except InputError as error:
            return str(error)
        if result.ok:
            # A faint golden is within the tolerance of a blank frame.
            vanished = is_blank(pixels) and not is_blank(read_image(golden).pixels)
            return f"the frame is blank, and {golden} is not" if vanished else ""
        lines = [f"the frame does not match {golden}", *(found.explain() for found in result.findings)]
        try:
            images = (
                {} if self._update else save_evidence(self._evidence / golden.stem, result.reference, result.observed)
            )
            lines += [f"{role}: {path}" for role, path in images.items()]
        except OSError as error:
            lines.append(f"the diff cannot be saved in {self._evidence}: {error.strerror}")
        return "\n".join(lines)
