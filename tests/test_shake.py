"""Hard conditions. Each must end in a right result or a clear error, with nothing left running and nothing damaged."""

import contextlib
import hashlib
import os
import random
import shlex
import subprocess
import sys
import time

import psutil
import pytest
from conftest import clean_environment, read_report

from render_check.matrix.goldens import open_goldens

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


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.thorough
def test_any_one_process_is_killed_at_a_random_moment(tmp_path, seed):
    chance, running = random.Random(seed), start(tmp_path, f"exec {PROGRAM} {SMALL} --timeout 8")
    time.sleep(chance.uniform(0.5, 3))
    # The parent in every third round, and otherwise the fork server, a keeper, a case or a worker.
    victims = [each for each in ours(tmp_path) if (each.pid == running.pid) == (seed % 3 == 0)]
    for victim in chance.sample(victims, min(1, len(victims))):
        with contextlib.suppress(psutil.Error):
            victim.kill()
    code, output = finish(tmp_path, running)
    if (tmp_path / "report.json").exists():
        report = read_report(tmp_path / "report.json")
        assert code == -9 or report["exit_code"] == code, output
        assert all(result["status"] != "corrupt" for result in report["results"])
        assert report["exit_code"] != 0 or all(result["status"] == "ok" for result in report["results"])
    else:
        assert code == -9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.thorough
def test_a_killed_recording_leaves_the_goldens_whole(tmp_path, seed):
    record = f"exec {PROGRAM} golden record --golden g --scene"
    assert finish(tmp_path, start(tmp_path, f"{record} terrain"))[0] == 0
    before = {path: hashlib.sha256(path.read_bytes()).digest() for path in tmp_path.glob("g/**/*.png")}
    running = start(tmp_path, f"{record} workshop")
    time.sleep(random.Random(seed).uniform(1, 4))
    running.kill()
    finish(tmp_path, running)
    assert open_goldens(tmp_path / "g").of_scene("terrain")
    assert before and all(hashlib.sha256(path.read_bytes()).digest() == digest for path, digest in before.items())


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
