"""PyBullet's getCameraImage, with TinyRenderer or with the EGL plugin."""

from __future__ import annotations

import functools
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from render_check.contexts import native
from render_check.contexts.patching import Patches
from render_check.contexts.replacement import Replacement
from render_check.findings import Finding, finding
from render_check.frames.arrays import is_one_colour
from render_check.frames.pixels import Array
from render_check.simulators.contract import Reason, Shot, Take

# Where envs keep the number of their client.
_CLIENT_NAMES = "_client", "physicsClientId", "_physics_client_id", "physics_client_id", "client_id", "CLIENT"


class _Builtin(Replacement):
    """BulletClient adds its own client's number only to what `inspect.isbuiltin` accepts."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return BuiltinFunctionType


def patch(patches: Patches, take: Take) -> None:
    import pybullet

    # By client that draws with OpenGL: the context of its first picture, and its last picture.
    pasts: dict[int, tuple[int, bytes]] = {}

    def watching(original: Any) -> Any:
        def get_camera_image(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            take(lambda: _ImageShot(functools.partial(original, *args, **kwargs), result, pasts))
            return result

        return get_camera_image

    patches.replace(pybullet, {"getCameraImage": watching}, _Builtin)


def _rgb(result: Any) -> Array:
    return np.array(result[2], np.uint8).reshape(1, result[1], result[0], 4)[..., :3]


def _egl_context() -> int:
    """0 for none, and where EGL is not loaded."""
    egl = native.loaded(native.Egl)
    return (egl.current() or 0) if egl else 0


def _clients_of(layers: list[Any]) -> set[int]:
    own = [getattr(each, "__dict__", {}) for each in layers]
    holders = own + [vars(each) for fields in own for each in fields.values() if type(each).__name__ == "BulletClient"]
    return {fields[name] for fields in holders for name in _CLIENT_NAMES if type(fields.get(name)) is int}


class _ImageShot(Shot):
    name = "getCameraImage"

    def __init__(self, call: functools.partial[Any], result: Any, pasts: dict[int, tuple[int, bytes]]) -> None:
        import pybullet

        self._call, self._client, self.pictures = call, call.keywords.get("physicsClientId", 0), _rgb(result)
        self._view = np.ravel(call.args[2] if len(call.args) > 2 else call.keywords.get("viewMatrix", ()))
        self._is_gl = call.keywords.get("renderer") == pybullet.ER_BULLET_HARDWARE_OPENGL
        self._has_lost_context = False
        if self._is_gl and ((context := _egl_context()) or self._client in pasts):
            first, last = pasts.get(self._client, (context, b""))
            content = self.pictures.tobytes()
            self._has_lost_context = context != first and (content == last or is_one_colour(self.pictures[0]))
            pasts[self._client] = first if self._has_lost_context else context, content
        self.identity = self._client, self.pictures.shape

    def draw_again(self, worlds: list[int]) -> Array | None:
        import pybullet

        return _rgb(self._call()) if pybullet.isConnected(self._client) else None

    def why_stale(self) -> Reason:
        return Reason("bodies were moved after the picture was taken", "Call getCameraImage last in reset and in step.")

    def env_among(self, members: list[list[Any]]) -> int | None:
        return next((at for at, layers in enumerate(members) if self._client in _clients_of(layers)), None)

    def fault(self, layers: list[Any]) -> Finding | None:
        import pybullet

        if "physicsClientId" not in self._call.keywords and (own := _clients_of(layers)) and 0 not in own:
            message = f"the picture is of client 0, and this env's client is {min(own)}"
            fix = "Call getCameraImage on the env's BulletClient, or pass physicsClientId."
            return finding("wrong-env", message, cause="getCameraImage was not told the client", fix=fix)
        if not np.isfinite(self._view).all() or (self._view.size and not self._view[[0, 4, 8]].any()):
            cause, fix = "the camera looks along its up vector", "Give computeViewMatrix an up vector across the view."
            return finding("state-not-finite", "the view matrix is no camera's", cause=cause, fix=fix)
        if self._has_lost_context:
            cause = "another client has loaded or unloaded the EGL plugin, which has one context for the process"
            fix = "Keep one client with the EGL plugin in each process, or draw with ER_TINY_RENDERER."
            return finding("wrong-context", "the picture is drawn without its GL context", cause=cause, fix=fix)
        if self._is_gl and is_one_colour(self.pictures[0]) and _egl_context() and pybullet.getNumBodies(self._client):
            cause = "the EGL plugin draws only the bodies that were made after it was loaded"
            fix = "Call loadPlugin before you load any body."
            return finding("flat", "the picture shows no body", severity="warning", cause=cause, fix=fix)
        return None
