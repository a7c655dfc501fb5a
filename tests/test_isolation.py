import contextlib
import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from conftest import clean_environment

from render_check.findings import CannotCheck
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Patience

PATIENT = Patience(60)


@pytest.fixture(scope="module")
def launcher():
    with Launcher(["no_such_module"]) as launcher:
        yield launcher


def test_a_job_leads_its_own_group_with_no_gl_and_its_own_environment(launcher):
    first = launcher.run("jobs:introduce", "hello", PATIENT, {"VALUE": "1"})
    assert (first.returncode, first.output) == (0, "said hello\n")
    assert first.events == [{"kind": "facts", "leader": True, "gl": False, "value": "1"}]
    assert launcher.run("jobs:introduce", "", PATIENT).events[0]["value"] is None


def test_a_preload_that_brings_gl_is_dropped(monkeypatch):
    monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    with Launcher(["OpenGL.EGL"]) as launcher:
        assert launcher.run("jobs:introduce", "", PATIENT).events[0]["gl"] is False


def test_a_crash_comes_back_with_its_signal_stack_and_earlier_events(launcher):
    outcome = launcher.run("jobs:segfault", None, PATIENT)
    assert (outcome.returncode, outcome.events) == (-signal.SIGSEGV, [{"kind": "before"}])
    assert "in segfault" in "".join(outcome.stacks.values())


def test_a_deadlock_is_told_from_its_sleep_and_comes_back_with_stacks(launcher):
    idle = []
    outcome = launcher.run("jobs:deadlock", False, Patience(60, 0.3), on_idle=lambda: idle.append(1))
    assert "deadlock" in outcome.hang and idle
    assert "in deadlock" in "".join(outcome.stacks.values())


def test_work_and_declared_waits_are_no_deadlock_but_do_time_out(launcher):
    assert launcher.run("jobs:spin", 1, Patience(60, 0.2)).hang is None
    assert "no progress" in launcher.run("jobs:spin", 60, Patience(1, 0.2)).hang
    assert "no progress" in launcher.run("jobs:deadlock", True, Patience(1.5, 0.2)).hang


def test_a_child_that_left_the_group_is_ended_too(launcher):
    assert not psutil.pid_exists(launcher.run("jobs:leave_a_daemon", None, PATIENT).events[0]["pid"])


def test_a_full_disk_is_not_taken_for_a_crash(launcher):
    with pytest.raises(CannotCheck, match="TMPDIR"):
        launcher.run("jobs:lose_the_channel", None, PATIENT)


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_a_partial_report(tmp_path, number):
    report = tmp_path / "report.json"
    report.write_text('{"verdict": "sound"}')
    command = [sys.executable, "-m", "render_check", "--api", "mujoco", "--pattern", "spawn", "--frames", "9000"]
    with subprocess.Popen([*command, "--json", report], cwd=tmp_path, env=clean_environment()) as run:
        family, deadline = [], time.monotonic() + 120
        while time.monotonic() < deadline:
            family = psutil.Process(run.pid).children(recursive=True)
            with contextlib.suppress(psutil.Error):
                if any("spawn_main" in " ".join(process.cmdline()) for process in family):
                    break
            time.sleep(0.05)
        run.send_signal(number)
    if number == signal.SIGKILL:
        psutil.wait_procs(family, timeout=5)
    assert len(family) >= 4 and alive(family) == []
    saved = json.loads(report.read_text())
    assert (saved["complete"], saved["verdict"]) == (False, "unchecked")
    if number != signal.SIGKILL:
        assert run.returncode == 128 + number
        assert [result["status"] for result in saved["results"]] == ["ok", "skipped"]
