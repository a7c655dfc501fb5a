"""Any report as one offline page."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from render_check.devices.backends import driver_of, place_of
from render_check.documents import Document
from render_check.environment import moment
from render_check.findings import Finding
from render_check.report.baseline_text import CHANGE_COLUMNS, change_rows
from render_check.report.checks import headline, verdict_word
from render_check.report.doctor_text import DEVICE_COLUMNS, device_rows
from render_check.report.junit import xml_text
from render_check.report.pictures import load_pictures, pictures_of
from render_check.report.timelines import timelines
from render_check.wording import counted

_PICTURE_BUDGET = 4_000_000
_MOST_PLOTS = 40
_LONGEST_TEXT = 20_000


class _Pictures:
    """Hands out pictures in the order that the page asks, which is the worst first, until the budget is spent."""

    def __init__(self, document: Document) -> None:
        self._document, self._budget = document, _PICTURE_BUDGET

    def __call__(self, case: dict[str, Any]) -> dict[str, str]:
        pictures = pictures_of(case, self._document) or load_pictures(case.get("images", {}), self._budget)
        size = sum(map(len, pictures.values()))
        if size > self._budget:
            return {}
        self._budget -= size
        return pictures


def _matrices(document: Document) -> list[dict[str, Any]]:
    matrices = []
    for device in (
        document["environment"].get("devices", []) if "results" in document and document["kind"] != "soak" else []
    ):
        rows: dict[str, dict[str, Any]] = {}
        for result in document["results"]:
            if place_of(result) == place_of(device):
                rows.setdefault(result["pattern"], {})[result["api"]] = result
        apis = list(dict.fromkeys(api for row in rows.values() for api in row))
        matrices.append({"device": device, "apis": apis, "rows": rows})
    return matrices


def _memory(document: Document) -> dict[str, Any]:
    if document["kind"] != "memory":
        return {}
    # Here, because they need numpy, and the doctor's page must not.
    from render_check.memory import after_close, formatting
    from render_check.memory.batches import describe
    from render_check.memory.results import QUANTITIES, AfterClose, BatchCost, Cost, Series
    from render_check.report.memory_text import describe_cost
    from render_check.report.plots import plots_of, to_svg

    series = list(map(Series.from_json, document["series"]))
    worst_first = sorted(series, key=lambda each: each.trend.verdict != "leak")
    return {
        "plots": [Markup(to_svg([plot], on_page=True)) for plot in plots_of(worst_first)[:_MOST_PLOTS]],
        "series": [
            (each.of + ", rendering off" * (each.rendering is False), formatting.name(each), formatting.verdict(each))
            for each in series
        ],
        "describe_close": lambda closed: after_close.describe(AfterClose.from_json(closed)),
        "describe_batch": lambda cost: f"{QUANTITIES[cost['quantity']]}: {describe(BatchCost(**cost))}",
        "describe_cost": lambda cost: f"{QUANTITIES[cost['quantity']]}: {describe_cost(Cost(**cost))}",
        "describe_saving": lambda costs: ", ".join(
            f"{formatting.amount(costs[name])} {QUANTITIES[name]}" for name in costs
        ),
    }


def _soak(document: Document) -> dict[str, Any]:
    if document["kind"] != "soak":
        return {}
    from render_check.memory.results import Series
    from render_check.report.plots import course_plots, plots_of, to_svg
    from render_check.report.soak_text import what_was_done

    plots = [plot for course in document.get("courses", []) for plot in course_plots(course)]
    plots += plots_of(list(map(Series.from_json, document.get("series", []))))
    return {
        "done": [(place_of(result), what_was_done(result)) for result in document.get("results", [])],
        "plots": [Markup(to_svg([plot], on_page=True)) for plot in plots[:_MOST_PLOTS]],
    }


def _shown(value: object) -> object:
    return xml_text(value[:_LONGEST_TEXT]) if type(value) is str else value


def to_html(document: Document) -> bytes:
    folder = Path(__file__).with_name("page")
    template, style, script = ((folder / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown)
    templates.filters.update(moment=moment, counted=counted)
    numbered = {**document}
    if "results" in document:
        numbered["results"] = [{**result, "id": f"case-{n}"} for n, result in enumerate(document["results"])]
    page = templates.from_string(template).render(
        report=numbered,
        place=place_of,
        driver=driver_of,
        change_rows=change_rows,
        change_columns=CHANGE_COLUMNS,
        word=verdict_word(document),
        headline=headline(document),
        matrices=_matrices(numbered),
        pictures=_Pictures(document),
        memory=_memory(document),
        soak=_soak(document),
        timelines=timelines(document),
        place_in_dataset=lambda found: Finding.from_json(found).place,
        device_table=(DEVICE_COLUMNS, device_rows(document)),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("utf-8", "replace")
