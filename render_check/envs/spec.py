"""The user's own environment or model, as the command line names it."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from render_check.envs.families import catalogues
from render_check.envs.family import Catalogue
from render_check.findings import InputError
from render_check.sim.cameras import Size

# The size that most policies see.
USER_ENV_SIZE: Size = (84, 84)
_MAX_MODEL_BYTES = 2_000_000_000


@dataclass(frozen=True)
class EnvSpec:
    """Golden folders store these fields by their names."""

    # The prefix of a family's catalogue, "module", "file" or "model".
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
    def catalogue(self) -> Catalogue | None:
        return catalogues().get(self.kind)

    @property
    def needs_gl(self) -> bool:
        """False if it may be another simulator's env, with a renderer of its own."""
        return self.catalogue.needs_gl if self.catalogue else self.kind == "model"

    @property
    def renderer(self) -> str | None:
        """None unless its kind tells."""
        return self.catalogue.renderer if self.catalogue else None

    @property
    def text(self) -> str:
        """As the command line gives it."""
        if self.kind == "model":
            return self.source
        return f"{self.kind}:{self.source}" if self.catalogue else f"{self.source}:{self.factory}"

    def keywords(self) -> dict[str, Any]:
        return {key: _value(text) for key, _, text in (argument.partition("=") for argument in self.arguments)}

    def words(self) -> list[str]:
        """The arguments that name it again."""
        pairs = [(f"--{self.api}", self.text), *(("--env-arg", each) for each in self.arguments)]
        pairs += [("--camera", each) for each in self.cameras] + [("--seed", str(self.seed))] * bool(self.seed)
        return [word for pair in pairs for word in pair]


def spec_forms() -> str:
    examples = dict.fromkeys(f"{each.prefixes[0]}:{each.example}" for each in catalogues().values())
    return f"{', '.join(examples)}, package.module:factory or file.py:factory"


def parse_env(spec: str, flag: str = "--env") -> EnvSpec:
    library, _, name = spec.partition(":")
    if name and (catalogue := catalogues().get(library)):
        if not re.fullmatch(catalogue.name_pattern, name):
            raise InputError(f"{spec!r} must be written as in {library}:{catalogue.example}")
        return EnvSpec(catalogue.prefixes[0], name)
    source, _, factory = spec.rpartition(":")
    is_file = source.lower().endswith(".py")
    if not re.fullmatch(r"\w+(\.\w+)*", factory) or not (is_file or re.fullmatch(r"\w+(\.\w+)*", source)):
        raise InputError(f"cannot understand {flag} {spec!r}; write it as {spec_forms()}")
    return EnvSpec("file", _existing(source), factory) if is_file else EnvSpec("module", source, factory)


def parse_model(path: str) -> EnvSpec:
    source = _existing(path)
    if not 0 < Path(source).stat().st_size <= _MAX_MODEL_BYTES:
        raise InputError(f"{path} is empty, or past the limit of {_MAX_MODEL_BYTES:,} bytes")
    return EnvSpec("model", source)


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
