"""A watched program runs as under plain Python."""

import json
import os
import signal
import subprocess
import sys

import pytest
from conftest import ROOT, clean_environment, run_program

INTRODUCE = """
import os, sys
print(__name__, os.path.basename(__file__), sys.argv[1:], sys.stdin.read(), sys.path, os.environ.get("SITE"))
print([name for name in ("mujoco", "OpenGL", "numpy") if name in sys.modules], os.environ.get("MUJOCO_GL"))
"""
FAULT = f"""
import sys
sys.path.insert(0, {str(ROOT / "tests/programs")!r})
import hazards
hazards.play("closed_eval_env")
"""


def script(folder, text, name="my program é.py"):
    (folder / name).write_text(text)
    return name


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"]])
def test_argv_main_stdin_path_and_the_users_sitecustomize_are_kept(tmp_path, program):
    script(tmp_path, INTRODUCE, "program.py")
    (tmp_path / "site").mkdir()
    script(tmp_path / "site", "import os; os.environ['SITE'] = 'ran'", "sitecustomize.py")
    words = [*program, "--fix", "--help", "a b", "--", "-m"]
    options = {
        "cwd": tmp_path,
        "input": b"typed",
        "capture_output": True,
        "env": clean_environment(PYTHONPATH=tmp_path / "site"),
    }
    plain = subprocess.run([sys.executable, *words], **options)
    watched = subprocess.run([sys.executable, "-m", "render_check", "run", *words], **options)
    assert watched.stdout == plain.stdout and b"typed" in plain.stdout and b"ran" in plain.stdout
    assert watched.returncode == 3 and b"nothing was rendered" in watched.stderr


def test_the_backend_is_the_programs_own_choice(tmp_path):
    text = "import os; os.environ['MUJOCO_GL'] = 'osmesa'\n" + FAULT + "print(os.environ['PYOPENGL_PLATFORM'])"
    run = run_program(tmp_path, script(tmp_path, text), MUJOCO_GL="egl")
    assert run.code == 1 and run.out.endswith("osmesa\n")


@pytest.mark.parametrize(
    ("ending", "code"),
    [("sys.exit(7)", 7), ("import os; os.kill(os.getpid(), 9)", 137), ("import ctypes; ctypes.string_at(0)", 139)],
)
def test_findings_and_counts_survive_the_end_and_the_exit_code_is_the_programs(tmp_path, ending, code):
    run = run_program(tmp_path, script(tmp_path, FAULT + ending), MUJOCO_GL="egl")
    assert (run.code, run.report["verdict"], run.report["frames"]) == (code, "fault", 5)
    assert [(found["code"], found["count"]) for found in run.report["findings"]] == [("no-context", 2)]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_exactly_once(tmp_path, send, number):
    text = f"""
import signal, sys, time
got = []
signal.signal({int(number)}, lambda *_: got.append(1))
print("ready", flush=True)
while not got:
    time.sleep(0.01)
time.sleep(1)
sys.exit(40 + len(got))
"""
    command = [sys.executable, "-m", "render_check", "run", "--json", "r.json", script(tmp_path, text)]
    with subprocess.Popen(
        command, cwd=tmp_path, env=clean_environment(), stdout=subprocess.PIPE, start_new_session=True
    ) as run:
        run.stdout.readline()
        send(run.pid, number)
    assert run.returncode == json.loads((tmp_path / "r.json").read_text())["returncode"] == 41


@pytest.mark.parametrize("arguments", [[], ["--fix"], ["-m"], ["absent.py"], ["python", "x.py"], ["--fx", "x.py"]])
def test_a_missing_program_is_one_line(tmp_path, arguments):
    run = run_program(tmp_path, *arguments)
    assert (run.code, len(run.err.splitlines())) == (2, 1)
