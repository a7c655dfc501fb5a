"""Saying what is wrong when an MjrContext is used anywhere but in its own sound GL context."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

from render_check.contexts import sites
from render_check.contexts.journal import Sites
from render_check.contexts.records import GlContext, MjrContextRecord
from render_check.contexts.state import State
from render_check.findings import Severity

# What a repair says, by whether no context was current.
REBOUND = {
    True: "a renderer was about to be used with no GL context current",
    False: "a renderer was about to be used in another GL context",
}


class ContextFault(NamedTuple):
    code: str
    message: str
    places: Sites
    severity: Severity = "error"


def _used(owner: MjrContextRecord, verb: str) -> Sites:
    return (f"{verb} here", sites.capture()), ("created here", owner.created)


def unusable(state: State, owner: MjrContextRecord, verb: str) -> ContextFault | None:
    """What no binding of a context can mend. Asks nothing of the driver, as a forked child must not."""
    if owner.inherited:
        message = "a forked child is using its parent's renderer, which hangs on llvmpipe and breaks both on NVIDIA"
        return ContextFault("inherited-context", message, (*_used(owner, verb), ("forked here", state.forked)))
    if freed := owner.freed:
        return ContextFault(
            "use-after-free", "a renderer was used after it was freed", (*_used(owner, verb), ("freed here", freed))
        )
    if owner.damaged:
        here, created = owner.damaged
        message = "another renderer was freed under this one's GL context, which deleted this one's buffers"
        places = ("the other was freed here", here), ("the other was created here", created)
        return ContextFault("freed-under-other", message, (*_used(owner, verb), *places))
    return None


def buffer_owner(owner: MjrContextRecord, current: GlContext | None) -> MjrContextRecord | None:
    """The renderer whose GL objects this one's names mean in the current context."""
    others = current.owners if current else ()
    return next((other for other in others if other.names == owner.names and not other.damaged), None)


def wrong_assets(owner: MjrContextRecord, verb: str) -> ContextFault:
    message = "a texture or mesh was uploaded under the wrong GL context, so this renderer draws with the wrong one"
    return ContextFault("wrong-context", message, (*_used(owner, verb), ("uploaded here", owner.overwritten)))


def another_picture(owner: MjrContextRecord, gl: GlContext) -> ContextFault:
    message = "the buffer that was read holds another picture, as renderers drew in each other's GL contexts"
    return ContextFault("wrong-context", message, (*_used(owner, "read"), ("displaced here", gl.displaced)))


def misplaced(
    state: State,
    owner: MjrContextRecord,
    gl: GlContext,
    handle: int | None,
    verb: str,
    suits: Callable[[MjrContextRecord], bool],
) -> ContextFault:
    """`gl` is the owner's context, and `handle` the current one. `suits` says if a twin's buffer will do."""
    current, used = state.contexts.get(handle or 0), _used(owner, verb)
    twin = buffer_owner(owner, current)
    alike = twin is not None and twin.gpu_assets is not None and twin.gpu_assets == owner.model_assets
    if twin and alike and suits(twin):
        message = (
            "a renderer drew in the GL context of another with the same textures and meshes; "
            "the frame is right, but only while that other one lives"
        )
        return ContextFault("borrowed-context", message, (*used, ("displaced here", gl.displaced)), "warning")
    if gl.destroyed or gl.thread not in (None, threading.get_ident()):
        return unbindable(owner, gl, verb)
    places = (*used, ("displaced here", gl.displaced))
    unseen = "" if gl.displaced else "; code outside PyOpenGL, or a call before watching began, displaced its own"
    last = state.thread.last_switch
    if handle is None:
        released: Sites = (("the last context was released here", last),) if last != gl.displaced else ()
        return ContextFault("no-context", f"a renderer drew with no GL context current{unseen}", places + released)
    other = next(iter(current.owners), None) if current else None
    if other is None:
        message = f"a renderer drew in a GL context that belongs to other code{unseen}"
        return ContextFault("wrong-context", message, places)
    places += (("the other was created here", other.created),)
    if alike:
        message = "a renderer drew in the GL context of a twin whose buffer size, fog or current picture is not its own"
        return ContextFault("wrong-context", message, places)
    if twin and (twin.gpu_assets is None or owner.model_assets is None):
        message = (
            "a renderer drew in another's GL context; the frame is wrong unless their textures and meshes are alike"
        )
        return ContextFault("wrong-context", message, places, "warning")
    return ContextFault(
        "wrong-context", "a renderer drew in another model's GL context, with its textures and meshes", places
    )


def unbindable(owner: MjrContextRecord, gl: GlContext, verb: str) -> ContextFault:
    """The owner's context is gone, or is held by another thread."""
    if gl.destroyed:
        message = "a renderer was used after its GL context was destroyed"
        return ContextFault("use-after-free", message, (*_used(owner, verb), ("freed here", gl.destroyed)))
    message = "a renderer was used on one thread while its GL context was current on another"
    return ContextFault("wrong-thread", message, _used(owner, verb))
