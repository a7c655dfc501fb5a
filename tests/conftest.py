from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parent.parent
RAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# The newest Ray starts no cluster without a token, so the tests' own clusters get one.
RAY_ON_LOOPBACK.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(32).hex())
# Mesa would store a shader that was compiled to misrender, and hand it to a later test that must be sound.
NO_SHADER_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true"}
# A scan keeps its progress there. And the AV1 encoder of the tests' videos would print a page for each.
os.environ.update(XDG_CACHE_HOME=os.path.join(tempfile.gettempdir(), f"render-check-tests-{os.getuid()}"), SVT_LOG="1")
# Tests run side by side, and the threads that BLAS and PyTorch start spin while they wait for a core.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def clean_environment(**extra):
    """The tests choose the backend, and run on Mesa even where there is a GPU."""
    unwanted = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "FORCE_COLOR", "GITHUB_STEP_SUMMARY", "CUDA_VISIBLE_DEVICES")
    environment = {k: v for k, v in os.environ.items() if k not in unwanted}
    mesa = Path("/usr/share/glvnd/egl_vendor.d/50_mesa.json")
    if mesa.exists():
        environment["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(mesa)
    environment.update(RAY_ON_LOOPBACK)
    if "LP_PERF" in extra or "LP_NO_RAST" in extra:
        environment.update(NO_SHADER_CACHE)
    paths = [extra.pop("PYTHONPATH", None), ROOT]
    # llvmpipe's fork hang needs its threads, which it does not start on one core.
    return {**environment, "LP_NUM_THREADS": "2", "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))), **extra}


@dataclass
class Run:
    code: int
    out: str
    err: str
    report: dict | None

    def result(self, api, pattern):
        (found,) = (r for r in self.report["results"] if (r["api"], r["pattern"]) == (api, pattern))
        return found

    def codes(self, api=None, pattern=None):
        return [found["code"] for found in (self.result(api, pattern) if api else self.report)["findings"]]


def run_cli(folder, *arguments, python=sys.executable, report=True, **variables):
    """Run the real program in `folder`, as a user would."""
    path = folder / "report.json"
    path.unlink(missing_ok=True)
    command = [python, "-m", "render_check", *map(str, arguments), *(["--json", str(path)] if report else [])]
    done = subprocess.run(
        command, cwd=folder, env=clean_environment(**variables), capture_output=True, text=True, timeout=600
    )
    return Run(done.returncode, done.stdout, done.stderr, read_report(path) if path.exists() else None)


def read_report(path):
    """Every report that a test reads is held to the published schema."""
    document = json.loads(path.read_text())
    jsonschema.Draft202012Validator(json.loads((ROOT / "render_check/report/schema.json").read_text())).validate(
        document
    )
    return document


@pytest.fixture
def cli(tmp_path):
    return lambda *arguments, **options: run_cli(tmp_path, *arguments, **options)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def give_up(reason):
    (pytest.fail if os.environ.get("RENDER_CHECK_TEST_ALL") else pytest.skip)(reason)


def stack_python(name):
    python = os.environ.get(f"RENDER_CHECK_PYTHON_{name.upper()}")
    if not python:
        give_up(f"the {name} stack is not set up; `scripts/test --all` makes it where the right Python is installed")
    return python


def optional_python(name):
    """One with a simulator that no script installs."""
    variable = f"RENDER_CHECK_PYTHON_{name.upper()}"
    return os.environ.get(variable) or pytest.skip(f"{variable} names no Python")


@pytest.fixture(scope="session")
def python_2022():
    return stack_python("2022")


@pytest.fixture(scope="session")
def old_torchrl():
    """A folder for each version, to put in front of the newest stack."""
    if "RENDER_CHECK_OLD_TORCHRL" not in os.environ:
        give_up("older versions of TorchRL are not set up; `scripts/test --all` installs them")
    return Path(os.environ["RENDER_CHECK_OLD_TORCHRL"])


def require(module):
    """A heavy library that scripts/test installs only with --all."""
    if importlib.util.find_spec(module) is None:
        give_up(f"{module} is not installed; `scripts/test --all` installs it")


def run_program(folder, *arguments, **options):
    return run_cli(folder, "run", "--json", folder / "report.json", *arguments, report=False, **options)


def run_python(code, python=sys.executable, **variables):
    """Run code that needs GL in a process of its own, with tests/programs importable. It must succeed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.py")
        path.write_text(textwrap.dedent(code))
        environment = clean_environment(PYTHONPATH=ROOT / "tests/programs", **{"MUJOCO_GL": "egl", **variables})
        done = subprocess.run([python, path], cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The arrays of tests/programs/record_episodes.py."""
    import numpy as np

    path = tmp_path_factory.mktemp("recorded") / "episodes.npz"
    command = [sys.executable, ROOT / "tests/programs/record_episodes.py", path]
    subprocess.run(command, env=clean_environment(MUJOCO_GL="egl"), check=True)
    return dict(np.load(path))


@pytest.fixture(scope="session")
def episodes_of(recorded):
    """Gives fresh copies, to spoil."""
    keys = "front", "wrist", "states"
    return lambda: [{key: recorded[key][number].copy() for key in keys} for number in range(len(recorded["states"]))]


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The variables under which llvmpipe is the GPUs that tests/programs/several_gpus.c is told of."""
    from test_doctor import system_library

    if not shutil.which("gcc"):
        give_up("gcc is not installed; `scripts/test --all` installs it")
    folder = tmp_path_factory.mktemp("gpus")
    real, ours = folder / "real.so", folder / "libEGL.so.1"
    # Linked against an empty library with no name of its own, whose place the real one then takes.
    subprocess.run(["gcc", "-shared", "-x", "c", "/dev/null", "-o", real], check=True)
    flags = ["-shared", "-fPIC", f'-DREAL_EGL="{real}"', "-Wl,--no-as-needed,-Bsymbolic"]
    for output in ([real, "-Wl,-soname,libEGL.so.1", "-o", ours], ["-o", folder / "libnvidia-ml.so.1"]):
        subprocess.run(["gcc", *flags, ROOT / "tests/programs/several_gpus.c", *output], check=True)
    real.unlink()
    real.symlink_to(system_library("libEGL.so.1"))
    (folder / "libEGL.so").symlink_to(ours)
    return {"LD_LIBRARY_PATH": str(folder), "force_gl_renderer": "NVIDIA Stand-in"}
