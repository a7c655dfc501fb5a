"""Finding the user's line that probably changed the state, by reading the source of the functions on the stack."""

from __future__ import annotations

import ast
import functools
import linecache
import re
from typing import Iterator

from render_check.contexts.sites import Place, site_at
from render_check.findings import Site

# What changes each thing: the names of attributes that are assigned to, and of functions that are called.
STATE = r"qpos|mocap_pos|mocap_quat|mj_resetData\w*|mj_setState|set_state\w*|set_joint_qpos|set_mocap_\w+"
MODEL = r"body_pos|body_quat|cam_pos|cam_quat|geom_pos|geom_quat|site_pos|site_quat|pos|quat"
STEP = r"mj_step\d?|step"
NEW_DATA = r"MjData"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@functools.lru_cache(maxsize=256)
def last_change(stack: tuple[Place, ...], names: str) -> Site | None:
    """The last such line before the calls on this stack; or else one later in their loop, or the file's only one."""
    changes = [(place, _changes(place[0], names)) for place in stack]
    for before in (True, False):
        for (file, line, function), everywhere in changes:
            own = [at for at, first, last in everywhere if first <= line <= last and (at <= line) == before]
            own = [at for at in own if _scope_of(file, at) == _scope_of(file, line)]
            if own:
                return site_at("probably changed here", (file, max(own), function))
    for (file, _, _), everywhere in changes:
        if len(everywhere) == 1:
            return site_at("probably changed here", (file, everywhere[0][0], _scope_of(file, everywhere[0][0])[2]))
    return None


@functools.lru_cache(maxsize=32)
def _tree(file: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.parse("")


def _scope_of(file: str, line: int) -> tuple[int, int, str]:
    """The innermost function around a line: its first and last lines, and its name."""
    around = [
        (node.lineno, node.end_lineno or line, getattr(node, "name", "<lambda>"))
        for node in ast.walk(_tree(file))
        if isinstance(node, _FUNCTIONS) and node.lineno <= line <= (node.end_lineno or line)
    ]
    return max(around, default=(0, 1 << 30, "<module>"))


def _changes(file: str, names: str) -> list[tuple[int, int, int]]:
    lines = {
        getattr(node, "lineno", 0)
        for node in ast.walk(_tree(file))
        if any(re.fullmatch(names, each) for each in _written(node))
    }
    return [(line, *_scope_of(file, line)[:2]) for line in sorted(lines)]


def _written(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Call):
        yield getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AugAssign) else []
    yield from (each.attr for target in targets for each in ast.walk(target) if isinstance(each, ast.Attribute))
