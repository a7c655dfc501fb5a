"""The first lines of a user's script: its imports and the variables that it sets. Nothing else of it is run."""

from __future__ import annotations

import ast
import re
from importlib.util import decode_source
from pathlib import Path
from typing import Iterator, Tuple

from render_check.findings import InputError

_MAX_BYTES = 5_000_000
# These read a variable, or load a library, before the first frame.
_SETS_UP = re.compile(
    r"\w*\.?(environ\[|environ\.(setdefault|update|pop)\(|putenv\(|path\.(insert|append)\()|.*GLContext\("
)
_PLAIN_NAMES = {"platform", "os", "sys", "environ", "mujoco", "Path", "pathlib", "str", "__file__"}

Line = Tuple[int, str]


def read_preamble(path: Path, *, backend_given: bool) -> list[Line]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is past the limit of {_MAX_BYTES:,} bytes")
        text = decode_source(path.read_bytes())
        statements = ast.parse(text).body
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a Python script: {error}") from error
    known, preamble, lines = set(_PLAIN_NAMES), [], text.encode().split(b"\n")
    for statement in _in_running_order(statements):
        if _is_set_up(statement, known, lines):
            preamble.append((statement.lineno, _source(statement, lines)))
        elif not backend_given and _holds_setting(statement):
            raise InputError(
                f"the code at {path}:{statement.lineno} sets MUJOCO_GL, and is not run. If that comes before MuJoCo is "
                "imported, pass its value with --backend; if it comes after, it has no effect"
            )
    return preamble


def sets_backend_to(backend: str, preamble: list[Line]) -> bool:
    pattern = rf"""(\w+\.)?environ\[["']MUJOCO_GL["']\]\s*=\s*["']{backend}["']"""
    return any(re.fullmatch(pattern, source) for _, source in preamble)


def _in_running_order(statements: list[ast.stmt]) -> list[ast.stmt]:
    """A function that sets MUJOCO_GL is replaced by its body up to that line, where it is first called."""
    functions = {each.name: each for each in statements if isinstance(each, ast.FunctionDef)}
    unused = dict(functions)

    def opened(block: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in block:
            if isinstance(statement, ast.If) and "__name__" in _names_in(statement.test):
                yield from up_to_setting(statement.body)
            elif statement not in functions.values():
                for name in _names_in(statement):
                    yield from up_to_setting(unused.pop(name).body) if name in unused else ()
                yield statement

    def up_to_setting(block: list[ast.stmt]) -> list[ast.stmt]:
        inside = list(opened(block))
        return inside[: max((place + 1 for place, each in enumerate(inside) if _holds_setting(each)), default=0)]

    return [*opened(statements), *unused.values()]


def _names_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def _holds_setting(node: ast.AST) -> bool:
    return any(map(_sets_backend, ast.walk(node)))


def _source(statement: ast.stmt, lines: list[bytes]) -> str:
    """ast.get_source_segment splits the whole file again for each statement."""
    own = lines[statement.lineno - 1 : statement.end_lineno]
    own[-1] = own[-1][: statement.end_col_offset]
    # One from inside a function is indented, and so are its further lines.
    text = b"\n".join(own)[statement.col_offset :].decode()
    return f"if True:\n{' ' * statement.col_offset}{text}" if statement.col_offset and len(own) > 1 else text


def _sets_backend(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        key: ast.AST = node.slice
    elif isinstance(node, ast.Call) and node.args and _called_name(node) in ("setdefault", "putenv"):
        key = node.args[0]
    else:
        return False
    return any(isinstance(each, ast.Constant) and each.value == "MUJOCO_GL" for each in ast.walk(key))


def _called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _reads_only(node: ast.AST, known: set[str]) -> bool:
    return all(
        each.id in known for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    )


def _is_set_up(statement: ast.stmt, known: set[str], lines: list[bytes]) -> bool:
    """Adds the names of the constants that it accepts to `known`."""
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return not getattr(statement, "level", 0)
    if isinstance(statement, ast.If):
        inside = statement.body + statement.orelse
        return _reads_only(statement.test, known) and all(_is_set_up(each, known, lines) for each in inside)
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
        names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
        known.update(names)
        if len(names) == len(statement.targets):
            return True
    simple = isinstance(statement, (ast.Assign, ast.Expr)) and _reads_only(statement, known)
    return simple and bool(_SETS_UP.match(_source(statement, lines)))
