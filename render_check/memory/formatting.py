"""Amounts, rates and verdicts in words. Sizes are decimal: 1 MB is 1,000,000 bytes."""

from render_check.memory.results import COUNTED, QUANTITIES, Series

_SIZES = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1.0))
_DURATIONS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0:.3g}"


def amount(value: float, quantity: str = "ram") -> str:
    if quantity in COUNTED:
        return _figure(value)
    unit, size = next((pair for pair in _SIZES if abs(value) >= pair[1]), _SIZES[-1])
    return f"{_figure(value / size)} {unit}"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in _DURATIONS if seconds >= 2 * pair[1]), _DURATIONS[-1])
    count = f"{seconds / size:,.0f}"
    return f"{count} {unit[:-1] if count == '1' else unit}"


def rate(value: float, series: Series) -> str:
    scale, per = (60, "minute") if series.per == "second" else (1, series.per)
    return f"{amount(value * scale, series.quantity)} a {per}"


def name(series: Series) -> str:
    return QUANTITIES[series.quantity] + " (device-wide)" * series.device_wide


def growth(series: Series) -> str:
    """A leak's rate, its uncertainty, and how long there is."""
    trend = series.trend
    text = f"{rate(trend.rate, series)} (give or take {rate(trend.uncertainty, series).rpartition(' a ')[0]})"
    if trend.ended == "full":
        return f"{text}, until there was no more to be had"
    if series.seconds_until_full is not None:
        count = f"{series.until_full:,.0f} more {series.per}s, or " if series.per != "second" else ""
        return f"{text}; full in {count}{duration(series.seconds_until_full)}"
    return text + (f"; full in {series.until_full:,.0f} more {series.per}s" if series.until_full is not None else "")


def verdict(series: Series) -> str:
    trend = series.trend
    if trend.verdict == "leak":
        return f"grows {growth(series)}"
    if until := {"held-until-gc": "gc.collect()", "held-until-reset": "the next reset"}.get(trend.verdict):
        return f"held until {until}: {rate(trend.rate, series)}"
    word = {"flat": "flat", "levelled-off": "levelled off", "too-short": "too short to tell"}[trend.verdict]
    return word + (f"; would have seen {rate(trend.smallest_visible, series)}" if trend.smallest_visible else "")
