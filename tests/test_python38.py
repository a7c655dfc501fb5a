"""The oldest Python that is supported. The README's examples and the guard's tests run on it too."""

import json
import subprocess

import pytest
from conftest import ROOT, clean_environment, run_program, run_python, stack_python

REPORTS = ROOT / "tests/fixtures/reports-schema-1"


@pytest.fixture
def python():
    return stack_python("py38")


def test_installing_moved_no_pin(python):
    pins = [line for line in (ROOT / "tests/stacks/py38.txt").read_text().splitlines() if "==" in line]
    frozen = subprocess.run([python, "-m", "pip", "freeze"], capture_output=True, text=True, check=True).stdout
    assert len(pins) > 4 and {pin.lower() for pin in pins} <= set(frozen.lower().replace("_", "-").split())


@pytest.mark.thorough
def test_every_module_imports(python):
    done = run_python(
        """
        import importlib, pkgutil, sys, render_check
        assert sys.version_info[:2] == (3, 8)
        for module in pkgutil.walk_packages(render_check.__path__, "render_check."):
            try:
                module.name.endswith("__main__") or print(importlib.import_module(module.name).__name__)
            except ModuleNotFoundError as error:
                assert error.name in ("torch", "stable_baselines3", "ray"), error
        """,
        python,
    )
    assert len(done.stdout.split()) > 200


@pytest.mark.thorough
def test_the_matrix_passes_finds_the_hazards_and_serves_as_its_own_baseline(cli, python, tmp_path):
    run = cli("--backend", "egl", "--html", "page.html", "--junit", "cases.xml", python=python)
    assert run.code == 0 and len(run.out.splitlines()) <= 50, run.out + run.err
    assert run.result("gymnasium", "interleave")["status"] == "corrupt"
    (tmp_path / "baseline.json").write_text(json.dumps(run.report))
    again = cli("--api", "mujoco", "--pattern", "threads", "--baseline", "baseline.json", python=python)
    assert again.code == 0 and again.report["baseline"]["worse"] == []


@pytest.mark.thorough
def test_run_names_a_fault_and_when_it_came_and_cures_it(python, tmp_path):
    (tmp_path / "train.py").write_text(
        "import guarded\nenv = guarded.gym_env('Hopper-v4')\nenv.render()\nguarded.evaluate('Ant-v4')\nenv.render()\n"
    )
    options = {"python": python, "MUJOCO_GL": "egl", "PYTHONPATH": ROOT / "tests/programs"}
    run = run_program(tmp_path, "train.py", **options)
    (found,) = (each for each in run.report["findings"] if each["code"] != "open-at-exit")
    assert (run.code, found["code"], found["step"]) == (1, "no-context", 3) and found["time"] > 0
    assert run_program(tmp_path, "--fix", "train.py", **options).code == 0


@pytest.mark.parametrize("report", sorted(REPORTS.glob("*.json")), ids=lambda path: path.stem)
@pytest.mark.thorough
def test_stored_reports_open(python, report, tmp_path):
    command = [python, "-m", "render_check", "report", report, "--html", "page.html", "--junit", "cases.xml"]
    done = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (json.loads(report.read_text())["exit_code"], "")


@pytest.mark.thorough
def test_the_other_commands_work(cli, python, tmp_path):
    (tmp_path / "log.csv").write_text("step,rss_mb\n" + "".join(f"{n},{500 + 3 * n}\n" for n in range(300)))
    (tmp_path / "script.py").write_text("import os\nos.environ['MUJOCO_GL'] = 'egl'\nimport mujoco\n")
    image = next((ROOT / "golden/images").glob("*.png"))
    commands = {
        ("memory", "--log", "log.csv"): 1,
        ("doctor", "script.py"): 0,
        ("compare", image, image): 0,
        ("merge", REPORTS / "matrix.json", REPORTS / "matrix-worse.json"): 1,
    }
    watched = cli("memory", "--json", "report.json", "--", "sleep", "2", python=python, report=False)
    assert (watched.code, "too-short" in watched.codes()) == (3, True), watched.err
    assert {command: cli(*command, python=python).code for command in commands} == commands
