"""`run` on any command, the places that it names, and its advice on faults from public reports."""

import re
import shlex
import sys
import venv

import pytest
from conftest import ROOT, require, run_program, run_python, stack_python

PROGRAMS = ROOT / "tests/programs"
OPTIONS = {"MUJOCO_GL": "egl", "PYTHONPATH": PROGRAMS}
PYTHON = shlex.quote(sys.executable)
SOUND = "import ducks\nenv = ducks.Task()\nenv.reset()\n"
FAULTY = SOUND + "other = ducks.Task('1 0 0')\nenv.step(1)\n"


@pytest.mark.thorough
def test_a_python_under_a_shell_script_is_watched_and_fixed(tmp_path):
    (tmp_path / "train.py").write_text(FAULTY)
    (tmp_path / "eval.sh").write_text(f"export PYTHONPATH=$PYTHONPATH:.\n{PYTHON} train.py\n")
    run = run_program(tmp_path, "--", "bash", "eval.sh", **OPTIONS)
    assert (run.code, run.codes()[0], run.report["program"]) == (1, "wrong-context", ["bash", "eval.sh"])
    assert run_program(tmp_path, "--fix", "--", "bash", "eval.sh", **OPTIONS).code == 0
    assert "run -- bash eval.sh" in run_program(tmp_path, "eval.sh").err
    assert "run -- bash eval.sh" in run_program(tmp_path, "bash", "eval.sh").err
    assert run_program(tmp_path, "--", "train.py", **OPTIONS).codes()[0] == "wrong-context"


@pytest.mark.parametrize("escape", ["PYTHONPATH={programs} {python}", "{python} -E", "env -i MUJOCO_GL=egl {python}"])
@pytest.mark.thorough
def test_a_child_that_cannot_be_watched_is_named_and_the_verdict_is_not_sound(tmp_path, escape):
    (tmp_path / "seen.py").write_text(SOUND)
    (tmp_path / "hidden.py").write_text(f"import sys\nsys.path.append({str(PROGRAMS)!r})\n{SOUND}")
    escaping = escape.format(programs=shlex.quote(str(PROGRAMS)), python=PYTHON)
    line = f"{PYTHON} seen.py; {escaping} hidden.py; {PYTHON} -I -c pass"
    run = run_program(tmp_path, "--", "sh", "-c", line, **OPTIONS)
    (found,) = run.report["findings"]
    assert (run.code, found["code"]) == (3, "not-watched") and "hidden.py" in found["message"]


@pytest.mark.thorough
def test_a_job_that_the_script_does_not_wait_for_is_named(tmp_path):
    waiting = "import os, time\nopen('ready', 'w')\nwhile not os.path.exists('end'):\n    time.sleep(0.05)\n"
    (tmp_path / "job.py").write_text(SOUND + waiting)
    line = f"{PYTHON} job.py >log 2>&1 & until [ -e ready ]; do sleep 0.1; done"
    run = run_program(tmp_path, "--", "sh", "-c", line, **OPTIONS)
    (tmp_path / "end").touch()
    assert (run.code, run.codes()) == (3, ["not-watched"]) and "job.py` was still running" in run.err


@pytest.mark.thorough
def test_a_child_in_a_virtual_environment_without_render_check_is_watched(tmp_path):
    venv.create(tmp_path / "other")
    (libraries,) = (tmp_path / "other").glob("lib/*/site-packages")
    for path in map(ROOT.joinpath(sys.prefix, *libraries.parts[-3:]).glob, ("mujoco*", "numpy*", "OpenGL", "glfw")):
        for each in path:
            if "render_check" not in each.name:
                (libraries / each.name).symlink_to(each)
    for name in ("absl", "etils", "typing_extensions.py", "zipp"):
        (libraries / name).symlink_to(ROOT.joinpath(sys.prefix, *libraries.parts[-3:], name))
    (tmp_path / "train.py").write_text(FAULTY)
    line = "export PYTHONPATH=${PYTHONPATH%:*}; "
    line += "! other/bin/python -I -c 'import render_check' && other/bin/python train.py"
    run = run_program(tmp_path, "--", "sh", "-c", line, **OPTIONS)
    assert (run.code, run.codes()[0], run.report["checks"]["state"]) == (1, "wrong-context", 1), run.err


@pytest.mark.thorough
@pytest.mark.parametrize("launcher", ["torchrun", "pytest"])
def test_the_workers_of_a_console_script_are_watched(tmp_path, launcher):
    require("torch")
    (tmp_path / "test_train.py").write_text(FAULTY + "def test(): pass\n")
    on_loopback = "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=0", "--local-addr=127.0.0.1"
    words = on_loopback if launcher == "torchrun" else ("-q",)
    run = run_program(tmp_path, "--", f"{sys.prefix}/bin/{launcher}", *words, "test_train.py", **OPTIONS)
    assert (run.code, run.codes()[0]) == (1, "wrong-context"), run.err
    assert run.report["processes"] == (2 if launcher == "torchrun" else 1)


@pytest.mark.parametrize(("folder", "file"), [("third_party/bench", "train.py"), ("src", "simulation.py")])
@pytest.mark.thorough
def test_the_place_is_the_users_own_line_even_under_a_deep_editable_install(tmp_path, folder, file):
    (package := tmp_path / folder / "bench").mkdir(parents=True)
    calls = "".join(f"def call{depth}(*rigs): call{depth + 1}(*rigs)\n" for depth in range(4))
    (package / "simulation.py").write_text(f"{calls}def call4(mujoco, *rest): mujoco.mjr_render(*rest)\n")
    (tmp_path / "train.py").write_text(
        "import mujoco, rigs\nfrom bench import simulation\nrig = rigs.Raw(rigs.xml())\nrig.forward(), rig.update()\n"
        "rig.gl.free()\nsimulation.call0(mujoco, mujoco.MjrRect(0, 0, 8, 8), rig.scene, rig.context)\n"
    )
    run = run_program(tmp_path, "train.py", MUJOCO_GL="egl", PYTHONPATH=f"{tmp_path / folder}:{PROGRAMS}")
    site = run.report["findings"][0]["sites"][0]
    assert site["file"].endswith(file) and ("bench/simulation.py:5" in site["library"]) == (file == "train.py")


@pytest.mark.thorough
def test_in_a_notebook_the_place_is_the_cell_and_its_source():
    require("IPython")
    done = run_python(
        """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in [
            "import render_check\\nfrom guarded import gym_env\\nenv = render_check.guard(gym_env())\\nenv.render();",
            "video = gym_env('Ant-v5')\\nclip = [video.render()]",
            "frame = env.render()",
        ]:
            result = shell.run_cell(cell, store_history=True)
        print(result.error_in_exec)
        """,
        IPYTHONDIR="ipython",
    )
    assert "rendered here: Cell In[3]:1 in <module>\n      frame = env.render()" in done.stdout
    assert "displaced here: Cell In[2]:2 in <module>\n      clip = [video.render()]" in done.stdout


FORKING = """
import multiprocessing, ducks, gymnasium, guarded, render_check
def plain():
    worker = multiprocessing.Process(target=ducks.Task)
    worker.start(), worker.join()
def gymnasium_vector(**options):
    gymnasium.vector.AsyncVectorEnv([guarded.pixel_env], **options).close()
if __name__ == "__main__":
    {before}
    ducks.Task().reset()
    {function}({options})
"""


@pytest.mark.thorough
@pytest.mark.parametrize("function", ["plain", "gymnasium_vector"])
def test_the_fix_for_a_fork_fits_the_class_that_forked_and_works(tmp_path, function):
    def run(before="", options=""):
        (tmp_path / "train.py").write_text(FORKING.format(function=function, before=before, options=options))
        return run_program(tmp_path, "--fix", "train.py", **OPTIONS)

    fix = next(each["fix"] for each in run().report["findings"] if each["code"] == "context-after-fork")
    assert ("context=" in fix) == (function != "plain")
    general, option = re.search(r"call (\S+) first", fix)[1], re.search(r"pass (\S+)\.", fix)
    assert (run(options=option[1]) if option else run(before=general)).code == 0


@pytest.mark.parametrize(("first", "words"), [("osmesa", "is on osmesa"), ("disable", "has no headless GL context")])
@pytest.mark.thorough
def test_a_backend_that_is_set_after_the_import_is_named_with_its_line(tmp_path, first, words):
    lines = ["import os", "import mujoco", "os.environ['MUJOCO_GL'] = 'egl'"]
    lines += ["import hazards", "renderer = hazards.ball()", "hazards.film(renderer, 0)", "renderer.close()"]
    options = {**OPTIONS, "MUJOCO_GL": first}
    (tmp_path / "train.py").write_text("\n".join(lines))
    run = run_program(tmp_path, "train.py", **options)
    found = run.report["findings"][0]
    assert (found["code"], found["sites"][0]["line"]) == ("gl-set-late", 3) and words in found["message"], run.err
    lines[1:3] = lines[2], lines[1]
    (tmp_path / "train.py").write_text("\n".join(lines))
    assert run_program(tmp_path, "train.py", **options).code == 0


@pytest.mark.thorough
def test_the_traceback_of_a_renderer_left_open_is_explained_and_only_if_it_comes(tmp_path):
    program = "import hazards\nrenderer = hazards.ball()\nhazards.film(renderer, 0)\n"
    for closing in ("", "renderer.close()"):
        (tmp_path / "train.py").write_text(program + closing)
        run = run_program(tmp_path, "train.py", python=stack_python("robosuite"), **OPTIONS)
        assert (run.code, run.codes()) == (0, [] if closing else ["open-at-exit"]), run.err
        assert ("Traceback" in run.err) == (not closing)


@pytest.mark.thorough
def test_a_recorder_that_closes_the_env_is_told_not_to(tmp_path):
    (tmp_path / "train.py").write_text(
        "from guarded import gym_env\nenv = gym_env()\nfor clip in range(2):\n    env.render()\n    env.close()\n"
    )
    (found,) = run_program(tmp_path, "train.py", **OPTIONS).report["findings"]
    assert (found["code"], found["sites"][-1]["line"]) == ("use-after-free", 5) and "after each clip" in found["fix"]


@pytest.mark.thorough
def test_the_fix_for_a_second_renderer_that_is_too_large_works_on_gymnasium(tmp_path):
    program = (
        "import gymnasium\nfrom gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer\n"
        "env = gymnasium.make('Hopper-v4', width=48, height=48)\nenv.reset()\nmodel = env.unwrapped.model\n"
        "poster = MujocoRenderer(model, env.unwrapped.data, width=700, height=48)\nposter.render('rgb_array')\n"
    )
    (tmp_path / "train.py").write_text(program)
    found = run_program(tmp_path, "train.py", **OPTIONS).report["findings"][0]
    assert found["code"] == "viewport-too-large" and "env.unwrapped.model after the env is made" in found["fix"]
    (tmp_path / "train.py").write_text(program.replace("poster = ", "model.vis.global_.offwidth = 700\nposter = "))
    assert run_program(tmp_path, "train.py", **OPTIONS).code == 0
