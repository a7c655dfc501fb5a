"""The pytest plugin. pytest loads this file in every run, so all else is imported only when it is used.

It must load on pytest 6, which lacks some of the types that the annotations name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from render_check.pytest_plugin.goldens import GoldenFrame


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("render-check").addoption
    add("--render-update", action="store_true", help="record the frames given to golden_frame, where they differ")
    add("--render-monitor", action="store_true", help="fail each test during which a GL context fault is confirmed")
    parser.addini(
        "render_golden_dir", "where golden_frame keeps its images, relative to each test file", default="goldens"
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    # Under xdist each worker watches itself, and the controller runs no test.
    if config.getoption("render_monitor") and not config.pluginmanager.has_plugin("dsession"):
        from render_check.pytest_plugin.monitoring import FaultWatcher

        config.pluginmanager.register(FaultWatcher(config))


@pytest.fixture
def golden_frame(request: pytest.FixtureRequest) -> GoldenFrame:
    """golden_frame(frame, name=None, exact=False) fails the test unless the frame matches its golden."""
    from render_check.pytest_plugin.goldens import GoldenFrame

    return GoldenFrame(request)
