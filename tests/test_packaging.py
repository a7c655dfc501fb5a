import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, clean_environment

from render_check.codes import CODES
from render_check.matrix.patterns import PATTERNS


def loaded_after(code, cwd=None):
    program = f"import sys\n{code}\nprint(*{{name.partition('.')[0] for name in sys.modules}})"
    done = subprocess.run(
        [sys.executable, "-c", program], env=clean_environment(), cwd=cwd, capture_output=True, check=True
    )
    return set(done.stdout.decode().splitlines()[-1].split())


def test_importing_the_package_loads_nothing_heavy():
    assert not loaded_after("import render_check") & {"mujoco", "OpenGL", "scipy", "numpy", "rich"}


@pytest.mark.thorough
def test_the_parent_never_loads_gl(tmp_path):
    run = "assert main(['--pattern', 'single', '--scene', 'terrain']) == 0 and not gl_is_loaded()"
    imports = "from render_check.cli.main import main; from render_check.isolation.server import gl_is_loaded"
    assert not loaded_after(f"{imports}\n{run}", tmp_path) & {"mujoco", "OpenGL", "dm_control", "gymnasium"}


def test_imports_keep_to_the_layers():
    linter = Path(sys.executable).with_name("lint-imports")
    done = subprocess.run([linter, "--no-cache"], cwd=ROOT, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 0 and "2 kept" in done.stdout, done.stdout


@pytest.mark.thorough
def test_the_wheel_carries_its_goldens_and_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site é"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    command = [sys.executable, "-m", "render_check", "--backend", "all", "--api", "mujoco", "--pattern", "single"]
    assert subprocess.run(command, cwd=site, env=clean_environment()).returncode == 0
    assert (site / "render_check/golden/manifest.json").exists()
    refused = subprocess.run([*command[:3], "golden", "record"], cwd=site, env=clean_environment(), capture_output=True)
    assert refused.returncode == 2 and b"--golden DIR" in refused.stderr


def test_the_docs_name_every_pattern_and_their_generated_tables_are_current():
    assert [name for name in PATTERNS if f"`{name}`" not in (ROOT / "docs/machine.md").read_text()] == []
    command = [sys.executable, ROOT / "scripts/update_docs.py", "--check"]
    assert subprocess.run(command, env=clean_environment()).returncode == 0, "run scripts/update_docs.py"


def test_some_test_expects_each_code():
    tests = "".join(path.read_text() for path in (ROOT / "tests").glob("test_*.py"))
    assert [code for code in CODES if not re.search(rf'["\[]{code}["\\\]]', tests)] == []
