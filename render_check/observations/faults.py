"""The findings of tracing, in words."""

from __future__ import annotations

from render_check.findings import Finding, Severity, finding
from render_check.wording import counted

# By the kind of a habit, what it is called.
VARYING = {
    "turn": "flipped at random",
    "place": "cropped or shifted at random",
    "colours": "with varying colours",
    "patch": "with parts covered",
    "overlay": "with something drawn over it",
    "grain": "with noise or blur",
    "blend": "blended with the frame before",
    "camera": "from varying cameras",
    "other": "and at times changed beyond tracing",
}
_RETURN_THIS_FRAME = "Return the frame that this step rendered."
_IF_MEANT = "If a wrapper does this on purpose, put the guard inside that wrapper, or name the code in ignore=."

# By `Way.change`: the code, what is seen, the cause and the fix.
BY_CHANGE = {
    "BGR": (
        "channels-swapped",
        "the image has red and blue exchanged",
        "MuJoCo renders RGB, and a wrapper has turned it into BGR",
        "Take out the conversion, such as cv2.cvtColor or [..., ::-1].",
    ),
    "divided by 255 again": (
        "badly-scaled",
        "the image was divided by 255 twice",
        "two steps of the pipeline both scale it",
        "Divide by 255 once.",
    ),
    "multiplied by 255 again": (
        "badly-scaled",
        "the image was multiplied by 255, though it already ran to 255",
        "MuJoCo's frames are bytes, and bytes that are multiplied wrap round into a negative",
        "Take out the multiplication.",
    ),
    "normalised twice": (
        "badly-scaled",
        "the image was normalised twice",
        "two steps of the pipeline both take off the mean and divide by the deviation",
        "Normalise it once.",
    ),
    "normalised as bytes": (
        "badly-scaled",
        "the image was normalised without being divided by 255",
        "the mean and the deviation are those of values from 0 to 1",
        "Divide by 255 before you normalise.",
    ),
    "converted twice": (
        "depth-converted-twice",
        "the depth image was converted to metres twice",
        "mujoco.Renderer and dm_control give metres already, and a wrapper took them for a depth buffer",
        "Take out the conversion.",
    ),
}


def _warning(code: str, message: str, cause: str = "", fix: str = "") -> Finding:
    return finding(code, message, severity="warning", cause=cause, fix=fix)


def of_change(change: str) -> Finding:
    return _warning(*BY_CHANGE[change])


def mirrored(*, upside_down: bool) -> Finding:
    if upside_down:
        cause = "OpenGL's first row is the lowest, and the frame was flipped twice or not at all"
        return _warning("flipped", "the image is upside down", cause, "Flip it exactly once, with frame[::-1].")
    cause = "only its rows or only its columns were reversed, and not both as a half turn does"
    return _warning("flipped", "the image is mirrored", cause, "Reverse its columns once more, with frame[:, ::-1].")


def on_its_head(camera: str, *, was_turned: bool) -> Finding:
    cause = "it was turned by 180 degrees" if was_turned else f"the camera {camera!r} is mounted upside down"
    fix = "Take out the turn." if was_turned else "Turn it by 180 degrees, with frame[::-1, ::-1]."
    return _warning("flipped", "the image is upside down: the floor is at its top", cause, fix)


def turned(how: str) -> Finding:
    cause = "its rows and columns were exchanged, as by a transpose with the wrong axes"
    return _warning("flipped", f"the image is {how}", cause, "Keep the height before the width.")


def lost(way: str, severity: Severity = "error") -> Finding:
    cause = "it is another picture, or one that is older than the last eight calls, or a wrapper has changed it"
    return finding(
        "not-the-render", f"the image was the rendered frame ({way}), and no longer is", severity=severity, cause=cause
    )


def frozen() -> Finding:
    cause = "it is an earlier frame, which a wrapper or a cache has kept"
    return finding("stale", "the image stands still while its render changes", cause=cause, fix=_RETURN_THIS_FRAME)


def blank_but_for_a_block() -> Finding:
    cause = "the render shows a picture, so this was done afterwards"
    return finding(
        "flat", "the image is one colour, but for its padding or a cut-out", cause=cause, fix=_RETURN_THIS_FRAME
    )


def partly_old() -> Finding:
    cause = "part of its buffer was not written over, or was read while it was being written"
    fix = "Copy the whole frame that this step rendered, before anything else uses its buffer."
    return finding("partly-written", "part of the image is from an earlier frame", cause=cause, fix=fix)


def dead_block(share: float, *, is_band: bool) -> Finding:
    message = f"{'a band' if is_band else 'a block'} of the image is blank, which is {share:.1%} of it"
    code, cause = (
        "partly-written" if is_band else "dead-blocks",
        "the render is whole there, so it was blanked afterwards",
    )
    return finding(code, message, cause=cause, fix=f"Find what writes over that part of the frame. {_IF_MEANT}")


def noisy_block(share: float) -> Finding:
    cause = "the render is whole there, so it was written over afterwards"
    fix = f"Find what writes over that part of the frame. {_IF_MEANT}"
    return finding("noise", f"a block of the image is noise, which is {share:.1%} of it", cause=cause, fix=fix)


def wrong_env(other: int | None) -> Finding:
    return finding("wrong-env", f"the image is the one that env {other} has rendered")


def convention_changed(before: str, now: str) -> Finding:
    cause = "a wrapper or a setting treats some frames unlike the others"
    return finding("convention-changed", f"the image was {before}, and is now {now}", cause=cause)


def lagging(calls: int, fix: str, *, is_fault: bool) -> Finding:
    cause = f"it is the frame that was rendered {counted(calls, 'call')} ago, which a wrapper or a cache has kept"
    return finding(
        "lagging",
        "the image lags behind the state" + (", as it did not at first or does not in other envs" if is_fault else ""),
        severity="error" if is_fault else "warning",
        cause=cause if calls else "it was rendered before this step's physics",
        fix=(fix or _RETURN_THIS_FRAME) if calls else "",
    )


def previous_episode(*, in_stack: bool = False) -> Finding:
    if in_stack:
        cause, fix = "the stack is not cleared at a reset", "Fill the stack anew in reset()."
        return finding("previous-episode", "the stack holds frames of the previous episode", cause=cause, fix=fix)
    return finding("previous-episode", "the image is of the previous episode", cause="it was rendered before the reset")


def old_poses() -> Finding:
    cause = "the renderer draws a second MjData, which follows the simulation at each step and not at a reset"
    fix = "In reset(), copy the state into the MjData that is drawn and call mj_forward on it, before you render."
    return finding("previous-episode", "the image shows the poses of the previous episode's end", cause=cause, fix=fix)


def camera_not_moving(camera: str) -> Finding:
    message = f"its name says that the camera rides on the robot, and the camera {camera!r} does not move with it"
    return _warning("camera-not-moving", message, "in the model, that camera is fixed to the world")


def camera_settings_ignored(camera: str) -> Finding:
    message = f"default_camera_config was given, and the model's camera {camera!r} draws without it"
    return _warning("wrong-camera", message, "those settings apply to the free camera only", "Pass camera_id=-1.")


def markers_shown(names: tuple[str, ...]) -> Finding:
    message = f"markers for teleoperation are drawn into the image, such as the site {names[0]!r}"
    fix = "Take off the wrapper that shows them, which in robosuite is VisualizationWrapper."
    return _warning("markers-shown", message, "those sites have been made visible", fix)


def collision_shapes_shown(bodies: tuple[str, ...]) -> Finding:
    message = f"collision shapes are drawn over the meshes of {len(bodies)} bodies, such as {bodies[0]}"
    fix = "Switch their group off in the scene option's geomgroup. In robosuite, pass render_collision_mesh=False."
    return _warning("markers-shown", message, "the geom group that holds them is switched on", fix)


def wrong_camera(named: str, drawn: str) -> Finding:
    return _warning("wrong-camera", f"the key names the camera {named!r}, and the image is from {drawn}")


def kept_buffer() -> Finding:
    cause = "each frame is written into the same array, and the caller keeps that array more than once"
    return _warning("reused-buffer", "the frames that were kept are all one array", cause)


def stack_of_one_frame() -> Finding:
    cause = "the stack keeps one array several times, and each new frame is written into it"
    return _warning("reused-buffer", "every frame of the stack is the newest one", cause)
