"""The table of env families. Each module here has a tuple `ROWS` of `EnvFamily`, so a new family is one new file.

The first row that holds an env is its family, with the files in the order of their names.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from typing import Any

from render_check.envs.family import Catalogue, EnvFamily


@functools.lru_cache(maxsize=None)
def all_families() -> tuple[EnvFamily, ...]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return tuple(row for module in modules for row in module.ROWS)


def family_of(env: Any) -> EnvFamily | None:
    return next((family for family in all_families() if family.holds(env)), None)


def family_to_drive(env: Any) -> EnvFamily:
    """For `--env` and `memory`, which reset and step the env themselves."""
    able = [family for family in all_families() if family.reset and family.random_action]
    for family in [each for each in able if each.holds(env)] or [each for each in able if each.resembles(env)]:
        return family
    names = ", ".join(family.name for family in able)
    raise TypeError(f"the factory returned a {type(env).__name__}; it must return an env of one of: {names}")


def catalogues() -> dict[str, Catalogue]:
    """By each of their prefixes."""
    known = [family.catalogue for family in all_families() if family.catalogue]
    return {prefix: catalogue for catalogue in known for prefix in catalogue.prefixes}
