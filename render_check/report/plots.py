"""Drawing series with their fits, as SVG or PNG. Both are made from one list of shapes."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from typing import Any, Tuple
from xml.sax.saxutils import escape, quoteattr

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from render_check.memory import formatting
from render_check.memory.results import Series
from render_check.report.junit import xml_text

WIDTH, HEIGHT = 480, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 468, 48, 212
_TITLE_LENGTH = 76
_COLOURS = {"axis": "#8b929b", "text": "#57606a", "on": "#2f7ed8", "off": "#8b929b", "fit": "#e5484d"}

Point = Tuple[float, float]
# The point, whether the text ends there, the text, and its colour's name.
Label = Tuple[Point, bool, str, str]
_AXES: list[Point] = [(_LEFT, _TOP), (_LEFT, _BOTTOM), (_RIGHT, _BOTTOM)]


@dataclass
class Plot:
    title: str
    lines: list[tuple[str, list[Point]]] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


def plots_of(series: list[Series]) -> list[Plot]:
    """One for each amount of memory, and for each count that is not flat. A twin without rendering shares its plot."""
    twins = {(each.of, each.quantity, each.per): each for each in series if each.rendering is False}
    shown = [
        each
        for each in series
        if each.rendering is not False
        and (each.quantity in ("ram", "gpu", "memory") or each.trend.verdict.startswith(("leak", "held")))
    ]
    return [_plot(each, twins.get((each.of, each.quantity, each.per))) for each in shown]


def course_plots(course: dict[str, Any]) -> list[Plot]:
    """A soak's frame time and its count of wrong frames, over time."""
    seconds, plots = course["seconds"], []
    curves = {
        "time for a frame": ([1000 * each for each in course["frame_seconds"]], "on", "{:.3g} ms"),
        "wrong frames so far": (course["faulty_frames"], "fit" if any(course["faulty_frames"]) else "on", "{:,.0f}"),
    }
    for name, (values, style, unit) in curves.items() if seconds else ():
        high, title = max(values) or 1, f"{course['place']}: {name}"
        points = [_place(x / seconds[-1], y / high) for x, y in zip(seconds, values)]
        labels: list[Label] = [
            ((4, 16), False, title, "text"),
            *_axis_labels(unit.format(0), unit.format(high), formatting.duration(seconds[-1])),
        ]
        plots.append(Plot(title, [("axis", _AXES), (style, points)], labels))
    return plots


def _place(across: float, up: float) -> Point:
    """From shares of the axes."""
    return round(_LEFT + (_RIGHT - _LEFT) * across, 1), round(_BOTTOM - (_BOTTOM - _TOP) * min(1.0, max(0.0, up)), 1)


def _axis_labels(low: str, high: str, length: str) -> list[Label]:
    ends = {(_LEFT - 6, _TOP + 10): high, (_LEFT - 6, _BOTTOM): low, (_RIGHT, _BOTTOM + 18): length}
    return [(point, True, text, "text") for point, text in ends.items()]


def _plot(series: Series, twin: Series | None) -> Plot:
    values, end = series.y + (twin.y if twin else []), max(series.x[-1], twin.x[-1] if twin else 0) or 1
    # A flat series must look flat, and not fill the plot with its jitter.
    margin = max(0.05 * (max(values) - min(values)), 0.03 * max(values), 1)
    low, high = max(0.0, min(values) - margin), max(values) + margin

    def place(x: float, y: float) -> Point:
        return _place(x / end, (y - low) / (high - low))

    plot = Plot(f"{formatting.name(series)} of {series.of}: {formatting.verdict(series)}")
    plot.lines.append(("axis", _AXES))
    for style, each in (("off", twin), ("on", series)):
        if each:
            plot.lines.append((style, list(map(place, each.x, each.y))))
    if fit := series.trend.fit:
        plot.lines.append(("fit", [place(*fit[:2]), place(*fit[2:])]))
    length = formatting.duration(end) if series.per == "second" else f"{end:,.0f} {series.per}s"
    plot.labels += [
        ((4, 16), False, f"{series.of}: {formatting.name(series)}"[:_TITLE_LENGTH], "text"),
        (
            (4, 34),
            False,
            formatting.verdict(series).partition("; full")[0],
            "fit" if series.trend.verdict == "leak" else "text",
        ),
        *_axis_labels(formatting.amount(low, series.quantity), formatting.amount(high, series.quantity), length),
        ((_LEFT, _BOTTOM + 18), False, "red: the fit" + ", grey: rendering off" * bool(twin), "text"),
    ]
    return plot


def to_svg(plots: list[Plot], *, on_page: bool = False) -> str:
    """On a page, text takes the page's colour and there is no background."""
    parts = [] if on_page else ['<rect width="100%" height="100%" fill="white"/>']
    for index, plot in enumerate(plots):
        parts.append(f'<g transform="translate(0 {index * HEIGHT})">')
        for style, points in plot.lines:
            path = " ".join(f"{x:g},{y:g}" for x, y in points)
            parts.append(f'<polyline points="{path}" fill="none" stroke="{_COLOURS[style]}" stroke-width="1.6"/>')
        for (x, y), ends, text, style in plot.labels:
            colour = "currentColor" if on_page and style == "text" else _COLOURS[style]
            anchor = "end" if ends else "start"
            parts.append(
                f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(xml_text(text))}</text>'
            )
        parts.append("</g>")
    label = quoteattr(xml_text(". ".join(plot.title for plot in plots)))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT * len(plots)}" role="img" '
        f'data-written-by="render-check" aria-label={label} font-family="sans-serif" font-size="12">'
        f"{''.join(parts)}</svg>"
    )


def to_png(plots: list[Plot]) -> bytes:
    scale = 2
    image = Image.new("RGB", (WIDTH * scale, HEIGHT * scale * max(1, len(plots))), "white")
    pen = ImageDraw.Draw(image)
    font: Any
    try:
        font = ImageFont.load_default(12 * scale)
    except TypeError:  # before Pillow 10.1 it has one size
        font = ImageFont.load_default()
    for index, plot in enumerate(plots):
        for style, points in plot.lines:
            pen.line([(x * scale, (y + index * HEIGHT) * scale) for x, y in points], _COLOURS[style], 3, "curve")
        for (x, y), ends, label, style in plot.labels:
            text = label.encode("ascii", "replace").decode()
            corner = x * scale - ends * pen.textlength(text, font), (y - 12 + index * HEIGHT) * scale
            pen.text(corner, text, _COLOURS[style], font)
    content, mark = io.BytesIO(), PngImagePlugin.PngInfo()
    mark.add_text("Software", "render-check")
    image.save(content, "PNG", pnginfo=mark)
    return content.getvalue()
