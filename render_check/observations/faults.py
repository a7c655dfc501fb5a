"""The findings of tracing, in words."""

from __future__ import annotations

from render_check.findings import Finding, finding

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
    "cast to zero": (
        "badly-scaled",
        "the image is zeros, though a picture was rendered for it",
        "it was divided by 255 and then cast to integers, or a wrapper has blanked it",
        "Keep the image as bytes, or as floats once it is divided.",
    ),
    "reshaped": (
        "reshaped",
        "the image has the frame's values under the wrong axes",
        "it was reshaped where it should have been transposed",
        "Move the axes with transpose or permute, as in frame.transpose(2, 0, 1), and not with reshape or view.",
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


def upside_down() -> Finding:
    cause = "OpenGL's first row is the lowest, and the frame was flipped twice or not at all"
    return _warning("flipped", "the image is upside down", cause, "Flip it exactly once, with frame[::-1].")


def mirrored() -> Finding:
    cause = "its columns were reversed, as by frame[:, ::-1] or by a turn of 180 degrees"
    return _warning("flipped", "the image is mirrored", cause, "Reverse only the rows, and only if it is upside down.")


def turned(how: str) -> Finding:
    cause = "its rows and columns were exchanged, as by a transpose with the wrong axes"
    return _warning("flipped", f"the image is {how}", cause, "Keep the height before the width.")


def lost(way: str) -> Finding:
    cause = "it is another picture, or one that is older than the last eight calls, or a wrapper has changed it"
    return _warning("not-the-render", f"the image was the rendered frame ({way}), and no longer is", cause)


def wrong_env(other: int | None) -> Finding:
    return finding("wrong-env", f"the image is the one that env {other} has rendered")


def convention_changed(before: str, now: str) -> Finding:
    cause = "a wrapper or a setting treats some frames unlike the others"
    return finding("convention-changed", f"the image was {before}, and is now {now}", cause=cause)


def lagging(calls: int, fix: str) -> Finding:
    if calls:
        cause = f"it is the frame that was rendered {calls} call(s) ago, which a wrapper or a cache has kept"
        return _warning(
            "lagging", "the image lags behind the state", cause, fix or "Return the frame that this step rendered."
        )
    return _warning("lagging", "the image lags behind the state", "it was rendered before this step's physics")


def previous_episode(*, in_stack: bool = False) -> Finding:
    if in_stack:
        cause, fix = "the stack is not cleared at a reset", "Fill the stack anew in reset()."
        return _warning("previous-episode", "the stack holds frames of the previous episode", cause, fix)
    return _warning("previous-episode", "the image is of the previous episode", "it was rendered before the reset")


def wrong_camera(named: str, drawn: str) -> Finding:
    return _warning("wrong-camera", f"the key names the camera {named!r}, and the image is from {drawn}")


def kept_buffer() -> Finding:
    cause = "each frame is written into the same array, and the caller keeps that array more than once"
    return _warning("reused-buffer", "the frames that were kept are all one array", cause)


def stack_of_one_frame() -> Finding:
    cause = "the stack keeps one array several times, and each new frame is written into it"
    return _warning("reused-buffer", "every frame of the stack is the newest one", cause)
