"""The doctor's report for a person, fit to paste into a bug report."""

from __future__ import annotations

from render_check.devices.backends import is_hardware
from render_check.documents import Document
from render_check.findings import Exit, Finding
from render_check.report.terminal import Printer

_MARKS = {"ok": ("ok  ", "green"), "error": ("FAIL", "bold red"), "skipped": ("-   ", "dim")}
DEVICE_COLUMNS = ("EGL", "renderer", "CUDA", "UUID or PCI address", "used by")


def device_rows(document: Document) -> list[tuple[str, ...]]:
    return [
        (
            str(device["index"]),
            device["renderer"] or "(does not start)",
            "-" if device["cuda"] is None else f"cuda:{device['cuda']}",
            device["uuid"] or device["pci"] or "-",
            ", ".join(device["used_by"]) or "-",
        )
        for device in document.get("egl_devices", [])
    ]


def doctor_headline(document: Document) -> str:
    if document["exit_code"] != Exit.SOUND:
        worst_first = sorted(document["findings"], key=lambda found: found["severity"])
        return next((found["message"] for found in worst_first), "the run did not finish")
    renderer = document["attempts"][0]["renderer"]
    return f"it renders correctly, {'on the GPU' if is_hardware(renderer) else 'in software'}: {renderer}"


def print_doctor(document: Document, out: Printer) -> None:
    environment = document["environment"]
    title = f"render-check doctor {environment['render_check']}"
    out.line((title, "bold"), f"  Python {environment['python']}, {environment['platform']}")
    findings = list(map(Finding.from_json, document["findings"]))
    for found in [each for each in findings if each.severity == "error"]:
        out.line()
        out.finding(found)
    out.line()
    width = max([12, *(len(layer["layer"]) for layer in document["layers"])]) + 1
    for layer in document["layers"]:
        out.line(_MARKS[layer["status"]], f" {layer['layer']:<{width}}{layer['summary']}")
    if rows := device_rows(document):
        out.line()
        out.table([DEVICE_COLUMNS, *rows])
    known = [found for found in findings if found.code == "known-fault"]
    for found in [each for each in findings if each.severity == "warning" and each not in known]:
        out.line()
        out.finding(found)
    if known:
        out.line()
        out.line(
            ("Known silent faults of these versions", "bold"), ", which render_check.protect() prevents or refuses:"
        )
    for found in known:
        out.line(f"  {found.message}")
        out.line((f"    {found.cause}", "dim"))
    out.line()
    out.verdict(Exit(document["exit_code"]), document["headline"])
