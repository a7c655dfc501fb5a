"""The table of dataset formats. Each module here has a tuple `ROWS` of `Format`, so a new format is one new file.

The first row that recognises a path reads it, with the files in the order of their names.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil

from render_check.datasets.format import Format


@functools.lru_cache(maxsize=None)
def all_formats() -> dict[str, Format]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {row.name: row for module in modules for row in module.ROWS}
