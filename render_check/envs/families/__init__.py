"""The table of env families. Each module here has a tuple `ROWS` of `EnvFamily`, so a new family is one new file.

The first row that holds an env is its family, with the files in the order of their names.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from typing import Any

from render_check.envs.attributes import attribute
from render_check.envs.family import Catalogue, EnvFamily


@functools.lru_cache(maxsize=None)
def all_families() -> tuple[EnvFamily, ...]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return tuple(row for module in modules for row in module.ROWS)


def family_of(env: Any) -> EnvFamily:
    """Raises TypeError, which says what is missing, for an object that is no env."""
    if family := next((family for family in all_families() if family.holds(env)), None):
        return family
    if inspect.isclass(env):
        raise TypeError(f"{env.__name__} is a class, and not an env; make one by calling it")
    if missing := [name for name in ("reset", "step") if not callable(attribute(env, name))]:
        hint = "; if it makes one, call it" * inspect.isfunction(env)
        raise TypeError(f"a {type(env).__name__} is not an env, as it has no {' or '.join(missing)} method{hint}")
    return next(family for family in all_families() if not family.classes)


def catalogues() -> dict[str, Catalogue]:
    """By each of their prefixes."""
    known = [family.catalogue for family in all_families() if family.catalogue]
    return {prefix: catalogue for catalogue in known for prefix in catalogue.prefixes}
