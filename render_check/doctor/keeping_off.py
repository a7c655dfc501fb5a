"""Keeping the doctor's children off other jobs' GPUs, while still learning which GPU each library would take."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from render_check.contexts.patching import Patches
from render_check.contexts.pinning import EGL_MODULES, MOST_DEVICES
from render_check.contexts.replacement import Replacement
from render_check.devices.holding import HOLDS_NONE, Inventory, holding
from render_check.findings import CannotCheck

# In place of the name that only a device which has been started tells.
NOT_STARTED = "an NVIDIA GPU that this job does not hold (not started)"
_OPEN = "eglGetPlatformDisplayEXT"


@dataclass
class KeepingOff:
    """A library that asks for one of `others` gets `own`. If there is none, its attempt ends there."""

    others: list[int] = field(default_factory=list)
    own: int | None = None
    why_none: str = ""
    # In a child, the other job's device that was last asked for.
    asked_for: int | None = None

    @classmethod
    def of(cls, inventory: Inventory, variables: Mapping[str, str]) -> KeepingOff:
        held = holding(inventory, variables)
        others = [each.index for each in inventory.devices if each.nvidia and each not in held.devices]
        if held.devices or not others:
            return cls(others, held.devices[0].index if held.devices else None)
        reasons = [each.message for each in held.unchecked]
        return cls(others, why_none="; ".join(reasons) or HOLDS_NONE)

    def apply(self) -> None:
        """Call it before any library starts EGL."""
        if self.others:
            Patches().apply(dict.fromkeys(EGL_MODULES, self._divert))

    def chosen(self, drew_on: int | None) -> int | None:
        """The device on which the library would have drawn, left to itself."""
        return drew_on if self.asked_for is None or drew_on != self.own else self.asked_for

    def _divert(self, extensions: ModuleType) -> None:
        open_display = getattr(extensions, _OPEN)

        def open_own(platform: int, device: Any, attributes: Any) -> Any:
            devices = extensions.eglQueryDevicesEXT(MOST_DEVICES)
            index = list(map(_address, devices)).index(_address(device))
            self.asked_for = index if index in self.others else None
            if self.asked_for is None:
                return open_display(platform, device, attributes)
            if self.own is None:
                raise CannotCheck(f"it asked for egl:{index}, and was stopped")
            return open_display(platform, devices[self.own], attributes)

        vars(extensions)[_OPEN] = Replacement.of(open_display, open_own, extensions, _OPEN)


def _address(device: Any) -> int | None:
    return ctypes.cast(device, ctypes.c_void_p).value
