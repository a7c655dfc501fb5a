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
_PLAIN_NAMES = {"os", "sys", "environ", "mujoco", "Path", "pathlib", "str", "__file__"}

Line = tuple[int, str]


def read_preamble(path: Path) -> list[Line]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is past the limit of {_MAX_BYTES:,} bytes")
        statements = ast.parse(path.read_bytes()).body
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a Python script: {error}") from error
    return [(statement.lineno, ast.unparse(statement)) for statement in statements if _is_set_up(statement)]


def _is_set_up(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return not getattr(statement, "level", 0)
    names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    simple = isinstance(statement, ast.Assign | ast.Expr) and names <= _PLAIN_NAMES
    return simple and bool(_SETS_UP.match(ast.unparse(statement)))
