"""Hard conditions. Each must end in a right result or a clear error, with nothing left running and nothing damaged."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest
from conftest import clean_environment, read_report, wait_until

from render_check.goldens.reference import open_goldens

SMALL = "--api mujoco --pattern spawn --json report.json --html report.html"
PROGRAM = f"{shlex.quote(sys.executable)} -m render_check"


def start(folder, line, **variables):
    environment = clean_environment(SHAKEN=str(folder), **variables)
    return subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def ours(folder):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.environ().get("SHAKEN") == str(folder))
    return found


def finish(folder, running):
    output = running.communicate(timeout=300)[0].decode(errors="replace")
    deadline = time.monotonic() + 30
    while ours(folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert ours(folder) == [] and "a bug in render-check" not in output, output
    return running.returncode, output


def descendant(pid, generation):
    """The first that is found, or None."""
    with contextlib.suppress(psutil.Error):
        family = [psutil.Process(pid)]
        for _ in range(generation):
            family = [child for each in family for child in each.children()]
        # A case's children also include helpers, such as ldconfig, whose death is no fault.
        return next((each for each in family if generation < 4 or "spawn_main" in " ".join(each.cmdline())), None)
    return None


def kill_line(running, depth, generation):
    """Wait for a line of descent that deep, and kill one of it while the last is held still, so that none has ended."""
    last = wait_until(lambda: running.poll() is not None or descendant(running.pid, depth))
    assert running.poll() is None, "the run ended before there was anything to kill"
    last.suspend()
    victim = [last, *last.parents()][depth - generation]
    assert victim.status() != psutil.STATUS_ZOMBIE
    victim.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        last.resume()


@pytest.mark.parametrize(
    ("generation", "code", "told"),
    [(0, -9, None), (1, 3, "incomplete"), (2, 3, "incomplete"), (3, 1, "crash"), (4, 1, "crash")],
    ids=["parent", "fork server", "keeper", "case", "worker"],
)
@pytest.mark.thorough
def test_any_one_process_is_killed_while_a_case_runs(tmp_path, generation, code, told):
    running = start(tmp_path, f"exec {PROGRAM} {SMALL} --repeat 2 --jobs 1")
    kill_line(running, 4, generation)
    returncode, output = finish(tmp_path, running)
    report = read_report(tmp_path / "report.json")
    assert (returncode, report["exit_code"]) == (code, 3 if code < 0 else code), output
    codes = [found["code"] for each in [report, *report["results"]] for found in each["findings"]]
    assert told in codes if told else not report["complete"]
    assert all(result["status"] != "corrupt" for result in report["results"])


# The real command, killed as it is about to put its Nth file in place.
KILLED_WHILE_WRITING = """
import itertools, os, sys
from render_check.cli.main import main
calls, replace = itertools.count(1), os.replace
os.replace = lambda *names: os.kill(os.getpid(), 9) if {moment} else replace(*names)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.thorough
def test_a_killed_recording_leaves_the_goldens_whole(tmp_path):
    record = "golden record --golden g --scene"
    assert finish(tmp_path, start(tmp_path, f"exec {PROGRAM} {record} terrain"))[0] == 0
    files = [tmp_path / "g/manifest.json", *tmp_path.glob("g/**/*.png")]
    before = [path.read_bytes() for path in files]
    for moment in ("next(calls) == 3", "names[1].name == 'manifest.json'"):
        killed = shlex.join([sys.executable, "-c", KILLED_WHILE_WRITING.format(moment=moment)])
        assert finish(tmp_path, start(tmp_path, f"exec {killed} {record} workshop"))[0] == -signal.SIGKILL
        assert [path.read_bytes() for path in files] == before
    assert len(list(tmp_path.glob("g/**/*.png"))) > len(files) > 1
    assert open_goldens(tmp_path / "g").of_scene("terrain") and not open_goldens(tmp_path / "g").of_scene("workshop")


def test_an_interrupted_run_says_that_it_is_incomplete(tmp_path):
    running = start(tmp_path, f"exec {PROGRAM} {SMALL} --frames 10000")
    wait_until(lambda: descendant(running.pid, 3))
    running.send_signal(signal.SIGINT)
    assert finish(tmp_path, running)[0] == 130
    assert [found["code"] for found in read_report(tmp_path / "report.json")["findings"]] == ["incomplete"]


@pytest.mark.thorough
def test_two_at_once_on_one_core_in_the_c_locale_in_an_accented_folder_with_the_pipe_closed(tmp_path):
    (folder := tmp_path / "résultats du soir").mkdir()
    core = min(os.sched_getaffinity(0))
    line = f"taskset -c {core} {PROGRAM} --api mujoco --pattern copy --out 'à voir' --json report.json 2>&1 | true"
    both = [start(folder, line, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") for _ in range(2)]
    assert [running.wait(300) for running in both] == [1, 1] and finish(folder, both[0]) == finish(folder, both[1])
    assert read_report(folder / "report.json")["complete"] and len(list(folder.glob("à voir/*/*/diff.png"))) == 2


@pytest.mark.parametrize("options", ["ro", "size=4k"], ids=["write-protected", "full"])
def test_an_output_folder_that_takes_nothing(tmp_path, options):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("a full disk of its own needs root and mount namespaces")
    (tmp_path / "out").mkdir()

    def on_that_disk(arguments):
        inner = f"mount -t tmpfs -o {options} none out; head -c 4096 /dev/zero > out/full; {PROGRAM} {arguments}"
        return finish(tmp_path, start(tmp_path, f"unshare --mount bash -c {shlex.quote(inner)}"))

    code, output = on_that_disk("--api mujoco --pattern copy --out out")
    assert (code, "not writable" in output) == (2, True) if options == "ro" else code == 1 and "not-saved" in output
    code, output = on_that_disk("doctor --backend egl --html out/report.html")
    assert code == 2 and "cannot write out/report.html" in output
