"""`--render-monitor`: the tests and their Python children run under the monitor, as under `render-check run`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from render_check.contexts.children import start_from_environment, watched_environment
from render_check.contexts.journal import read_journals
from render_check.contexts.monitor import the_monitor
from render_check.files import scratch_folder
from render_check.findings import Finding


class FaultWatcher:
    def __init__(self, config: pytest.Config) -> None:
        scratch = contextlib.ExitStack()
        config.add_cleanup(scratch.close)
        self._folder = scratch.enter_context(scratch_folder())
        self._counts: dict[Finding, int] = {}
        os.environ.update(watched_environment(os.environ, self._folder, fix=False))
        the_monitor().state.journal.restart()
        start_from_environment()

    def _new_faults(self) -> list[Finding]:
        """A line that broke an earlier test breaks this one too if its count has risen."""
        errors = [found for found in read_journals(self._folder).findings if found.severity == "error"]
        before, self._counts = self._counts, {replace(found, count=1): found.count for found in errors}
        return [found for found, count in self._counts.items() if count > before.get(found, 0)]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if faults := self._new_faults():
            text = "render-check confirmed a rendering fault:\n" + "\n".join(found.explain() for found in faults)
            if report.passed and not hasattr(report, "wasxfail"):
                report.outcome, report.longrepr = "failed", text
            else:
                report.sections.append(("render-check", text))
