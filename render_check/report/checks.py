"""Any report as a flat list of checks that passed, failed or were skipped: what JUnit and Markdown are made from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from render_check.devices.backends import place_of
from render_check.documents import Document
from render_check.findings import Exit, Finding
from render_check.report.terminal import VERDICT_WORDS

Outcome = Literal["passed", "failed", "skipped"]
UNFINISHED = "this report is incomplete: the run has not finished, or was killed"


@dataclass(frozen=True)
class Check:
    group: str
    name: str
    outcome: Outcome
    # A status, or a finding's code.
    kind: str = ""
    message: str = ""
    details: str = ""
    seconds: float = 0.0


def verdict_word(document: Document) -> str:
    if not document["complete"] and document["exit_code"] == Exit.UNCHECKED:
        return "INCOMPLETE"
    return VERDICT_WORDS[Exit(document["exit_code"])]


def headline(document: Document) -> str:
    first = next((found["message"] for found in document.get("findings", [])), "")
    return str(document.get("headline") or (first if document["complete"] else UNFINISHED))


def _explained(findings: list[dict[str, Any]], *more: str) -> str:
    return "\n".join(filter(None, [*(Finding.from_json(found).explain() for found in findings), *more]))


def _first(findings: list[dict[str, Any]]) -> str:
    return str(findings[0]["message"]) if findings else ""


def _cases(document: Document) -> Iterator[Check]:
    for result in document.get("results", []):
        status, message = result["status"], _first(result["findings"])
        outcome: Outcome = (
            "passed" if status == "ok" else "failed" if status != "skipped" and result["decides"] else "skipped"
        )
        if outcome == "skipped" and status != "skipped":
            message = f"a hazard, which does not fail the run: {status}, {message}"
        group = f"{place_of(result).replace(':', '')}.{result['api']}"
        details = _explained(result["findings"], result["stacks"], result["command"]) * (outcome == "failed")
        yield Check(group, result["pattern"], outcome, status, message, details, result["seconds"])
    for pair in document.get("pairs", []):
        outcome = "passed" if pair["status"] == "ok" else "skipped" if pair["status"] == "skipped" else "failed"
        yield Check(
            "images", pair["name"], outcome, pair["status"], _first(pair["findings"]), _explained(pair["findings"])
        )
    for layer in document.get("layers", []):
        outcome = "passed" if layer["status"] == "ok" else "skipped" if layer["status"] == "skipped" else "failed"
        yield Check("layers", layer["layer"], outcome, layer["status"], layer["summary"])
    for node in document.get("nodes", []):
        if node["problem"]:
            yield Check(node["name"], "checked", "failed", "not-checked", node["problem"])
        for gpu in node["gpus"]:
            findings = [found for case in gpu["failures"] for found in case["findings"]]
            outcome = "passed" if gpu["status"] == "ok" else "failed"
            yield Check(node["name"], gpu["place"], outcome, gpu["status"], _first(findings), _explained(findings))


def checks_of(document: Document) -> list[Check]:
    """The first is the verdict, so a run that did not exit 0 always has one that failed."""
    sound = document["exit_code"] == Exit.SOUND
    findings = [] if "pairs" in document else document.get("findings", [])
    verdict = Check(
        "run",
        "verdict",
        "passed" if sound else "failed",
        verdict_word(document).lower(),
        headline(document),
        _explained(findings, document.get("command", "")),
    )
    return [verdict, *_cases(document)]
