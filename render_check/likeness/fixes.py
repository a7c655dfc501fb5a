"""The line of Python that undoes a difference, spelled for the layout and the library of the evaluation's images."""

from __future__ import annotations

import numpy as np

from render_check.frames.placing import Rectangle
from render_check.frames.turns import Turn
from render_check.likeness.profiles import Sample


def _axes(sample: Sample) -> dict[str, int]:
    return {letter: at - len(sample.layout) for at, letter in enumerate(sample.layout) if letter in "HWC"}


def _is_tensor(sample: Sample) -> bool:
    return sample.dtype.startswith("torch")


def _index(sample: Sample, **parts: str) -> str:
    first = min(sample.layout.index(letter) for letter in parts)
    return f"image[..., {', '.join(parts.get(letter, ':') for letter in sample.layout[first:])}]"


def turning(sample: Sample, turn: Turn) -> str:
    axes, code = _axes(sample), "image"
    if flipped := tuple(axes[letter] for letter, flag in zip("HW", turn) if flag):
        code = f"image.flip({flipped})" if _is_tensor(sample) else f"np.flip(image, {flipped})"
    return f"image = {code}" + (f".swapaxes({axes['H']}, {axes['W']})" if turn.transposed else "")


def reordering(sample: Sample, order: tuple[int, ...]) -> str:
    """`order` has the training's channel that each of the evaluation's is."""
    return f"image = {_index(sample, C=str(np.argsort(order).tolist()))}"


def cropping(sample: Sample, rectangle: Rectangle, size: tuple[int, int]) -> str:
    top, bottom, left, right = (round(share * side) for share, side in zip(rectangle, np.repeat(size, 2).tolist()))
    return f"image = {_index(sample, H=f'{top}:{bottom}', W=f'{left}:{right}')}"


def padding(sample: Sample, rectangle: Rectangle, size: tuple[int, int], value: float) -> str:
    """`rectangle` is where the image is to lie in the padded one."""
    amounts = {}
    for letter, start, end, side in zip("HW", rectangle[::2], rectangle[1::2], size):
        amounts[letter] = tuple(round(max(each, 0) * side / (end - start)) for each in (start, 1 - end))
    by_axis = [amounts.get(letter, (0, 0)) for letter in sample.layout]
    if _is_tensor(sample):
        return f"image = torch.nn.functional.pad(image, {sum(by_axis[::-1], ())}, value={value:.3g})"
    return f"image = np.pad(image, {by_axis}, constant_values={value:.3g})"


def rescaling(sample: Sample, gains: list[float], offsets: list[float]) -> str:
    def spelled(values: list[float]) -> str:
        if np.ptp(values) <= 0.01 * np.abs(values).max():
            return f"{np.mean(values):.4g}"
        shape = ", ".join(["-1", *["1"] * (-1 - _axes(sample)["C"])])
        make = "image.float().new_tensor" if _is_tensor(sample) else "np.float32"
        return f"{make}([{', '.join(f'{each:.4g}' for each in values)}]).reshape({shape})"

    floats = "image.float()" if _is_tensor(sample) else "np.float32(image)"
    return f"image = {floats} * {spelled(gains)}" + (f" + {spelled(offsets)}" if any(offsets) else "")


def reversing_stack(sample: Sample) -> str:
    if "T" in sample.layout:
        axis = sample.layout.index("T") - len(sample.layout)
        return f"image = image.flip({axis})" if _is_tensor(sample) else f"image = np.flip(image, {axis})"
    channels = np.arange(sample.stacked * len(sample.black)).reshape(sample.stacked, -1)[::-1].ravel().tolist()
    return f"image = {_index(sample, C=str(channels))}"
