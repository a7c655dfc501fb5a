"""Vulkan's devices, through ctypes. Listing them loads every driver, so only a child process may do it."""

from __future__ import annotations

import ctypes
import os
import struct
import uuid
from dataclasses import dataclass

LOADER = "libvulkan.so.1"
_API_1_1 = 1 << 22 | 1 << 12
_INSTANCE_INFO, _PROPERTIES, _IDS, _DRIVER, _PCI = 1, 1000059001, 1000071004, 1000196000, 1000212000
_CPU = 4
_INCOMPATIBLE_DRIVER = -9
# Each structure begins with its type and a pointer to the next, and none is as long as this.
_HEADER, _ROOM = struct.Struct("IP"), 2048


@dataclass(frozen=True)
class VulkanDevice:
    name: str
    software: bool = False
    api: str = ""
    # As in "llvmpipe Mesa 22.3.6 (LLVM 15.0.6)".
    driver: str = ""
    uuid: str | None = None
    pci: str | None = None

    @property
    def description(self) -> str:
        return f"Vulkan {self.api} {self.driver}".strip()


def list_devices() -> list[VulkanDevice]:
    """Raises OSError if there is no loader. It is SAPIEN's own, if SAPIEN has been imported and has found none."""
    loader = ctypes.CDLL(os.environ.get("SAPIEN_VULKAN_LIBRARY_PATH", LOADER))
    application = ctypes.create_string_buffer(struct.pack("IPPIPII", 0, 0, 0, 0, 0, 0, _API_1_1))
    request = struct.pack("IPIPIPIP", _INSTANCE_INFO, 0, 0, ctypes.addressof(application), 0, 0, 0, 0)
    instance, handles, count = ctypes.c_void_p(), (ctypes.c_void_p * 256)(), ctypes.c_uint(256)
    result = loader.vkCreateInstance(request, None, ctypes.byref(instance))
    if result == _INCOMPATIBLE_DRIVER:
        return []
    if result:
        raise RuntimeError(f"vkCreateInstance failed with error {result}")
    # The instance is kept, since unloading a driver can crash a library that uses it too.
    failed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    return [] if failed else [_describe(loader, handle) for handle in handles[: count.value]]


def _describe(loader: ctypes.CDLL, handle: int | None) -> VulkanDevice:
    chain = [ctypes.create_string_buffer(_ROOM) for _ in range(4)]
    for own, kind, following in zip(chain, (_PROPERTIES, _IDS, _DRIVER, _PCI), [*map(ctypes.addressof, chain[1:]), 0]):
        _HEADER.pack_into(own, 0, kind, following)
    loader.vkGetPhysicalDeviceProperties2(ctypes.c_void_p(handle), chain[0])
    properties, ids, driver, pci = (each.raw[_HEADER.size :] for each in chain)
    api, _, _, _, kind, name = struct.unpack_from("5I256s", properties)
    address = struct.unpack_from("4I", pci)
    return VulkanDevice(
        _text(name),
        kind == _CPU,
        f"{api >> 22}.{api >> 12 & 0x3FF}",
        " ".join(map(_text, struct.unpack_from("4x256s256s", driver))).strip(),
        None if kind == _CPU else str(uuid.UUID(bytes=ids[:16])),
        "{:04x}:{:02x}:{:02x}.{:x}".format(*address) if any(address) else None,
    )


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def device_named(name: str, pci: str | None = None) -> VulkanDevice:
    """Of several with that name and no address to tell them apart, it has no UUID."""
    named = [each for each in list_devices() if each.name == name]
    fitting = [each for each in named if each.pci == pci] or named
    if len({each.uuid for each in fitting}) == 1:
        return fitting[0]
    return VulkanDevice(name, api=named[0].api, driver=named[0].driver) if named else VulkanDevice(name)
