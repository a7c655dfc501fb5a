"""Replacing library functions, now or as soon as their module is imported, in a way that can be undone."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, Callable

from render_check.contexts.replacement import Replacement

Hook = Callable[[ModuleType], None]


def _namespaces() -> Iterator[dict[str, Any]]:
    for name, module in list(sys.modules.items()):
        # PyOpenGL builds its own wrappers from OpenGL.raw. The plain lookup does not wake a lazy module.
        if issubclass(type(module), ModuleType) and not name.startswith("OpenGL.raw"):
            yield object.__getattribute__(module, "__dict__")


def _swap(changes: Sequence[tuple[str, object, object]], *, patched: ModuleType | None = None) -> None:
    names = {name for name, _, _ in changes}
    for namespace in _namespaces():
        for name, old, new in () if namespace.keys().isdisjoint(names) else changes:
            # A Python function is pickled by its name in its own module, so one that is held elsewhere must stay there.
            is_home = isinstance(old, FunctionType) and namespace.get("__name__") == old.__module__
            if namespace.get(name) is old and (not is_home or patched is None or namespace is vars(patched)):
                namespace[name] = new


def _run_hooks(module: ModuleType) -> None:
    """The oldest first. A hook may itself apply patches that wait for this module."""
    while waiting := [each for each in sys.meta_path if isinstance(each, Patches) and module.__name__ in each.hooks]:
        waiting[-1].hooks.pop(module.__name__)(module)


class Patches:
    """Also an import finder, which finds nothing itself: it has a hook run once a module has been executed."""

    def __init__(self) -> None:
        self.hooks: dict[str, Hook] = {}
        self._swaps: list[tuple[str, object, object]] = []
        self._attributes: list[tuple[type, str, object]] = []
        self._searching: set[str] = set()

    def apply(self, hooks: Mapping[str, Hook]) -> None:
        self.hooks = dict(hooks)
        sys.meta_path.insert(0, self)
        for name in list(self.hooks):
            # A module that is half-way through its import has to wait for a finder that saw that import begin.
            if (module := sys.modules.get(name)) and not getattr(module.__spec__, "_initializing", False):
                self.hooks.pop(name)(module)

    def undo(self) -> None:
        self.hooks.clear()
        # A new list, as this can run from the collector while an import is going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        _swap([(name, new, old) for name, old, new in self._swaps])
        for owner, name, old in self._attributes:
            if old is None:
                delattr(owner, name)  # it was inherited
            else:
                setattr(owner, name, old)

    def replace(
        self, module: ModuleType, wrappers: Mapping[str, Callable[[Any], Any]], kind: type[Replacement] = Replacement
    ) -> None:
        """In this module, and in every other that has imported the same object by that name."""
        originals = {name: getattr(module, name) for name in wrappers if hasattr(module, name)}
        swaps = []
        for name, original in originals.items():
            new = wrappers[name](original)
            swaps.append((name, original, new if isinstance(new, type) else kind.of(original, new, module, name)))
        _swap(swaps, patched=module)
        self._swaps += swaps

    def replace_method(self, owner: type, name: str, wrap: Callable[[Any], Any]) -> None:
        self._attributes.append((owner, name, vars(owner).get(name)))
        original = getattr(owner, name)
        setattr(owner, name, Replacement.of(original, wrap(original), owner, name))

    def override(self, owner: type, name: str, call: Callable[..., Any]) -> None:
        """Have `call` stand in for a method. It is given the object first."""
        self.replace_method(owner, name, lambda _original: call)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Another finder of this kind asks the rest in turn, and so comes back here.
        if name not in self.hooks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module") and hasattr(loader, "__dict__"):
            execute = loader.exec_module

            def execute_then_hook(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)  # the module keeps its loader, which may be pickled with it
                execute(module)
                _run_hooks(module)

            loader.exec_module = execute_then_hook
        return spec
