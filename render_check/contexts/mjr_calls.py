"""Checking each of MuJoCo's rendering calls as it happens, and under protection binding the right context for it."""

from __future__ import annotations

import functools
import threading
import weakref
from types import ModuleType
from typing import Any, Callable

from render_check.contexts import assets, diagnosis, lifetimes, sentinel, sites
from render_check.contexts.containment import contained
from render_check.contexts.gl_calls import enter, report_sharing
from render_check.contexts.patching import Patches
from render_check.contexts.records import NOTHING_UNREAD, GlContext, MjrContextRecord
from render_check.contexts.state import State

Call = Callable[..., Any]
_OFFSCREEN = 1
# These add to the picture, so they matter as much as mjr_render. The rest only set state or ask questions.
_DRAWING_CALLS = ("mjr_overlay", "mjr_text", "mjr_label", "mjr_figure", "mjr_drawPixels", "mjr_blitAux")


class MjrCalls:
    def __init__(self, state: State, patches: Patches) -> None:
        self._state, self._patches = state, patches

    def patch(self, mujoco: ModuleType) -> None:
        if not hasattr(mujoco, "MjrContext"):
            return
        self._fog_flag = int(mujoco.mjtRndFlag.mjRND_FOG)
        self._plain_render, self._plain_read = mujoco.mjr_render, mujoco.mjr_readPixels
        names = [
            name
            for name in dir(mujoco)
            if name.startswith("mjr_") and "MjrContext" in (getattr(mujoco, name).__doc__ or "")
        ]
        makers: dict[str, Callable[[Call], Call]] = dict.fromkeys(names, self._any_call)
        makers.update(
            {f"mjr_upload{kind}": functools.partial(self._upload, kind) for kind in ("Texture", "Mesh", "HField")}
        )
        makers.update({"mjr_render": self._render, "mjr_readPixels": self._read_pixels})
        makers["mjv_updateScene"] = functools.partial(
            self._update_scene, getattr(mujoco.mjtWarning, "mjWARN_VGEOMFULL", None)
        )
        wrappers: dict[str, Callable[[Any], Any]] = {
            name: contained(self._state, name, make, repeatable=name == "mjr_render") for name, make in makers.items()
        }
        wrappers["MjrContext"] = functools.partial(lifetimes.watched_class, self._state)
        free = contained(self._state, "MjrContext.free", functools.partial(lifetimes.watched_free, self._state))
        self._patches.replace_method(mujoco.MjrContext, "free", free)
        self._patches.replace(mujoco, wrappers)

    def _run(
        self, owner: MjrContextRecord, original: Call, args: Any, kwargs: Any, verb: str, *, judge: bool
    ) -> tuple[Any, bool]:
        """Make the call, and say whether an error was reported. Only calls that make the frame are `judge`d."""
        state, gl, failed = self._state, owner.gl, False
        if owner.inherited or owner.freed or owner.damaged:
            if (judge or owner.inherited or state.protecting) and (found := diagnosis.unusable(state, owner, verb)):
                state.report(*found)
            return original(*args, **kwargs), True
        if gl is None:
            return original(*args, **kwargs), False
        handle = gl.driver.current()
        if handle != gl.handle or (gl.destroyed and state.contexts.get(gl.handle) is not gl):
            if state.protecting:
                return self._run_rebound(owner, gl, handle, lambda: original(*args, **kwargs), verb), False
            if judge:
                found = diagnosis.misplaced(
                    state, owner, gl, handle, verb, functools.partial(self._suits, owner, verb, args)
                )
                state.report(*found)
                failed = found.severity == "error"
            return original(*args, **kwargs), failed
        if judge and owner.overwritten and owner.gpu_assets != owner.model_assets:
            state.report(*diagnosis.wrong_assets(owner, verb))
        entered = enter(state, gl)
        try:
            result = original(*args, **kwargs)
        finally:
            if entered:
                gl.in_use.release()
        # The collector can run between the check and the call, and its finalizers unbind contexts.
        if state.protecting and (handle := gl.driver.current()) != gl.handle:
            result = self._run_rebound(owner, gl, handle, lambda: original(*args, **kwargs), verb)
        return result, False

    def _suits(self, owner: MjrContextRecord, verb: str, args: Any, twin: MjrContextRecord) -> bool:
        if verb != "rendered":
            return twin.buffer_drawn_by == id(owner)
        viewport, scene, _ = args
        fits = (
            viewport.left + viewport.width <= twin.buffer_size[0]
            and viewport.bottom + viewport.height <= twin.buffer_size[1]
        )
        return bool(fits and (twin.fog == owner.fog or not scene.flags[self._fog_flag]))

    def _buffer_of(self, owner: MjrContextRecord) -> MjrContextRecord | None:
        """Whose buffer this renderer's calls reach just now."""
        if self._state.protecting or owner.gl is None or owner.inherited:
            return owner
        current = self._state.contexts.get(owner.gl.driver.current() or 0)
        return owner if current is owner.gl else diagnosis.buffer_owner(owner, current)

    def _run_rebound(
        self, owner: MjrContextRecord, gl: GlContext, handle: int | None, call: Callable[[], Any], verb: str
    ) -> Any:
        state, driver = self._state, gl.driver
        found = diagnosis.misplaced(state, owner, gl, handle, verb, lambda _twin: True)
        current = state.contexts.get(handle or 0)
        # Another renderer gets its context back when it next needs it. Other code, and other threads, would not.
        stays = bool(current and current.owners) if handle else owner.thread == threading.get_ident()
        callers = driver.binding() if handle and not stays else None
        entered = enter(state, gl)
        try:
            while True:
                if gl.destroyed or not driver.bind(gl.binding):
                    state.report(*diagnosis.unbindable(owner, gl, verb))
                result = call()
                if driver.current() == gl.handle:
                    break
        finally:
            if entered:
                gl.in_use.release()
            if callers:
                driver.bind(callers)
            elif not stays:
                driver.release()
        if stays:
            state.switched(gl, found.places[0][1])
        state.journal.record(found.code, "warning", diagnosis.REBOUND[handle is None], found.places, repaired=True)
        return result

    def _render_unobserved(self, owner: MjrContextRecord, viewport: Any, scene: Any, rgb: Any) -> None:
        if (con := owner.reference()) is not None:
            self._run(owner, self._plain_render, (viewport, scene, con), {}, "rendered", judge=False)
            if rgb is not None:
                self._run(owner, self._plain_read, (rgb, None, viewport, con), {}, "read", judge=False)

    def _any_call(self, original: Call) -> Call:
        owners, resizes = self._state.owners, original.__name__ == "mjr_resizeOffscreen"
        draws = original.__name__ in _DRAWING_CALLS

        def call(*args: Any, **kwargs: Any) -> Any:
            # The context is not always the last argument: see mjr_text.
            owner = next(filter(None, (owners.get(id(each)) for each in (*args, *kwargs.values()))), None)
            if owner and resizes:
                owner.revision += 1
                owner.buffer_size = (*args, *(kwargs.get(side, 0) for side in ("width", "height")))[:2]
            if owner is None or (not draws and not self._state.protecting and not owner.inherited):
                return original(*args, **kwargs)
            return self._run(owner, original, args, kwargs, "drawn on" if draws else "used", judge=draws)[0]

        return call

    def _render(self, original: Call) -> Call:
        state = self._state

        def render(viewport: Any, scn: Any, con: Any) -> None:
            owner = state.owners.get(id(con))
            if state.guards_made and owner and (claimant := state.claimant_of(owner)):
                claimant.render(render, viewport, scn, con)
                return
            state.journal.count_frame()
            if state.census:
                state.census.frame_drawn()
            if owner is None:
                original(viewport, scn, con)
                return
            owner.contested = failed = False
            if (gl := owner.plainly_current()) is not None:
                original(viewport, scn, con)
                if state.watch:
                    gl.driver.flush()
            if gl is None or (state.protecting and gl.driver.current() != gl.handle):
                failed = self._run(owner, original, (viewport, scn, con), {}, "rendered", judge=True)[1]
            owner.buffer_drawn_by = 0
            if buffer := owner if gl else self._buffer_of(owner):
                buffer.buffer_drawn_by = id(owner)
            thread = state.thread
            if not failed:
                owner.drawn_by = thread.identity
            thread.unread = owner, thread.current, failed
            observer = state.observers.get(sites.acting_thread()) if state.observers else None
            if state.watch and not failed:
                state.watch.rendered(owner, viewport, scn, self._render_unobserved, observer)
            if observer:
                observer.rendered(owner, viewport, scn, failed, self._render_unobserved)

        return render

    def _read_pixels(self, original: Call) -> Call:
        state = self._state

        def read_pixels(rgb: Any, depth: Any, viewport: Any, con: Any) -> None:
            owner, thread = state.owners.get(id(con)), state.thread
            if state.guards_made and owner and (claimant := state.claimant_of(owner)):
                claimant.read(read_pixels, owner, rgb, depth, viewport)
                return
            rendered, rendered_in, failed = thread.unread
            thread.unread = NOTHING_UNREAD
            follows_render = rendered is owner
            failed = failed and follows_render
            try:
                width, height = viewport.width, viewport.height
            except AttributeError:
                original(rgb, depth, viewport, con)  # for MuJoCo's own error
                raise
            marks = (
                sentinel.mark(rgb, 3 * width * height) if rgb is not None else sentinel.mark(depth, 4 * width * height)
            )
            try:
                gl = owner.plainly_current() if owner else None
                if gl or not owner:
                    original(rgb, depth, viewport, con)
                if owner and (gl is None or (state.protecting and gl.driver.current() != gl.handle)):
                    # One finding a frame: the read is judged only if the context has changed since the render was.
                    unchanged = follows_render and rendered_in is thread.current and not (owner.damaged or owner.freed)
                    judge = not failed and not unchanged
                    failed |= self._run(owner, original, (rgb, depth, viewport, con), {}, "read", judge=judge)[1]
            finally:
                unwritten = sentinel.unwritten_ends(marks)
            if failed:
                return
            observer = state.observers.get(sites.acting_thread()) if state.observers else None
            if observer:
                observer.read(rgb, depth, width, height, owner)
            if depth is not None and state.watch and owner and not unwritten:
                state.watch.depth_read(owner, depth, viewport)
            buffer = owner if gl or not owner else self._buffer_of(owner)
            if owner and owner.gl and buffer and buffer.buffer_drawn_by not in (None, id(owner)):
                state.report(*diagnosis.another_picture(owner, owner.gl))
            elif owner and follows_render and (owner.contested or owner.drawn_by != thread.identity):
                report_sharing(state, owner)
            elif unwritten or not owner or width > owner.buffer_size[0] or height > owner.buffer_size[1]:
                self._report_bad_read(owner, con, viewport, unwritten)

        return read_pixels

    def _report_bad_read(self, owner: MjrContextRecord | None, con: Any, viewport: Any, unwritten: int) -> None:
        places = ("read here", sites.capture()), ("created here", owner.created if owner else None)
        reach = viewport.left + viewport.width, viewport.bottom + viewport.height
        if con.currentBuffer == _OFFSCREEN and con.offWidth and (reach[0] > con.offWidth or reach[1] > con.offHeight):
            message = "the image reaches {}x{}, and the offscreen buffer is {}x{}".format(
                *reach, con.offWidth, con.offHeight
            )
            self._state.report("viewport-too-large", message, places)
        elif unwritten == 1:
            self._state.report("partly-written", "the read-back wrote only part of the frame", places)
        elif unwritten:
            self._state.report(
                "unwritten", "the read-back wrote nothing, so the frame is what its buffer held before", places
            )

    def _upload(self, kind: str, original: Call) -> Call:
        state = self._state

        def upload(m: Any, con: Any, *args: Any, **kwargs: Any) -> None:
            owner = state.owners.get(id(con))
            if owner is None:
                original(m, con, *args, **kwargs)
                return
            self._run(owner, original, (m, con, *args), kwargs, "uploaded", judge=False)
            owner.revision += 1
            if owner.model_assets is None or owner.gl is None or owner.inherited:
                return
            (index,) = (*args, *kwargs.values())
            key = kind, int(index)
            owner.model_assets[key] = assets.checksum(m, *key)
            receiver = self._buffer_of(owner)
            if receiver and receiver.gpu_assets is not None:
                receiver.gpu_assets[key] = owner.model_assets[key]
            if receiver and receiver is not owner:
                receiver.revision += 1
            if receiver is not owner:
                for each in filter(None, (owner, receiver)):
                    each.overwritten = sites.capture()

        return upload

    def _update_scene(self, full_warning: Any, original: Call) -> Call:
        def update_scene(m: Any, d: Any, opt: Any, pert: Any, cam: Any, catmask: Any, scn: Any) -> None:
            original(m, d, opt, pert, cam, catmask, scn)
            self._state.last_model = weakref.ref(m)
            if watch := self._state.watch:
                watch.scene_updated(m, d, opt, cam, catmask, scn)
            # A buffer that is exactly full has lost nothing, so MuJoCo's own record of an overflow decides.
            if scn.ngeom >= scn.maxgeom and (
                scn.status if full_warning is None else d.warning[int(full_warning)].number
            ):
                message = f"the scene has more than its {scn.maxgeom} geoms, and the rest are not drawn"
                self._state.report("geom-overflow", message, (("rendered here", sites.capture()),))

        return update_scene
