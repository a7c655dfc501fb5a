"""Watching real programs from outside."""

import itertools
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pynvml
import pytest
from conftest import ROOT, clean_environment, read_report, require, run_cli

from render_check.devices.nvidia import Nvml
from render_check.findings import Exit
from render_check.memory.history import ThinnedReadings
from render_check.memory.results import MemoryReport
from render_check.memory.sampling import Tree
from render_check.memory.watch import ProgramWatch

PROGRAM = """
import os, sys, time
kept, leaking = [], os.fork() == 0
if leaking:
    print(os.getpid(), flush=True)
started = time.monotonic()
for turn in range(1500):
    kept.append(b"x" * (500_000 * leaking))
    # It catches up after a stall, so that a busy machine does not change the leak's rate.
    time.sleep(max(0, started + 0.02 * turn - time.monotonic()))
"""


def watch(folder, *command, interval=0.05):
    report = folder / "report.json"
    return run_cli(folder, "memory", "--json", report, "--interval", interval, "--", *command, report=False)


def watch_in_step(job, how):
    """One reading after each turn of a real job, so that no verdict depends on how busy the machine is."""
    command = [sys.executable, ROOT / "tests/programs/in_step.py", job, how]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=clean_environment(), text=True, **pipes) as program:
        watched, report = ProgramWatch([psutil.Process(program.pid)], Nvml()), MemoryReport({}, "watch")
        for _ in range(48):
            print(file=program.stdin, flush=True)
            worker = next(line for line in program.stdout if line.startswith("worker ")).split()[1]
            assert watched.sample()
        watched.conclude(report)
    assert program.returncode == 0
    return watched, report, worker


@pytest.mark.usefixtures("steady_clock")
def test_a_leak_that_has_reached_its_limit_is_still_a_leak():
    _, report, _ = watch_in_step("limited", "leak")
    assert report.exit_code == Exit.FAULT and "until there was no more to be had" in report.findings[0].message


@pytest.mark.parametrize("how", ["leak", "clean"])
@pytest.mark.usefixtures("steady_clock")
def test_the_child_that_grows_is_named(how):
    watched, report, worker = watch_in_step("fork", how)
    named = [(found.code, name.split()[1]) for name, found in faults(report).items()]
    assert watched.processes == 2
    assert (report.exit_code, named) == ((Exit.FAULT, [("leak", worker)]) if how == "leak" else (Exit.SOUND, []))
    assert how == "clean" or report.series[-1].trend.rate == pytest.approx(4e6, rel=0.05)


@pytest.mark.parametrize("how", ["leak", "clean"])
@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("steady_clock")
@pytest.mark.thorough
def test_one_ray_worker_of_several(how):
    require("ray")
    watched, report, worker = watch_in_step("ray", how)
    named = [(found.code, *name.split()[1:3]) for name, found in faults(report).items()]
    assert watched.processes > 4
    expected = (Exit.FAULT, [("leak", worker, "(ray")]) if how == "leak" else (Exit.SOUND, [])
    assert (report.exit_code, named) == expected
    assert how == "clean" or "ray::Rollouts" in report.findings[0].message


def test_the_command_follows_children_and_leaves_their_output_alone(tmp_path):
    """The program waits for the watcher's own line about both processes, however long that takes."""
    report = tmp_path / "report.json"
    command = [sys.executable, "-m", "render_check", "memory", "--json", report, "--interval", "0.05", "--"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "sh", "-c", "cat; echo b"], env=clean_environment(), text=True, **pipes) as run:
        lines = [run.stderr.readline(), run.stderr.readline()]
        out, _ = run.communicate("a\n")
    assert "2 processes" in lines[1] and out == "a\nb\n"
    assert run.returncode == 0 and read_report(report)["series"][0]["of"] == "all processes"


@pytest.fixture
def steady_clock(monkeypatch):
    """On the real clock scripted readings are microseconds apart, and scheduling would bend a ramp."""
    monkeypatch.setattr("render_check.memory.watch.time", SimpleNamespace(monotonic=itertools.count().__next__))


@pytest.fixture
def replay(monkeypatch, steady_clock):
    """The report on scripted processes: by pid, the reading at which it starts and its megabytes from then on."""

    def report_on(lives, quantity="ram"):
        readings = [{} for _ in range(max(born + len(sizes) for born, sizes in lives.values()))]
        for pid, (born, sizes) in lives.items():
            for index, size in enumerate(sizes, born):
                readings[index][pid] = {"ram": 50e6, quantity: size * 1e6}
        monkeypatch.setattr(Tree, "read", lambda _tree: readings.pop(0) if readings else {})
        monkeypatch.setattr(Tree, "discover", lambda tree: tree.processes.update(dict.fromkeys(lives)))
        monkeypatch.setattr(Tree, "descriptor_limit", lambda _tree, _pid: None)
        monkeypatch.setattr("render_check.memory.watch._describe", lambda _process: "")
        watched, report = ProgramWatch([], Nvml()), MemoryReport({}, "watch")
        while watched.sample():
            pass
        watched.conclude(report)
        return report

    return report_on


def faults(report):
    return {found.message.partition(":")[0]: found for found in report.findings if found.severity == "error"}


@pytest.mark.parametrize("leaking", [1, 3])
@pytest.mark.thorough
def test_workers_whose_leak_a_busy_machine_slowed_are_named_with_the_total(replay, leaking):
    caught = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        pace = np.full(140, 2.0)
        pace[random.integers(110, 125) : random.integers(132, 141)] *= random.uniform(0.1, 0.6)
        # A driver that allocates once, a worker with saw teeth, and workers that start late and take a while to end.
        lives = {1: (0, 400 + 20 * (np.arange(190) > random.integers(60, 170))), 2: (30, 45 + np.arange(155) % 9)}
        for pid in range(10, 10 + leaking):
            sizes = np.r_[np.linspace(8, 45, 10), 45 + pace.cumsum()]
            lives[pid] = (30, np.r_[sizes, sizes[-1] - random.uniform(0, 12), 130, 40])
        report = replay(lives)
        if report.series[0].trend.verdict == "leak":
            caught += 1
            named = set(faults(report))
            assert named <= {f"pid {pid}" for pid in lives if pid >= 10} and len(named) > leaking / 2, seed
            assert all(0.5e6 < series.trend.rate < 2.1e6 and series.until_full for series in report.series[1:])
    assert caught >= 20


def test_a_cache_that_fills_is_not_blamed_for_its_neighbours_leak(replay):
    steps = np.arange(200)
    lives = {1: (0, 100 + 2.0 * steps), 2: (0, 100 + 300 * (1 - np.exp(-steps / 80)))}
    assert list(faults(replay(lives))) == ["pid 1"]


@pytest.mark.parametrize("every", [5, 12, 20])
def test_a_growing_number_of_processes_is_blamed_on_none_of_them(replay, every):
    lives = {born + 1: (born, np.minimum(60, 10 + 5 * np.arange(200 - born))) for born in range(0, 200, every)}
    found = faults(replay(lives))
    assert list(found) == ["all processes"] and "growing number" in found["all processes"].cause


def test_a_mapped_file_that_grows_is_only_warned_of(replay):
    report = replay({1: (0, 100 + 2.0 * np.arange(60))}, "shared")
    (found,) = (found for found in report.findings if "shared" in found.message)
    assert (found.code, found.severity, report.exit_code) == ("not-measured", "warning", Exit.SOUND)


@pytest.mark.thorough
def test_a_short_program_is_not_a_pass_and_keeps_its_own_exit_code(tmp_path):
    assert watch(tmp_path, "true").code == 3
    run = watch(tmp_path, "sh", "-c", "sleep 0.3; exit 7")
    assert run.code == 7 and "too-short" in run.codes()


def test_a_pid_is_watched_until_ctrl_c_and_left_running(tmp_path):
    report = tmp_path / "report.json"
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE) as program:
        child = int(program.stdout.readline())
        command = [sys.executable, "-m", "render_check", "memory", "--pid", str(program.pid), "--interval", "0.05"]
        with subprocess.Popen([*command, "--json", report], env=clean_environment(), stderr=subprocess.PIPE) as watcher:
            watcher.stderr.readline()
            assert f"in pid {child}".encode() in watcher.stderr.readline()
            watcher.send_signal(signal.SIGINT)
        assert watcher.returncode == 1 and program.poll() is None
        os.kill(child, signal.SIGKILL)
        program.kill()
    assert json.loads(report.read_text())["findings"][0]["message"].startswith(f"pid {child} ")


def test_a_weeks_history_stays_small_and_keeps_its_troughs():
    history = ThinnedReadings()
    for second in range(7 * 86_400):
        history.add(second, second % 100)
    assert len(history.y) <= 1024 and set(history.y[:-1]) == {0}


@pytest.mark.parametrize(
    ("listed", "given_back", "code"),
    [(True, False, Exit.FAULT), (False, True, Exit.FAULT), (False, False, Exit.UNCHECKED)],
)
@pytest.mark.usefixtures("steady_clock")
def test_gpu_growth_is_the_programs_only_if_listed_or_given_back(monkeypatch, listed, given_back, code):
    gpu = SimpleNamespace(total=80e9, used=0, free=40e9)

    def rows(_handle):
        return [SimpleNamespace(pid=os.getppid() if listed else 2**23, usedGpuMemory=gpu.used)]

    for query in ("Graphics", "Compute"):
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{query}RunningProcesses", rows)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda _handle: gpu)
    nvml, report = Nvml(), MemoryReport({}, "watch")
    nvml.handles = {0: None}
    watched = ProgramWatch([psutil.Process(os.getppid())], nvml)
    for _ in range(40):
        gpu.used += 90e6
        watched.sample()
    gpu.used *= not given_back
    watched.conclude(report)
    report.findings = [found for found in report.findings if "GPU" in found.message]
    series = next(each for each in report.series if each.quantity == "gpu")
    assert (report.exit_code, series.device_wide, series.y[-1]) == (code, not listed, 40 * 90e6)


@pytest.mark.parametrize(
    "arguments",
    [["--pid", "4000000"], ["--"], ["--", "no-such-command"], ["--log", "a", "--seconds", "3"], ["--plot", "a.pdf"]],
)
@pytest.mark.thorough
def test_bad_arguments_get_one_line(cli, arguments):
    run = cli("memory", *arguments, report=False)
    assert run.code == 2 and len(run.err.splitlines()) == 1


def test_a_driver_that_lacks_the_newest_process_query_is_asked_the_older_one(monkeypatch):
    def missing(_handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetGraphicsRunningProcesses", missing)
    rows = [SimpleNamespace(pid=7, usedGpuMemory=90), SimpleNamespace(pid=8, usedGpuMemory=None)]
    monkeypatch.setattr(pynvml, "nvmlDeviceGetGraphicsRunningProcesses_v2", lambda _handle: rows)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda _handle: SimpleNamespace(total=99, used=90, free=9))
    nvml = Nvml()
    nvml.handles = {0: None}
    assert [gpu.processes for gpu in nvml.usage()] == [{7: 90}]
