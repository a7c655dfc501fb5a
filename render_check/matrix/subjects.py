"""The user's own environment or model, as the command line names it."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from render_check.findings import InputError
from render_check.matrix.scenes import Size

# The size that most policies see.
SUBJECT_SIZE: Size = (84, 84)
_FORMS = "gym:Ant-v5, dm_control:walker/walk, robosuite:Lift, package.module:factory or file.py:factory"
_LIBRARIES = ("gym", "dm_control", "robosuite")
_MAX_MODEL_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Subject:
    # One of _LIBRARIES, "module", "file" or "model".
    kind: str
    # The env's name, the module, or the file's absolute path.
    source: str
    factory: str = ""
    # As KEY=VALUE, so that they can be stored and repeated as they were typed.
    arguments: list[str] = field(default_factory=list)
    # Empty for all.
    cameras: list[str] = field(default_factory=list)
    seed: int = 0

    @property
    def api(self) -> str:
        """Its column in the matrix."""
        return "model" if self.kind == "model" else "env"

    @property
    def spec(self) -> str:
        if self.kind == "model":
            return self.source
        return f"{self.kind}:{self.source}" if self.kind in _LIBRARIES else f"{self.source}:{self.factory}"

    def keywords(self) -> dict[str, Any]:
        return {key: _value(text) for key, _, text in (argument.partition("=") for argument in self.arguments)}

    def words(self) -> list[str]:
        """The arguments that name it again."""
        pairs = [(f"--{self.api}", self.spec), *(("--env-arg", each) for each in self.arguments)]
        pairs += [("--camera", each) for each in self.cameras] + [("--seed", str(self.seed))] * bool(self.seed)
        return [word for pair in pairs for word in pair]


def parse_env(spec: str) -> Subject:
    library, _, name = spec.partition(":")
    if library in (*_LIBRARIES, "gymnasium") and name:
        if library == "dm_control" and not re.fullmatch(r"\w+/\w+", name):
            raise InputError(f"{spec!r} must name a domain and a task, as in dm_control:walker/walk")
        return Subject("gym" if library == "gymnasium" else library, name)
    source, _, factory = spec.rpartition(":")
    is_file = source.lower().endswith(".py")
    if not re.fullmatch(r"\w+(\.\w+)*", factory) or not (is_file or re.fullmatch(r"\w+(\.\w+)*", source)):
        raise InputError(f"cannot understand --env {spec!r}; write it as {_FORMS}")
    return Subject("file", _existing(source), factory) if is_file else Subject("module", source, factory)


def parse_model(path: str) -> Subject:
    source = _existing(path)
    if not 0 < Path(source).stat().st_size <= _MAX_MODEL_BYTES:
        raise InputError(f"{path} is empty, or past the limit of {_MAX_MODEL_BYTES:,} bytes")
    return Subject("model", source)


def _existing(path: str) -> str:
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise InputError(f"{path} is not a file")
    return str(file)


def _value(text: str) -> Any:
    """A Python literal if it is one, and otherwise the text itself. Nothing is evaluated."""
    try:
        return (
            {"true": True, "false": False, "null": None}[text]
            if text in ("true", "false", "null")
            else ast.literal_eval(text)
        )
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text
