"""`--env` and `memory` on envs of no known class, and on the old gym."""

import re
import textwrap

import pytest
from conftest import ROOT, stack_python

PROGRAMS = ROOT / "tests/programs"
DUCKS = PROGRAMS / "ducks.py"


@pytest.mark.parametrize(
    ("env", "exit_code", "code"),
    [(("Strict", "--env-arg", "spoil=0"), 1, "black"), (("guarded_and_late",), 0, "lagging")],
    ids=["black after every step", "guarded by its factory"],
)
@pytest.mark.thorough
def test_the_control_finds_what_is_wrong_with_an_env_that_repeats_faithfully(cli, env, exit_code, code):
    run = cli("--env", f"{DUCKS}:{env[0]}", *env[1:], "--pattern", "single", "--backend", "egl")
    assert (run.code, run.codes("env", "single")[0]) == (exit_code, code), run.out + run.err


def statuses(run):
    return [result["status"] for result in run.report["results"]]


@pytest.mark.thorough
def test_a_gym_spec_works_where_only_gym_is_installed(cli):
    run = cli("--env", "gym:InvertedPendulum-v4", "--pattern", "interleave", "--frames", 1, python=stack_python("2022"))
    assert statuses(run) == ["ok", "corrupt"] and "opengl_context.make_current()" in run.out, run.out + run.err


@pytest.mark.thorough
def test_interleave_sets_a_home_made_env_beside_another_model_or_the_one_that_is_named(cli):
    arguments = "--env", f"{DUCKS}:Task", "--pattern", "interleave", "--frames", 1, "--backend", "egl"
    assert statuses(cli(*arguments)) == ["ok", "corrupt"]
    assert statuses(cli(*arguments, "--other", f"{DUCKS}:Task")) == ["ok", "ok"]
    run = cli(*arguments, "--other", f"{DUCKS}:Task", "--other-arg", "tiles=1 0 0", "--protect")
    assert statuses(run) == ["ok", "corrupt"] and run.result("env", "interleave")["protection"] == "cured"
    assert "--other-arg 'tiles=1 0 0'" in run.result("env", "interleave")["command"]
    assert "gymnasium" not in run.out.partition("\n")[2] and re.search(r"ducks.py:\d+", run.out)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "env",
    [("Duck", "--env-arg", "form=dreamer"), ("Duck", "--env-arg", "form=time step"), ("Strict",), ("Tasks",)],
    ids=str,
)
def test_the_matrix_drives_other_forms(cli, env):
    run = cli("--env", f"{DUCKS}:{env[0]}", *env[1:], "--pattern", "single", "--backend", "egl")
    assert (run.code, run.codes("env", "single")) == (0, []), run.out + run.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--env", f"{DUCKS}:no_env"), "OrderedDict is not an env, as it has no reset or step method"),
        (("--env", f"{DUCKS}:Task", "--other", f"{DUCKS}:no_env"), "no_env cannot be run"),
        (("--other", "gym:Ant-v5"), "needs --env"),
        (("--env", "libero:libero_object"), "libero:libero_object/0"),
    ],
)
@pytest.mark.thorough
def test_a_spec_that_gives_no_env_is_refused(cli, arguments, words):
    run = cli(*arguments, "--pattern", "single", "--backend", "egl")
    assert run.code == 2 and words in run.err, run.err


FAKE_LIBERO = {
    "__init__.py": "import os\nget_libero_path = lambda key: os.path.join(os.path.dirname(__file__), key)\n",
    "benchmark/libero_suite_task_map.py": "libero_task_map = {'colours': ['red', 'green']}\n",
    "bddl_files/colours/red.bddl": "1 0 0",
    "bddl_files/colours/green.bddl": "0 1 0",
    "envs/__init__.py": "from libero.libero.envs.env_wrapper import ControlEnv as OffScreenRenderEnv\n",
    "envs/env_wrapper.py": "import ducks\nclass ControlEnv(ducks.Task):\n"
    "    def __init__(self, bddl_file_name, **options):\n        super().__init__(open(bddl_file_name).read())\n",
}


@pytest.mark.thorough
def test_a_libero_spec_names_a_task_by_its_place_in_the_benchmark_or_by_its_name(cli, tmp_path):
    for name, text in FAKE_LIBERO.items():
        (path := tmp_path / "clone/libero/libero" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def interleave(*arguments):
        usual = "--env", "libero:colours/0", "--pattern", "interleave", "--frames", 1, "--backend", "egl"
        return cli(*usual, *arguments, PYTHONPATH=f"{tmp_path}/clone:{PROGRAMS}")

    assert statuses(interleave("--other", "libero:colours/red")) == ["ok", "ok"]
    assert statuses(interleave("--other", "libero:colours/1")) == ["ok", "corrupt"]
    assert "from 0 to 1" in interleave("--other", "libero:colours/2").err


@pytest.mark.parametrize("factory", ["torchrl_hopper", "stable_baselines_hoppers"])
@pytest.mark.slow
def test_the_matrix_drives_the_training_frameworks_envs(cli, factory):
    run = cli("--env", f"{PROGRAMS}/factories.py:{factory}", "--pattern", "single", "--frames", 1, "--backend", "egl")
    assert (run.code, run.codes("env", "single")) == (0, []), run.out + run.err


@pytest.mark.thorough
@pytest.mark.parametrize("command", [("--pattern", "single"), ("soak", "--frames", 20)])
def test_a_files_imports_come_in_its_own_order_and_the_backend_stays_ours(cli, tmp_path, command):
    from test_doctor import LIKE_TRITON

    lines = """
        os.environ["MUJOCO_GL"] = "egl"
        from mujoco import Renderer
        import gymnasium

        def make():
            return gymnasium.make("InvertedPendulum-v5", render_mode="rgb_array", width=32, height=32)
    """
    (tmp_path / "ordered.py").write_text(LIKE_TRITON + textwrap.dedent(lines))
    run = cli(*command, "--env", "ordered.py:make", "--backend", "osmesa")
    assert run.code == 0 and [each["backend"] for each in run.report["results"]] == ["osmesa"], run.out
