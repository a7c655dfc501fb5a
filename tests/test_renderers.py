"""SAPIEN, Filament and MuJoCo Warp, for real. SAPIEN takes 20 s of a core to start in software, so few tests do."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, clean_environment, give_up, require, run_program, run_python, stack_python

from render_check.frames.measure import same_within_noise
from render_check.goldens.scenes import shipped_folder

FORGOTTEN = ROOT / "tests/programs/forgotten.py"
CONTROL = ("--pattern", "single", "--scene", "workshop")
CALLS = {"sapien": "scene.update_render()", "filament": "update(data)", "warp": "refit_bvh(m, d, rc)"}


def line_of(mark):
    return next(number for number, line in enumerate(FORGOTTEN.read_text().splitlines(), 1) if line.endswith(mark))


def new_mesa():
    if "RENDER_CHECK_NEW_MESA" not in os.environ:
        give_up("the current Mesa is not set up; `scripts/test --all` installs it where there is micromamba")
    return Path(os.environ["RENDER_CHECK_NEW_MESA"])


def stack(name):
    """What `run_cli` needs to draw with this renderer."""
    if name == "filament":
        return {"python": stack_python("filament")}
    if name == "old warp":
        return {"PYTHONPATH": os.environ.get("RENDER_CHECK_OLD_WARP") or give_up("`scripts/test --all` installs it")}
    require({"sapien": "mani_skill", "warp": "mujoco_warp"}[name])
    return {"VK_ICD_FILENAMES": str(next(new_mesa().glob("share/vulkan/icd.d/lvp_*")))} if name == "sapien" else {}


@pytest.mark.parametrize("command", [(), ("doctor",), ("memory",)])
@pytest.mark.parametrize(
    ("name", "package"), [("sapien", "sapien"), ("filament", "mujoco>=4.2"), ("warp", "mujoco-warp")]
)
@pytest.mark.thorough
def test_one_that_is_not_installed_gets_its_command(cli, python_2022, command, name, package):
    run = cli(*command, "--renderer", name, python=python_2022)
    assert (run.code, run.codes()[0]) == (3, "not-installed") and package in run.report["findings"][0]["fix"]


@pytest.mark.thorough
def test_all_means_those_that_are_installed(cli, python_2022):
    run = cli("--renderer", "all", "--api", "raw", *CONTROL, python=python_2022)
    assert run.code == 0 and [each["api"] for each in run.report["results"]] == ["raw"]


@pytest.mark.parametrize(
    "words",
    [
        "--renderer warp --api mujoco",
        "--renderer sapien --pattern foreign-context",
        "--renderer filament --scene gallery",
        "--pattern batch",
        "--renderer classic --env maniskill:PickCube-v1",
    ],
)
def test_what_does_not_apply_is_refused(cli, words):
    run = cli(*words.split(), report=False)
    assert run.code == 2 and len(run.err.splitlines()) == 1


def test_noise_excuses_only_noise():
    random = np.random.default_rng(0)
    picture = random.integers(60, 200, (6, 8, 3)).repeat(20, 0).repeat(20, 1)
    first, second = ((picture + random.integers(-1, 2, picture.shape)).astype(np.uint8) for _ in range(2))
    second[20, 20] = first[19, 19] + 5  # an edge that its antialiasing has moved
    assert same_within_noise(first, second, 1.5) and not same_within_noise(first, second, 0)
    assert not same_within_noise(first, second + 3, 1.5)
    second[50:55, 50:55] = 255 - second[50:55, 50:55] // 8
    assert not same_within_noise(first, second, 1.5)


@pytest.mark.parametrize(("busy", "code"), [("pass", 0), ("time.sleep(0.1)", 3)])
@pytest.mark.thorough
def test_a_slow_start_is_progress_only_while_it_works(cli, tmp_path, busy, code):
    (tmp_path / "mujoco_warp.py").write_text("")
    (tmp_path / "slow.py").write_text(
        "import mujoco_warp, time, numpy as np\n"
        "class Env:\n"
        "    def __init__(self):\n"
        "        end = time.monotonic() + 3.5\n"
        f"        while time.monotonic() < end: {busy}\n"
        "    def reset(self): return np.indices((32, 32, 3)).sum(0).astype(np.uint8) * 3\n"
        "    action_space = type('Space', (), {'sample': lambda self: 0})()\n"
        "    def step(self, action): return self.reset(), 0, False, {}\n"
    )
    assert cli("memory", "--env", "slow.py:Env", "--only", "close", "--timeout", 2).code == code


@pytest.mark.thorough
def test_filaments_matrix(cli):
    run = cli("--renderer", "filament", **stack("filament"))
    failed = {each["pattern"] for each in run.report["results"] if each["status"] != "ok"}
    assert run.code == 0 and failed == {"thread-handoff", "thread-shared", "fork-inherited"}
    checks = run.result("filament", "single")["checks"]
    assert 0 < checks["noise_levels"] < 1 and checks["depth_frames"] and checks["segmentation_frames"]


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "patterns"), [("sapien", "batch"), ("warp", "batch,recreate,fork,interleave,rebind")])
def test_the_control_and_the_batch(cli, name, patterns):
    run = cli("--renderer", name, "--pattern", patterns, **stack(name))
    assert run.code == 0 and {each["status"] for each in run.report["results"]} == {"ok"}, run.out
    assert run.result(name, "batch")["frames"] == 8 and run.result(name, "single")["checks"]["segmentation_frames"]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ["--renderer sapien", "--renderer warp", "--env maniskill:PickCube-v1"])
def test_the_whole_matrix(cli, arguments):
    assert cli(*arguments.split(), **stack("warp" if "warp" in arguments else "sapien")).code == 0


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "left_out"), [("sapien", "no_depth"), ("filament", "no_tex")])
def test_a_vulkan_driver_that_really_misrenders(cli, name, left_out):
    run = cli("--renderer", name, *CONTROL, LP_PERF=left_out, **stack(name))
    assert run.code == 1 and "driver-fault" in run.codes(name, "single") and "osmesa" not in run.out


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "change", "pattern"),
    [
        (CONTROL, "rc.lower[2:3].fill_(99.0); rc.upper[2:3].fill_(99.0); rc.bvh.refit()", "single"),
        (("--pattern", "batch"), "d.geom_xpos.assign(d.geom_xpos.numpy()[::-1].copy()); refit(m, d, rc)", "batch"),
    ],
    ids=["an object is missing", "the worlds are mixed up"],
)
def test_warp_with_a_tree_that_is_really_wrong(cli, tmp_path, arguments, change, pattern):
    (tmp_path / "sitecustomize.py").write_text(
        "from render_check.contexts.patching import Patches\n"
        "def spoil(library):\n"
        "    refit = library.refit_bvh\n"
        "    def spoiled(m, d, rc):\n"
        f"        refit(m, d, rc); {change}\n"
        "    library.refit_bvh = spoiled\n"
        "Patches().apply({'mujoco_warp': spoil})\n"
    )
    run = cli("--renderer", "warp", *arguments, PYTHONPATH=tmp_path, **stack("warp"))
    assert (run.code, run.result("warp", pattern)["status"]) == (1, "corrupt")


@pytest.mark.thorough
def test_filaments_goldens_are_recorded_beside_the_others_and_a_newer_version_is_not_blamed(cli, tmp_path):
    folder, options = tmp_path / "own", stack("filament")
    assert (
        cli("golden", "record", "--renderer", "filament", "--scene", "workshop", "--golden", folder, **options).code
        == 0
    )
    assert cli("--renderer", "filament", *CONTROL, "--golden", folder, **options).code == 0
    shutil.copytree(shipped_folder() / "warp", folder / "filament", dirs_exist_ok=True)
    manifest = folder / "filament/manifest.json"
    manifest.write_text(manifest.read_text().replace('"4.2.0"', '"4.1.0"'))
    run = cli("--renderer", "filament", *CONTROL, "--golden", folder, **options)
    assert (run.code, run.codes("filament", "single")) == (3, ["unknown-look"])


@pytest.mark.thorough
@pytest.mark.parametrize("name", CALLS)
def test_run_names_the_line_of_a_forgotten_call_and_passes_its_twin(tmp_path, name):
    run = run_program(tmp_path, FORGOTTEN, name, "none", "forgot", **stack(name))
    (found,) = run.report["findings"]
    assert (run.code, found["code"]) == (1, "scene-not-updated") and CALLS[name] in found["fix"]
    assert [site["line"] for site in found["sites"]] == [line_of(f"{name} renders"), line_of(f"{name} moves")]
    # The corrected twin drew the first six.
    assert found["step"] > 6 and run.report["checks"]["contexts"] == 0 and run.report["images"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "sound", "faulty"),
    [
        ("sapien", "none none@1 through-the-system out-of-view", "forgot forgot@1 early camera"),
        ("filament", "none stepped", "forgot early never no-forward"),
        ("warp", "none", "forgot early"),
        ("old warp", "none", "forgot early"),
    ],
)
def test_guard_on_the_renderers_own_objects(tmp_path, name, sound, faulty):
    options, name = stack(name), name.split()[-1]
    command = [options.pop("python", sys.executable), FORGOTTEN.with_name("guarded_renderer.py"), name]
    words, variables = [*sound.split(), *faulty.split()], clean_environment(**options)
    done = subprocess.run([*command, *words], cwd=tmp_path, env=variables, capture_output=True, text=True, check=True)
    outcomes = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("outcomes"))[8:])
    for word, seen in outcomes.items():
        assert not seen["warnings"] and seen["counters"]["state_checks"] == seen["counters"]["frames"] == 6, word
        if word in sound.split():
            assert seen["first"] is None and seen["same_frames"], word
            continue
        code, fix, index, lines = seen["first"]
        assert lines[0] == line_of(f"{name} renders") and seen["step"] <= 2 and seen["evidence"], word
        assert "mj_forward" in fix if word == "no-forward" else code == "scene-not-updated" and CALLS[name] in fix
        assert index == (2 if name == "warp" else None)
    assert outcomes["early"]["same_frames"]


@pytest.mark.thorough
def test_a_world_of_warp_in_which_nothing_moves_in_view_is_not_stale():
    stack("warp")
    run_python("""
        import warnings, forgotten, render_check
        warnings.simplefilter("error", render_check.RenderWarning)
        forgotten.STEPS = 30
        forgotten.XML = forgotten.XML.replace('pos="-.6 0 .4"', 'pos="40 0 .4"')
        guarded = []
        frames = forgotten.warp_frames("none", lambda own: guarded.append(render_check.guard(own)) or guarded[0])
        assert len({each.tobytes() for each in frames}) == 1 and guarded[0].render_guard.counters["frames"] == 30
    """)


@pytest.mark.thorough
def test_guard_on_maniskill():
    code = """
        import warnings, gymnasium, mani_skill.envs, pytest, render_check, sapien
        from mani_skill.vector.wrappers.gymnasium import ManiSkillVectorEnv
        warnings.simplefilter("error", render_check.RenderWarning)

        def make(**camera):
            small = {"sensor_configs": {"width": 48, "height": 48, **camera}, "max_episode_steps": 8}
            return gymnasium.make("PushCube-v1", obs_mode="rgb+depth+segmentation", **small)

        def play(env, steps):
            for _ in range(steps):
                env.step(env.action_space.sample())

        for env in (render_check.guard(ManiSkillVectorEnv(make())), render_check.guard(make())):
            env.action_space.seed(0)
            env.reset(seed=0)
            play(env, 20)
            counters = env.render_guard.counters
            assert counters["state_checks"] >= 21 and counters["frames"] >= 63 and counters["last_verified_step"] == 20
        # A camera that sees nothing move is not stale, and one whose old picture is handed out again is.
        arm_unseen = render_check.guard(make(pose=sapien.Pose([0.6, 0, 0.3], [0.92, 0, 0.38, 0])))
        arm_unseen.action_space.seed(0)
        first, _ = arm_unseen.reset(seed=0)
        play(arm_unseen, 16)
        now = arm_unseen.unwrapped.get_obs()["sensor_data"]["base_camera"]
        assert now["rgb"].equal(first["sensor_data"]["base_camera"]["rgb"])
        camera = env.unwrapped.scene.sensors["base_camera"]
        draw, old = camera.get_obs, camera.get_obs(position=False)
        camera.get_obs = lambda **_: {key: each.clone() for key, each in old.items()}
        with pytest.raises(render_check.RenderFault, match="stale|not-the-render"):
            play(env, 16)
        camera.get_obs = draw
        play(env, 6)
        # Past its time limit it goes on, and is still held to what it has shown.
        camera.get_obs = lambda **kinds: {key: 0 * each for key, each in draw(**kinds).items()}
        with pytest.raises(render_check.RenderFault, match="black") as caught:
            play(env, 1)
        assert "GL" not in str(caught.value)
        camera.get_obs, env.unwrapped.scene.update_render = draw, lambda **_: None
        with pytest.raises(render_check.RenderFault, match="update_render"):
            play(env, 5)
    """
    run_python(code, MUJOCO_GL="disable", **stack("sapien"))


@pytest.mark.thorough
def test_memory_says_what_stays_after_a_maniskill_env_is_closed(cli, tmp_path):
    run = cli(
        "memory",
        "--env",
        "maniskill:PickCube-v1",
        "--only",
        "close",
        "--html",
        "page.html",
        MUJOCO_GL="egl",
        **stack("sapien"),
    )
    held = {stage["after"]: stage["amounts"]["ram"] for stage in run.report["after_close"][0]["stages"]}
    assert run.code == 0 and held["env.close()"] > held["sapien.render.clear_cache()"] + 2e7
    assert "stays after env.close()" in run.out and "stays after env.close()" in (tmp_path / "page.html").read_text()


@pytest.mark.thorough
def test_the_doctor_names_an_old_mesa_and_the_clash_of_two(cli):
    options = stack("sapien")
    run = cli("doctor", "--renderer", "sapien")
    if "Mesa 22." in str(run.report["vulkan_devices"]):
        assert run.codes() == ["driver-too-old"] and "mesa-lavapipe" in run.report["findings"][0]["fix"]
        run = cli("doctor", "--renderer", "sapien", MUJOCO_GL="egl", **options)
        assert run.codes() == ["drivers-clash"] and "it then renders" in run.report["findings"][0]["fix"]
    else:
        assert run.code == 0


@pytest.mark.thorough
def test_the_doctor_mends_a_missing_icd_file_and_says_which_device_is_used(cli):
    run = cli("--renderer", "filament", VK_ICD_FILENAMES="/nowhere.json", **stack("filament"))
    assert (run.code, run.codes()) == (3, ["no-vendor-file", "backend-unavailable"])
    assert run.report["findings"][0]["fix"].startswith("unset VK_ICD_FILENAMES\n# Tried in a child")
    run = cli("doctor", "--renderer", "filament", "--html", "page.html", **stack("filament"))
    assert run.code == 0 and [each["software"] for each in run.report["vulkan_devices"] if each["used"]] == [True]


@pytest.mark.thorough
def test_filament_is_kept_off_a_machine_whose_gpus_are_not_all_the_jobs(cli, stand_in):
    run = cli("--renderer", "filament", GPUS="0 1", CUDA_VISIBLE_DEVICES="1", **stand_in, **stack("filament"))
    assert (run.code, run.codes(), run.report["results"]) == (3, ["gpu-unchecked"], [])


@pytest.mark.thorough
def test_the_classic_renderer_on_the_current_mesa(cli):
    vendor = str(new_mesa() / "share/glvnd/egl_vendor.d/50_mesa.json")
    mesa = {"LD_LIBRARY_PATH": str(new_mesa() / "lib"), "__EGL_VENDOR_LIBRARY_FILENAMES": vendor}
    run = cli("--backend", "egl", "--api", "mujoco,dm_control", "--pattern", "recreate,threads,spawn", **mesa)
    assert run.code == 0 and int(run.report["environment"]["devices"][0]["gl_version"].split("Mesa ")[1][:2]) >= 26


@pytest.mark.parametrize(("busy", "hang"), [("pass", "None"), ("time.sleep(0.1)", "no progress for 2 s")])
@pytest.mark.thorough
def test_a_slow_import_is_progress_only_while_it_works(tmp_path, busy, hang):
    (tmp_path / "mujoco_warp.py").write_text(
        f"import time\nend = time.monotonic() + 3.5\nwhile time.monotonic() < end: {busy}\nraise ImportError\n"
    )
    program = """if True:
        from render_check.isolation.watchdog import Timeouts
        from render_check.matrix.case_runner import start_launcher
        from render_check.matrix.plan import Case, RunPlan, Scenes
        case = Case("warp", "single", RunPlan((160, 120), frames=1, workers=1), Scenes(("workshop",)))
        with start_launcher([]) as launcher:
            print(launcher.run("render_check.matrix.worker.case:run", case, Timeouts(2)).hang)
    """
    variables = clean_environment(PYTHONPATH=tmp_path, MUJOCO_GL="egl")
    assert subprocess.check_output([sys.executable, "-c", program], env=variables, text=True).strip() == hang
