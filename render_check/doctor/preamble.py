"""The first lines of a user's script: its imports and the variables that it sets. Nothing else of it is run."""

import ast
import re
from pathlib import Path

from render_check.findings import InputError

_MAX_BYTES = 5_000_000
# These read a variable, or load a library, before the first frame.
_SETS_UP = re.compile(
    r"\w*\.?(environ\[|environ\.(setdefault|update|pop)\(|putenv\(|path\.(insert|append)\()|.*GLContext\("
)
_SETS_BACKEND = re.compile(r"\['MUJOCO_GL'\] =|(setdefault|putenv)\('MUJOCO_GL'")
_PLAIN_NAMES = {"platform", "os", "sys", "environ", "mujoco", "Path", "pathlib", "str", "__file__"}

Line = tuple[int, str]


def read_preamble(path: Path, *, backend_given: bool) -> list[Line]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is past the limit of {_MAX_BYTES:,} bytes")
        statements = ast.parse(path.read_bytes()).body
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a Python script: {error}") from error
    known, preamble = set(_PLAIN_NAMES), []
    for statement in statements:
        if _is_set_up(statement, known):
            preamble.append((statement.lineno, ast.unparse(statement)))
        elif not backend_given and _SETS_BACKEND.search(ast.unparse(statement)):
            raise InputError(
                f"the code at {path}:{statement.lineno} sets MUJOCO_GL, and is not run; pass its value with --backend"
            )
    return preamble


def _reads_only(node: ast.AST, known: set[str]) -> bool:
    return all(
        each.id in known for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    )


def _is_set_up(statement: ast.stmt, known: set[str]) -> bool:
    """Adds the names of the constants that it accepts to `known`."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return not getattr(statement, "level", 0)
    if isinstance(statement, ast.If):
        inside = statement.body + statement.orelse
        return _reads_only(statement.test, known) and all(_is_set_up(each, known) for each in inside)
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
        names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
        known.update(names)
        if names == [ast.unparse(target) for target in statement.targets]:
            return True
    simple = isinstance(statement, ast.Assign | ast.Expr) and _reads_only(statement, known)
    return simple and bool(_SETS_UP.match(ast.unparse(statement)))
