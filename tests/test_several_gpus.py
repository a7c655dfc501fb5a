"""The real MuJoCo, dm_control and robosuite, on a libEGL and an NVML that show llvmpipe as several GPUs."""

import os
from pathlib import Path

import pytest
from conftest import run_cli, run_python, stack_python

from render_check.cluster.request import Request
from render_check.cluster.slurm_nodes import count_gpus
from render_check.devices.egl import EglDevice
from render_check.devices.holding import Inventory, holding
from render_check.devices.nvidia import Gpu

SCENE = ("--api", "mujoco", "--pattern", "single", "--scene", "terrain")
ONE_LOOP = ("--only", "close")
FACTORIES = """
import multiprocessing, os

def make():
    from dm_control import suite
    from dm_control.suite.wrappers import pixels
    env = suite.load("cartpole", "balance", task_kwargs={"random": 0})
    env.physics.model.vis.quality.shadowsize = 0
    return pixels.Wrapper(env, render_kwargs={"width": 32, "height": 32, "camera_id": 0})

def with_a_worker():
    worker = multiprocessing.get_context("spawn").Process(target=draw)
    worker.start()
    worker.join()
    assert not worker.exitcode
    return make()

def draw():
    import mujoco.egl
    assert mujoco.egl.egl_ext.eglQueryDevicesEXT(max_devices=32)
    mujoco.GLContext(8, 8).make_current()

def own_choice():
    from mujoco.egl import egl_ext
    from OpenGL import EGL
    import mujoco.egl
    devices = (EGL.EGLDeviceEXT * 2)()
    egl_ext._eglQueryDevicesEXT(2, devices, EGL.EGLint())
    egl_ext.eglQueryDevicesEXT = lambda: [devices[0]] * 2
    import gymnasium
    return gymnasium.make("InvertedPendulum-v5", render_mode="rgb_array", width=32, height=32)
"""


def uuid_of(number):
    text = f"{0xA0 + number:02x}" * 16
    return f"GPU-{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


@pytest.fixture
def node(stand_in, tmp_path):
    """Runs the program on these GPUs. Its `touched` has the numbers of those that any process opened."""
    (tmp_path / "factories.py").write_text(FACTORIES)

    def run(gpus, *arguments, **variables):
        log = Path(tmp_path, "touched.txt")
        log.write_text("")
        done = run_cli(tmp_path, *arguments, GPUS=gpus, GPU_LOG=str(log), **stand_in, **variables)
        done.touched = sorted(set(map(int, log.read_text().split())))
        done.statuses = {each["device"]: each["status"] for each in (done.report or {}).get("results", [])}
        done.told = " ".join(found["message"] for found in (done.report or {}).get("findings", []))
        return done

    return run


@pytest.mark.parametrize(
    ("gpus", "variables", "words"),
    [
        ("0 1d", {}, "egl:1 does not start, which is GPU 1"),
        ("0n 1dnc", {"NO_NVML": "1"}, "egl:1 does not start"),
        ("0 1x", {}, "EGL does not list it"),
        ("0 1xl", {}, "GPU 1 does not answer"),
        ("0n 1x", {"NO_NVML": "1", "CUDA_VISIBLE_DEVICES": "0,1"}, "no EGL device was found for '1'"),
    ],
)
def test_a_gpu_that_is_dead_or_not_listed_is_named_and_the_rest_are_checked(node, gpus, variables, words):
    run = node(gpus, "--device", "all", "--require-gpu", *SCENE, **variables)
    assert (run.code, run.statuses) == (3, {0: "ok"}) and words in run.told and words in run.out


@pytest.mark.thorough
@pytest.mark.parametrize(("gpus", "dead"), [("0d 1", 0), ("1 0d", 1), ("1 0", None)])
def test_a_dead_gpu_that_mujoco_passes_over_is_named(node, gpus, dead):
    run = node(gpus, "--require-gpu", *SCENE)
    assert run.code == 0 and (f"could not start egl:{dead}," in run.out if dead is not None else not run.told)
    assert run.touched == ([0] if dead is None else [0, 1])


@pytest.mark.thorough
def test_a_merged_node_with_a_dead_gpu_is_not_shown_as_plainly_ok(node, cli, tmp_path):
    node("0 1d", "--device", "all", *SCENE)
    (tmp_path / "report.json").rename(tmp_path / "node.json")
    run = cli("merge", "node.json", "--html", "page.html")
    assert run.code == 3 and "not checked in full" in run.out.splitlines()[1]
    assert "(not checked in full)" in (tmp_path / "page.html").read_text()


@pytest.mark.thorough
@pytest.mark.parametrize("step", [0, 1], ids=["matrix", "soak"])
def test_the_schedulers_count_shows_a_gpu_that_nothing_else_does(node, step):
    """With the commands that `cluster` runs on a node, where a GPU may also drop out between the two."""
    request = Request(list(SCENE), 60, print, print, soak_arguments=["--scene", "terrain", "--frames", "1"])
    run = node("0n 1x", *request.commands_for(2)[step], NO_NVML="1", HIP_VISIBLE_DEVICES="0")
    assert (run.code, run.statuses) == (3, {0: "ok"}) and "2 GPUs were expected, and only 1 was found" in run.told


def test_under_a_permuted_order_the_bad_gpu_is_the_one_that_is_blamed(node):
    run = node("1b 0", "--device", "all", *SCENE, "--api", "dm_control")
    assert (run.code, run.statuses) == (1, {0: "corrupt", 1: "ok"})
    assert all(each["drew_on"] == [each["device"]] for each in run.report["results"])
    assert f"GPU-{run.report['environment']['devices'][0]['uuid']}" == uuid_of(1)


@pytest.mark.parametrize(
    ("gpus", "visible", "variables"),
    [("2 0 1", "1", {}), ("2 0 1", uuid_of(1)[:12], {}), ("2n 0n 1n", "1", {"NO_NVML": "1"})],
)
@pytest.mark.thorough
def test_only_the_jobs_own_gpu_is_touched(node, gpus, visible, variables):
    run = node(gpus, "--device", "all", *SCENE, "--api", "dm_control", CUDA_VISIBLE_DEVICES=visible, **variables)
    assert (run.code, run.statuses, run.touched) == (0, {2: "ok"}, [1])


@pytest.mark.parametrize("variables", [{"CUDA_VISIBLE_DEVICES": "1"}, {"SLURM_JOB_ID": "7"}])
@pytest.mark.parametrize("command", [SCENE, ("memory", *ONE_LOOP), ("soak",)])
@pytest.mark.thorough
def test_another_jobs_gpu_is_refused_even_by_name(node, command, variables):
    run = node("0 1", *command, "--device", "0", **variables)
    assert (run.code, run.touched) == (3, []) and "egl:0 is not this job's GPU" in run.told


@pytest.mark.thorough
def test_the_doctor_shows_where_each_library_would_draw_and_starts_no_other_jobs_gpu(node):
    run = node("2 0 1", "doctor", "--backend", "egl", CUDA_VISIBLE_DEVICES="1")
    first, _, own = run.report["egl_devices"]
    assert (run.code, run.touched) == (0, [1]) and "gpu-mismatch" in run.codes()
    assert "dm_control" in first["used_by"] and "not started" in first["renderer"] and "Stand-in" in own["renderer"]


@pytest.mark.thorough
@pytest.mark.parametrize("variables", [{"CUDA_VISIBLE_DEVICES": ""}, {"SLURM_JOB_ID": "7"}])
def test_the_doctor_in_a_job_without_a_gpu_starts_none_and_is_no_pass(node, variables):
    run = node("0 1", "doctor", "--backend", "egl", **variables)
    assert (run.code, run.touched) == (3, []) and "holds none of the machine's GPUs" in run.report["headline"]
    assert "a program meets this" not in run.out and "it asked for egl:0" in run.out


def slurm_job(folder, resources):
    """The variables of a job that was given no list of GPUs. With no `resources`, Slurm does not answer."""
    scontrol = folder / "scontrol"
    answer = f"echo 'NodeName='$3' CPUTot=64'; echo '   Gres={resources}'" if resources else "exit 1"
    scontrol.write_text(f"#!/bin/sh\n{answer}\n")
    scontrol.chmod(0o755)
    return {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": folder.name, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("resources", "more", "held", "unchecked"),
    [
        ("(null)", {}, 1, 0),
        ("lustre:4", {}, 1, 0),
        ("gpu:a100:4(S:0-1)", {}, 0, 0),
        ("tmpfs:100G,gpu:2", {}, 0, 0),
        ("gpu:2", {"SLURM_JOB_GPUS": "1"}, 0, 1),
        (None, {}, 0, 1),
    ],
)
def test_slurm_is_asked_whether_a_job_without_a_list_holds_no_gpu_or_all(
    tmp_path, monkeypatch, resources, more, held, unchecked
):
    variables = {**slurm_job(tmp_path, resources), **more}
    monkeypatch.setenv("PATH", variables["PATH"])
    gpu = Gpu(0, "A100", uuid_of(0), "0000:21:00.0")
    found = holding(Inventory([EglDevice(0, False, cuda=0, uuid=uuid_of(0)[4:], nvidia=True)], [gpu]), variables)
    assert (len(found.devices), len(found.unchecked)) == (held, unchecked)


@pytest.mark.thorough
@pytest.mark.parametrize(("resources", "code"), [("(null)", 1), ("gpu:1", 0), (None, 3)])
def test_a_gpu_that_misrenders_is_never_called_sound_in_a_slurm_job(node, tmp_path, resources, code):
    run = node("0b", *SCENE, **slurm_job(tmp_path, resources))
    assert (run.code, run.touched) == (code, [0] * (code == 1))
    assert code or "in software; no GPU was checked" in run.report["headline"]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ("gpu(IDX:0-1)", {"": 2}),
        ("gpu:v100(IDX:0,2-4),mps(IDX:1)", {"v100": 4}),
        ("gpu:2(IDX:0-1)", {"": 2}),
        ("gpu:p100(CNT:3)", {"p100": 3}),
        ("gpu:0(IDX:N/A)", {}),
    ],
)
def test_a_jobs_gpus_are_counted_in_each_form_that_slurm_has_printed(resources, expected):
    assert count_gpus(resources) == (expected, 0)


@pytest.mark.thorough
def test_a_program_that_fails_early_has_only_its_own_gpu_tried(node):
    run = node("0 1", "run", "--", "python", "-c", "import mujocco", MUJOCO_GL="egl", CUDA_VISIBLE_DEVICES="1")
    assert "trying the backend alone" in run.err and run.touched == [1]


@pytest.mark.thorough
def test_a_gpu_in_mig_mode_is_named_and_is_no_fault(node):
    run = node("0 1m", "--device", "all", "--require-gpu", *SCENE)
    assert (run.code, run.statuses) == (0, {0: "ok"}) and "MIG mode" in run.told
    assert "MIG mode" in node("0m", "doctor", "--backend", "egl").report["findings"][0]["message"]


@pytest.mark.thorough
def test_twelve_devices_are_each_checked_although_the_libraries_list_ten(node):
    gpus = "0 1 2 3 4 5 6 7 8 9 10b 11"
    run = node(gpus, "--device", "all", *SCENE)
    assert run.code == 1 and run.statuses == {number: "corrupt" if number == 10 else "ok" for number in range(12)}
    assert "first 10 devices" in run.told
    run = node(gpus, "memory", "--env", "factories.py:make", *ONE_LOOP, "--device", "11")
    assert (run.code, run.touched) == (0, [11])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "variables", "device", "gpu"),
    [(("--device", "0"), {}, 0, 1), ((), {"CUDA_VISIBLE_DEVICES": uuid_of(0)}, 1, 0)],
)
def test_a_users_env_draws_where_the_report_says(node, arguments, variables, device, gpu):
    run = node("1 0", "--env", "factories.py:make", "--pattern", "single", *arguments, **variables)
    assert (run.code, run.touched, run.result("env", "single")["drew_on"]) == (0, [gpu], [device])
    assert ("gpu-mismatch" in run.codes()) == bool(variables)
    run = node("1 0", "memory", "--env", "factories.py:with_a_worker", *ONE_LOOP, *arguments, **variables)
    assert (run.code, run.touched, run.report["environment"]["devices"][0]["device"]) == (0, [gpu], device)


@pytest.mark.thorough
@pytest.mark.parametrize("command", [("--pattern", "single", "--jobs", "1"), ("memory", *ONE_LOOP), ("soak",)])
def test_an_env_that_picks_another_device_itself_is_no_pass(node, command):
    run = node("0 1", *command, "--env", "factories.py:own_choice", "--device", "1")
    assert run.code == 3 and "drew on egl:0, so egl:1 was not checked" in run.told


@pytest.mark.thorough
def test_memory_does_not_measure_another_device_in_place_of_a_dead_one(node):
    run = node("0 1d", "memory", "--env", "factories.py:make", *ONE_LOOP, "--device", "1")
    assert (run.code, run.touched) == (3, [1]) and "egl:1 does not start" in run.told


@pytest.mark.thorough
def test_robosuite_goes_to_a_device_whose_number_is_not_among_the_visible_ones(node):
    arguments = ("memory", "--env", "robosuite:Lift", *ONE_LOOP, "--size", "16")
    run = node("3 0 1 2", *arguments, python=stack_python("robosuite"), CUDA_VISIBLE_DEVICES="3")
    assert (run.code, run.touched) == (0, [3]), run.err


@pytest.mark.thorough
def test_a_soak_stops_before_its_own_gpu_is_full_and_goes_on_when_another_fills(node):
    """NVML lists no process here, as in many containers."""
    soak = ("soak", "--scene", "terrain", "--size", "97x61", "--device")
    run = node("1f 0", *soak, "0", "--seconds", "60")
    assert run.code == 3 and "half of the GPU memory" in run.told
    assert node("1f 0", *soak, "1", "--seconds", run.report["seconds"]).code == 0


def test_nvml_still_lists_processes_where_it_tells_no_memory(stand_in):
    code = """
        import os
        from render_check.memory.worker.sampler import Sampler
        assert Sampler().read()["gpu"] == 9e9
    """
    run_python(code, GPUS="0u", **stand_in)


def nameless(*numbers):
    return [EglDevice(index, False, cuda=number, nvidia=True) for index, number in enumerate(numbers)]


@pytest.mark.parametrize(
    ("devices", "visible", "held", "unchecked"),
    [
        (nameless(0, 1, 2), "2,0", [2, 0], 0),
        # A driver that numbers only the visible ones.
        (nameless(None, None, 0), "2", [2], 0),
        (nameless(None, 1, 0), "GPU-aaaa,GPU-bbbb", [2, 1], 0),
        (nameless(0, 1, 2), "GPU-aaaa", [], 1),
        # A cgroup has hidden the others.
        (nameless(0), "3", [0], 0),
        (nameless(0, 1), "", [], 0),
        (nameless(0, 1), "1,-1,0", [1], 0),
        (nameless(0, 1), "NoDevFiles", [], 0),
    ],
)
def test_which_devices_a_job_holds_where_only_cuda_numbers_are_told(devices, visible, held, unchecked):
    found = holding(Inventory(devices), {"CUDA_VISIBLE_DEVICES": visible})
    assert ([device.index for device in found.devices], len(found.unchecked)) == (held, unchecked)


def test_mesas_second_entry_for_a_card_is_no_gpu_of_its_own():
    card = EglDevice(0, False, cuda=0, uuid="aaaa", pci="0000:18:00.0", nvidia=True)
    others = [EglDevice(1, False, pci=card.pci), EglDevice(2, False, pci="0000:99:00.0"), EglDevice(3, True)]
    found = holding(Inventory([card, *others], [Gpu(0, "NVIDIA", "GPU-aaaa", card.pci)]), {})
    assert ([device.index for device in found.devices], found.unchecked) == ([0, 2], [])
