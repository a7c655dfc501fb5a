import contextlib
import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from conftest import ROOT, clean_environment, read_report
from jobs import Facts

from render_check.findings import CannotCheck
from render_check.isolation import channel
from render_check.isolation.events import Phase
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts

LONG_TIMEOUT = Timeouts(60)


@pytest.fixture(scope="module")
def launcher():
    with Launcher(["no_such_module"]) as launcher:
        yield launcher


def test_a_job_leads_its_own_group_with_no_gl_and_its_own_environment(launcher):
    first = launcher.run("jobs:introduce", "hello", LONG_TIMEOUT, {"VALUE": "1"})
    assert (first.returncode, first.output) == (0, "said hello\n")
    assert first.of(Facts) == [Facts(leader=True, gl=False, value="1")]
    assert launcher.run("jobs:introduce", "", LONG_TIMEOUT).of(Facts)[0].value is None


def test_events_are_read_while_the_job_runs(launcher, tmp_path):
    answer, seen = tmp_path / "answer", []

    def on_event(sent):
        seen.append(sent.event)
        if len(seen) == 1:
            (tmp_path / "draft").write_text("heard")
            (tmp_path / "draft").rename(answer)

    outcome = launcher.run("jobs:wait_for_an_answer", answer, LONG_TIMEOUT, on_event=on_event)
    assert seen == [sent.event for sent in outcome.events] == [Phase("asking"), Facts(value="heard")]


def test_an_event_that_is_half_written_is_read_once_it_is_whole(tmp_path):
    for text in ("one", "two"):
        channel.emit(tmp_path, Phase(text))
    file, reader, seen = tmp_path / channel.EVENTS, channel.EventReader(tmp_path), []
    content = file.read_bytes()
    for length in range(len(content) + 1):
        file.write_bytes(content[:length])
        seen += [sent.event.text for sent in reader.read_new()]
    assert seen == ["one", "two"]


def test_a_preload_that_brings_gl_is_dropped(monkeypatch):
    monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    with Launcher(["OpenGL.EGL"]) as launcher:
        assert launcher.run("jobs:introduce", "", LONG_TIMEOUT).of(Facts)[0].gl is False


def test_a_crash_comes_back_with_its_signal_stack_and_earlier_events(launcher):
    outcome = launcher.run("jobs:segfault", None, LONG_TIMEOUT)
    assert (outcome.returncode, outcome.of(Phase)) == (-signal.SIGSEGV, [Phase("before")])
    assert "in segfault" in "".join(outcome.stacks.values())


def test_a_deadlock_is_told_from_its_sleep_and_comes_back_with_stacks(launcher):
    idle = []
    outcome = launcher.run("jobs:deadlock", False, Timeouts(60, 0.3), on_idle=lambda: idle.append(1))
    assert "deadlock" in outcome.hang and idle
    assert "in deadlock" in "".join(outcome.stacks.values())


def test_work_and_declared_waits_are_no_deadlock_but_do_time_out(launcher):
    assert launcher.run("jobs:spin", 1, Timeouts(60, 0.2)).hang is None
    assert "no progress" in launcher.run("jobs:spin", 60, Timeouts(1, 0.2)).hang
    assert "no progress" in launcher.run("jobs:deadlock", True, Timeouts(1.5, 0.2)).hang
    assert launcher.run("jobs:import_slowly", 1.5, Timeouts(0.5)).hang is None


@pytest.mark.parametrize(("seconds", "hang"), [(2, "None"), (60, "no progress for 2 s")])
@pytest.mark.thorough
def test_time_in_which_the_whole_run_is_suspended_is_no_hang(seconds, hang):
    program = f"""if True:
        from render_check.isolation.launcher import Launcher
        from render_check.isolation.watchdog import Timeouts
        with Launcher([]) as launcher:
            print(launcher.run("jobs:spin", {seconds}, Timeouts(2), on_event=lambda _: print(flush=True)).hang)
    """
    variables = clean_environment(PYTHONPATH=ROOT / "tests")
    with psutil.Popen([sys.executable, "-c", program], env=variables, stdout=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        time.sleep(0.2)
        processes = [run, *run.children(recursive=True)]
        for process in processes:
            process.suspend()
        time.sleep(2.5)
        # The watchdog wakes first, and so looks before the job can say anything.
        run.resume()
        time.sleep(0.2)
        for process in processes[1:]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()
        assert run.stdout.read().strip() == hang


def test_a_child_that_left_the_group_is_ended_too(launcher):
    assert not psutil.pid_exists(launcher.run("jobs:leave_a_daemon", None, LONG_TIMEOUT).of(Facts)[0].value)


def test_a_full_disk_is_not_taken_for_a_crash(launcher):
    with pytest.raises(CannotCheck, match="TMPDIR"):
        launcher.run("jobs:lose_the_channel", None, LONG_TIMEOUT)


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.thorough
def test_a_stopped_run_leaves_no_process_and_a_partial_report(tmp_path, number):
    report = tmp_path / "report.json"
    report.write_text((ROOT / "tests/fixtures/reports-schema-1/matrix.json").read_text())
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


@pytest.mark.thorough
def test_a_killed_run_that_named_no_report_leaves_its_finished_cases_in_its_folder(tmp_path):
    def statuses():
        reports = tmp_path.glob("render-check-out/*/report.json")
        return [result["status"] for report in reports for result in read_report(report)["results"]]

    command = [sys.executable, "-m", "render_check", "--api", "gymnasium", "--jobs", "1"]
    with subprocess.Popen(command, cwd=tmp_path, env=clean_environment()) as run:
        while statuses().count("ok") < 3:
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    assert statuses().count("ok") >= 3 and "skipped" in statuses()
    (report,) = tmp_path.glob("render-check-out/*/report.json")
    shown = subprocess.run([*command[:3], "report", report, "--html", tmp_path / "page.html"], env=clean_environment())
    assert shown.returncode == 3 and "recreate" in (tmp_path / "page.html").read_text()
