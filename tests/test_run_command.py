"""A watched program runs as under plain Python."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from conftest import ROOT, clean_environment, read_report, run_cli, run_program, wait_until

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


@pytest.mark.thorough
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


@contextmanager
def watching(folder, text, **variables):
    """`run` in a process group of its own, once the program has printed its first line."""
    command = [sys.executable, "-m", "render_check", "run", "--json", "r.json", script(folder, text)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"cwd": folder, "env": clean_environment(**variables), "text": True, "start_new_session": True}
    with subprocess.Popen(command, **pipes, **options) as run:
        try:
            assert run.stdout.readline() == "ready\n"
            yield run
        finally:
            run.kill()


# Signals are passed on in order, lowest first, so the highest shows that no second copy of another is on its way.
NAME_EACH_SIGNAL = """
import signal
every = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, every)
print("ready", flush=True)
while True:
    print(int(signal.sigwait(every)), flush=True)
"""
LAST = signal.SIGRTMAX
NAMES = "INT TERM HUP QUIT USR1 USR2 ALRM XCPU XFSZ VTALRM PROF PIPE ABRT IO PWR SYS WINCH TSTP CONT RTMIN"


def bystander(run):
    """It is started just after the program."""
    ours = psutil.Process(run.pid)
    return wait_until(lambda: [each for each in ours.children() if each.cmdline() == ours.cmdline()])[0]


def next_signal(run):
    line = run.stdout.readline()
    assert line, f"run ended with {run.wait()}"
    return int(line)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_program_exactly_once(tmp_path, send):
    with watching(tmp_path, NAME_EACH_SIGNAL) as run:
        bystander(run)
        for name in NAMES.split():
            number = getattr(signal, f"SIG{name}")
            send(run.pid, number)
            assert next_signal(run) == number
            os.kill(run.pid, LAST)
            assert next_signal(run) == LAST, f"SIG{name} came twice"


def test_a_signal_to_the_group_is_not_doubled_when_the_machine_is_too_busy_to_run_our_other_process(tmp_path):
    with watching(tmp_path, NAME_EACH_SIGNAL) as run:
        other = bystander(run)
        other.suspend()
        wait_until(lambda: other.status() == psutil.STATUS_STOPPED)
        os.killpg(run.pid, signal.SIGINT)
        assert next_signal(run) == signal.SIGINT
        os.kill(run.pid, signal.SIGUSR2)
        assert next_signal(run) == signal.SIGUSR2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM, signal.SIGXCPU])
@pytest.mark.parametrize("handled", [True, False])
def test_the_programs_answer_to_a_signal_is_the_exit_code_and_is_reported(tmp_path, number, handled):
    handler = f"signal.signal({int(number)}, lambda *_: sys.exit(41))" * handled
    text = f"import signal, sys, time\n{handler}\nprint('ready', flush=True)\ntime.sleep(60)"
    with watching(tmp_path, text) as run:
        run.send_signal(number)
        assert run.wait(60) == (41 if handled else 128 + number)
    assert read_report(tmp_path / "r.json")["returncode"] == (41 if handled else -number)


def test_ctrl_z_stops_us_with_the_program_so_that_the_shell_gets_the_terminal_back(tmp_path):
    name = script(tmp_path, "print('ready', flush=True)\ninput()\nraise SystemExit(7)")
    command = [sys.executable, "-m", "render_check", "run", name]
    # A group of its own in our session, as a shell's job is: the kernel does not stop an orphaned one.
    options = {"cwd": tmp_path, "env": clean_environment(), "preexec_fn": os.setpgrp}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as run:
        try:
            assert run.stdout.readline() == b"ready\n" and bystander(run)
            os.killpg(run.pid, signal.SIGTSTP)
            wait_until(lambda: psutil.Process(run.pid).status() == psutil.STATUS_STOPPED)
        finally:
            os.killpg(run.pid, signal.SIGCONT)
        run.communicate(b"\n", timeout=60)
    assert run.returncode == 7


def test_the_program_inherits_the_mask_and_the_ignored_signals_that_it_would_have(tmp_path):
    name = script(tmp_path, "print([line for line in open('/proc/self/status') if line[:6] in ('SigBlk', 'SigIgn')])")

    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        for number in (signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    options = {"cwd": tmp_path, "env": clean_environment(), "capture_output": True, "preexec_fn": prepare}
    plain = subprocess.run([sys.executable, name], **options)
    watched = subprocess.run([sys.executable, "-m", "render_check", "run", name], **options)
    assert watched.stdout == plain.stdout and b"SigBlk" in plain.stdout and watched.returncode == 3


@pytest.mark.thorough
def test_a_program_that_fails_before_its_first_frame_is_told_of_the_backend_alone(tmp_path):
    name = script(tmp_path, "import mujocco")
    run = run_program(tmp_path, name, MUJOCO_GL="egl")
    assert (run.code, run.codes()) == (1, ["nothing-rendered"]) and "trying the backend alone" in run.err
    run = run_program(tmp_path, name, MUJOCO_GL="egl", __EGL_VENDOR_LIBRARY_FILENAMES="/no/such/file.json")
    assert (run.code, run.codes()) == (1, ["nothing-rendered", "no-vendor-file"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.thorough
def test_a_signal_ends_the_search_for_a_cause_and_keeps_the_report(tmp_path, number):
    # A MuJoCo that never finishes loading, so that only the signal can end the search.
    (tmp_path / "site").mkdir()
    script(tmp_path / "site", f"import time\nopen({str(tmp_path / 'probed')!r}, 'w')\ntime.sleep(600)", "mujoco.py")
    text = "print('ready', flush=True)\nraise SystemExit(7)"
    with watching(tmp_path, text, MUJOCO_GL="egl", PYTHONPATH=tmp_path / "site") as run:
        wait_until((tmp_path / "probed").exists)
        started = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, number)
        assert run.wait(20) == 7
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in started))
    assert started and read_report(tmp_path / "r.json")["returncode"] == 7


@pytest.mark.thorough
def test_jobs_end_when_they_end_whatever_signals_were_blocked_in_the_caller(tmp_path):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    words = ["--api", "mujoco", "--pattern", "single", "--scene", "terrain"]
    command = [sys.executable, "-m", "render_check", *words]
    assert subprocess.run(command, cwd=tmp_path, env=clean_environment(), preexec_fn=block).returncode == 0


@pytest.mark.parametrize("command", ["run", "memory"])
@pytest.mark.parametrize(("own", "code"), [(7, 7), (0, 2)])
def test_the_programs_exit_code_outlives_a_report_that_cannot_be_written(tmp_path, command, own, code):
    name = script(tmp_path, f"import shutil; shutil.rmtree('out'); open('out', 'w'); raise SystemExit({own})")
    program = [name] if command == "run" else ["--", sys.executable, name]
    run = run_cli(tmp_path, command, "--json", "out/r.json", "--junit", "r.xml", *program, report=False)
    assert run.code == code and "cannot write out/r.json" in run.err
    assert "incomplete" not in (tmp_path / "r.xml").read_text()


@pytest.mark.parametrize("arguments", [[], ["--fix"], ["-m"], ["absent.py"], ["python", "x.py"], ["--fx", "x.py"]])
def test_a_missing_program_is_one_line(tmp_path, arguments):
    run = run_program(tmp_path, *arguments)
    assert (run.code, len(run.err.splitlines())) == (2, 1)
