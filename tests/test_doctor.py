"""Each set-up fault, staged for real. The doctor must name it, and its printed fix, pasted into a shell, must work."""

import ctypes.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import ROOT, clean_environment, give_up, read_report, stack_python

from render_check.doctor.system import LIBRARY_FOLDERS


def doctor(folder, before="", *arguments, python=sys.executable, through="", **variables):
    """Run `before` in a shell, and then the doctor. A variable that is None is unset."""
    report = folder / "doctor.json"
    words = shlex.join([str(python), "-m", "render_check", "doctor", "--json", str(report), *arguments])
    environment = clean_environment(**{"MUJOCO_GL": "egl", "HOME": str(folder), "DISPLAY": None, **variables})
    done = subprocess.run(
        [*shlex.split(through), "bash", "-ec", f"{before}\n{words}"],
        cwd=folder,
        env={name: str(value) for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stdout + done.stderr and report.exists(), done.stdout + done.stderr
    document = read_report(report)
    assert document["exit_code"] == done.returncode and document["complete"]
    assert environment["HOME"] + "/" not in done.stdout + report.read_text()
    return document | {"out": done.stdout}


def mend(folder, code, *arguments, answers="", **options):
    sick = doctor(folder, "", *arguments, **options)
    root = sick["findings"][0]
    assert (sick["exit_code"], root["code"]) == (1, code), sick["out"]
    assert all(line in sick["out"] for line in root["fix"].splitlines())
    fixes = "\n".join(found["fix"] for found in sick["findings"] if found["severity"] == "error")
    well = doctor(folder, f"{{\n{fixes}\n}} <<<{shlex.quote(answers)}", *arguments, **options)
    assert well["exit_code"] == 0, sick["out"] + well["out"]
    return sick


def system_library(name):
    return next(path for folder in LIBRARY_FOLDERS if (path := Path(folder, name)).exists())


def need_namespaces():
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("hiding system files needs root and mount namespaces")


@pytest.mark.parametrize("backend", ["egl", "osmesa"])
def test_a_sound_machine_says_that_it_renders_in_software(tmp_path, backend):
    report = doctor(tmp_path, "", "--backend", backend, MUJOCO_GL=None, API_TOKEN="s3cret")
    assert report["exit_code"] == 0 and "renders correctly, in software" in report["out"]
    assert {layer["status"] for layer in report["layers"]} == {"ok"} and "s3cret" not in json.dumps(report)
    assert report["egl_devices"][0]["used_by"] == ["mujoco", "dm_control", "gymnasium"] * (backend == "egl")
    assert "--api gymnasium --pattern interleave" in report["out"]
    assert {found["code"] for found in report["findings"]} == {"known-fault"}
    assert [path.name for path in tmp_path.iterdir() if path.name != ".cache"] == ["doctor.json"]


@pytest.mark.parametrize(
    ("code", "variables"),
    [
        ("gl-variable", {"MUJOCO_GL": None}),
        ("gl-variable", {"MUJOCO_GL": "elg"}),
        ("gl-variable", {"MUJOCO_GL": "EGL"}),
        ("platform-variable", {"PYOPENGL_PLATFORM": "osmesa"}),
        ("platform-variable", {"PYOPENGL_PLATFORM": "glx", "MUJOCO_GL": "osmesa"}),
        ("device-variable", {"MUJOCO_EGL_DEVICE_ID": "3"}),
        ("device-variable", {"MUJOCO_EGL_DEVICE_ID": "GPU-6f1c2b0e"}),
        ("no-vendor-file", {"__EGL_VENDOR_LIBRARY_FILENAMES": "/missing.json"}),
        ("driver-fault", {"LP_PERF": "no_tex"}),
    ],
    ids=str,
)
@pytest.mark.thorough
def test_a_variable(tmp_path, code, variables):
    assert "Tried in a child" in mend(tmp_path, code, **variables)["findings"][0]["fix"]


@pytest.mark.thorough
def test_one_fault_behind_another(tmp_path):
    sick = mend(tmp_path, "platform-variable", PYOPENGL_PLATFORM="osmesa", MUJOCO_EGL_DEVICE_ID="3")
    assert [found["code"] for found in sick["findings"]] == ["platform-variable", "device-variable"]


@pytest.mark.thorough
def test_the_variable_set_after_the_import(tmp_path):
    lines = ["import os", "import mujoco", "os.environ['MUJOCO_GL'] = 'egl'", "open('ran', 'w')"]
    (tmp_path / "train.py").write_text("\n".join(lines))
    mend(tmp_path, "gl-set-late", "train.py", MUJOCO_GL=None)
    (tmp_path / "train.py").write_text("\n".join(lines[index] for index in (0, 2, 1, 3)))
    assert doctor(tmp_path, "", "train.py", MUJOCO_GL=None)["exit_code"] == 0 and not (tmp_path / "ran").exists()


@pytest.mark.thorough
@pytest.mark.parametrize("given", [(), ("--backend", "egl")])
def test_the_variable_set_inside_a_function(tmp_path, given):
    function = "import os\ndef main():\n    os.environ['MUJOCO_GL'] = 'egl'\n    open('ran', 'w')\n"
    (tmp_path / "train.py").write_text(f"{function}import mujoco\nif __name__ == '__main__':\n    main()\n")
    assert "line 3 of the script" in mend(tmp_path, "gl-set-late", "train.py", *given, MUJOCO_GL=None)["out"]
    (tmp_path / "train.py").write_text(f"{function}main()\nimport mujoco\n")
    assert doctor(tmp_path, "", "train.py", *given, MUJOCO_GL=None)["exit_code"] == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.thorough
def test_a_script_that_sets_the_variable_its_own_way(tmp_path, cli):
    sets = "if sys.platform == 'linux':\n    os.environ['MUJOCO_GL'] = BACKEND\nimport mujoco"
    (tmp_path / "train.py").write_text(f"import os, sys\nBACKEND = 'egl'\n{sets}")
    assert doctor(tmp_path, "", "train.py", MUJOCO_GL=None)["exit_code"] == 0
    (tmp_path / "train.py").write_text(content := f"import os, sys\nBACKEND = input()\n{sets}")
    assert "train.py:3 sets MUJOCO_GL" in cli("doctor", "train.py").err
    assert cli("doctor", "--html", "train.py").code == 2 and (tmp_path / "train.py").read_text() == content


@pytest.mark.thorough
def test_a_damaged_library_first_on_the_path(tmp_path):
    folder = tmp_path / "my libs"
    folder.mkdir()
    for name in ("libEGL.so", "libEGL.so.1"):
        (folder / name).write_text("")
    sick = mend(tmp_path, "library-missing", LD_LIBRARY_PATH=f"{folder}:{tmp_path}/a b")
    assert "$HOME/my libs/libEGL.so.1: file too short" in sick["findings"][0]["message"]


def without(folder, path):
    """A command prefix under which these system files are really gone."""
    need_namespaces()
    (script := folder / "without.sh").write_text(
        f"mkdir -p top && mount -t tmpfs none top && mkdir top/up top/work\n"
        f"mount -t overlay overlay -o lowerdir={path.parent},upperdir=top/up,workdir=top/work {path.parent}\n"
        f'rm {path}*\nexec "$@"\n'
    )
    return f"unshare --mount bash -e {script}"


@pytest.mark.parametrize(
    ("backend", "library", "package"),
    [("egl", "libEGL.so", "libegl1"), ("osmesa", "libOSMesa.so", "libosmesa6")],
)
@pytest.mark.thorough
def test_a_library_that_is_not_installed(tmp_path, backend, library, package):
    through = without(tmp_path, system_library("libEGL.so.1").with_name(library))
    root = mend(tmp_path, "library-missing", through=through, MUJOCO_GL=backend)["findings"][0]
    assert "cannot open shared object file" in root["message"] and f"recommends {package}" in root["fix"]


@pytest.mark.thorough
def test_no_vendor_file_is_installed(tmp_path):
    through = without(tmp_path, Path("/usr/share/glvnd/egl_vendor.d/50_mesa.json"))
    mend(tmp_path, "no-vendor-file", through=through, __EGL_VENDOR_LIBRARY_FILENAMES=None)


@pytest.mark.parametrize("backend", ["egl", "osmesa"])
@pytest.mark.thorough
def test_an_old_libstdcxx_first_on_the_path(tmp_path, backend):
    """The system's own, with its newest symbol versions taken away."""
    old = re.sub(rb"GLIBCXX_3\.4\.(29|3\d)", rb"GLIBOLD_3.4.\1", system_library("libstdc++.so.6").read_bytes())
    (tmp_path / "libstdc++.so.6").write_bytes(old)
    root = mend(tmp_path, "old-libstdcxx", LD_LIBRARY_PATH=tmp_path, MUJOCO_GL=backend)["findings"][0]
    assert "GLIBCXX_3.4." in root["message"]


def with_device(folder, path, mode, owner, options="--clear-groups", before=""):
    """A command prefix under which that is the only GPU file, and root has no more right to it than a user."""
    need_namespaces()
    (folder / "device.sh").write_text(
        "mkdir -p old && mount --rbind /dev old && mount -t tmpfs none /dev && ln -s $PWD/old/* /dev/\n"
        f"rm -f /dev/dri /dev/nvidia* && mkdir /dev/dri && mknod -m {mode} {path} c 1 7\n"
        f'chown {owner} {path}\n{before}\nexec setpriv --bounding-set -dac_override {options} "$@"\n'
    )
    return "unshare --mount bash -e device.sh"


@pytest.mark.thorough
def test_a_device_file_that_the_user_may_not_open(tmp_path):
    device = tmp_path, "/dev/dri/renderD128", 660, "nobody:video"
    root = doctor(tmp_path, through=with_device(*device))["findings"][0]
    assert root["code"] == "device-permission" and "of the group video" in root["message"]
    assert doctor(tmp_path, through=with_device(*device, "--groups video"))["exit_code"] == 0


@pytest.mark.thorough
def test_a_gpu_that_a_device_cgroup_withholds(tmp_path):
    """As in a Slurm job that asked for no GPU. The cgroup is the test's own, below the one that it runs in."""
    own = re.search(r":devices:(.*)", Path("/proc/self/cgroup").read_text())
    if not own or not os.access(parent := f"/sys/fs/cgroup/devices{own[1]}", os.W_OK):
        pytest.skip("needs root and the device controller of cgroup v1")
    cgroup = Path(parent, f"render-check-test-{os.getpid()}")
    through = with_device(tmp_path, "/dev/nvidia0", 666, "nobody:root", before=f"echo $$ >{cgroup}/cgroup.procs")
    cgroup.mkdir()
    try:
        (cgroup / "devices.deny").write_text("c 1:7 rw")
        root = doctor(tmp_path, through=through, SLURM_JOB_ID="7")["findings"][0]
    finally:
        cgroup.rmdir()
    assert root["code"] == "device-permission" and "--gres=gpu:1" in root["fix"] and "usermod" not in root["fix"]


@pytest.mark.thorough
def test_an_nvidia_gpu_without_its_egl_library_in_apptainer(tmp_path):
    if ctypes.util.find_library("EGL_nvidia"):
        pytest.skip("this machine has NVIDIA's EGL library")
    through = with_device(tmp_path, "/dev/nvidia0", 666, "root:root")
    sick = doctor(tmp_path, through=through, SINGULARITY_CONTAINER="/images/train.sif")
    assert (sick["exit_code"], sick["findings"][0]["code"]) == (1, "no-graphics-driver")
    assert "--nv" in sick["findings"][0]["fix"] and "docker" not in sick["out"].lower()
    idle = doctor(tmp_path, through=through, MUJOCO_GL="osmesa")
    assert (idle["exit_code"], idle["findings"][0]["code"]) == (0, "software-rendering")


@pytest.mark.thorough
def test_robosuite_keeps_the_jobs_cuda_devices(tmp_path):
    options = {"python": stack_python("robosuite"), "CUDA_VISIBLE_DEVICES": "3"}
    root = doctor(tmp_path, **options)["findings"][0]
    assert root["code"] == "device-variable" and "unset CUDA_VISIBLE_DEVICES" not in root["fix"]
    line = re.search(r"os\.environ.*", root["fix"])[0]
    (tmp_path / "train.py").write_text(f"import os\nimport robosuite\n{line}")
    assert doctor(tmp_path, "", "train.py", **options)["exit_code"] == 0


@pytest.mark.thorough
def test_a_context_that_does_not_start(tmp_path):
    sick = mend(tmp_path, "backend-unavailable", MESA_GL_VERSION_OVERRIDE="1.1", MUJOCO_GL="osmesa")
    assert sick["findings"][0]["fix"].startswith("unset MESA_GL_VERSION_OVERRIDE")


@pytest.mark.thorough
def test_another_llvm_that_was_imported_first(tmp_path):
    """As TensorFlow does, a module puts LLVM's symbols where Mesa's driver finds them before its own."""
    if not shutil.which("gcc"):
        give_up("gcc is not installed")
    (tmp_path / "llvm.c").write_text("void *LLVMContextCreate(void) { return (void *)8; }")
    subprocess.run(["gcc", "-shared", "-fPIC", "llvm.c", "-o", "llvm.so"], cwd=tmp_path, check=True)
    (tmp_path / "big_framework.py").write_text("import ctypes\nctypes.CDLL('./llvm.so', ctypes.RTLD_GLOBAL)")
    lines = ["import os", "import big_framework", "import json"]
    (tmp_path / "train.py").write_text("\n".join(lines))
    root = doctor(tmp_path, "", "train.py")["findings"][0]
    assert root["code"] == "import-order" and "line 2, import big_framework" in root["message"]
    assert "SIGSEGV" in root["message"] and "above line 2" in root["fix"]
    (tmp_path / "train.py").write_text("\n".join([lines[0], root["fix"], *lines[1:]]))
    assert doctor(tmp_path, "", "train.py")["exit_code"] == 0


LIKE_TRITON = "import os\nif 'libLLVM' in open('/proc/self/maps').read():\n    os.abort()\n"


@pytest.mark.thorough
def test_another_llvm_that_must_be_imported_first(tmp_path):
    (tmp_path / "compiler.py").write_text(LIKE_TRITON)
    lines = ["import os", "import mujoco", "import compiler"]
    (tmp_path / "train.py").write_text("\n".join(lines))
    root = doctor(tmp_path, "", "train.py", MUJOCO_GL="osmesa")["findings"][0]
    assert root["code"] == "import-order" and "above line 1" in root["fix"]
    (tmp_path / "train.py").write_text("\n".join([root["fix"], *lines]))
    assert doctor(tmp_path, "", "train.py", MUJOCO_GL="osmesa")["exit_code"] == 0


def environment_without(folder, *prefixes):
    """A virtual environment with this one's packages, but for some."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    site = next(folder.glob("venv/lib/*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not path.name.lower().startswith(prefixes):
            (site / path.name).symlink_to(path)
    return {"python": folder / "venv/bin/python", "PATH": f"{folder}/venv/bin:{os.environ['PATH']}"}


def need_downloads():
    if not os.environ.get("RENDER_CHECK_TEST_ALL"):
        pytest.skip("downloads packages; `scripts/test --all` runs it")


@pytest.mark.parametrize(("prefixes", "name"), [(("mujoco",), "mujoco"), (("opengl", "pyopengl"), "PyOpenGL")])
@pytest.mark.thorough
def test_a_package_that_is_missing(tmp_path, prefixes, name):
    root = doctor(tmp_path, **environment_without(tmp_path, *prefixes))["findings"][0]
    assert root["code"] == "package-broken" and root["fix"].endswith(f"-m pip install -c /dev/stdin {name}")


@pytest.mark.parametrize("record_is_left", [False, True])
@pytest.mark.thorough
def test_a_package_is_put_back_and_no_other_changes(tmp_path, record_is_left):
    need_downloads()
    options = environment_without(tmp_path, "opengl", "pyopengl") | {"HOME": os.environ["HOME"]}
    pip = [options["python"], "-m", "pip"]
    if record_is_left:
        subprocess.run([*pip, "install", "-q", "PyOpenGL==3.1.7"], check=True)
        shutil.rmtree(next(tmp_path.glob("venv/lib/*/site-packages/OpenGL")))
    before = set(subprocess.check_output([*pip, "list", "--format=freeze"], text=True).split())
    mend(tmp_path, "package-broken", **options)
    after = set(subprocess.check_output([*pip, "list", "--format=freeze"], text=True).split())
    assert before <= after and len(after - before) == (not record_is_left)


@pytest.mark.thorough
def test_a_downgrade_in_place_that_leaves_mujoco_core(tmp_path):
    need_downloads()
    options = environment_without(tmp_path, "mujoco", "dm_control", "gymnasium") | {"HOME": os.environ["HOME"]}
    for wanted in (["mujoco==4.2.0", "mujoco-core==4.2.0"], ["mujoco==3.3.0", "etils", "importlib_resources", "zipp"]):
        subprocess.run([options["python"], "-m", "pip", "install", "-q", "--no-deps", *wanted], check=True)
    folder = tmp_path / "work"
    folder.mkdir()
    root = mend(folder, "package-mismatch", answers="y", **options)["findings"][0]
    assert "mujoco-core 4.2.0 was left" in root["message"] and " -y" not in root["fix"]


@pytest.mark.thorough
def test_a_probe_that_hangs_is_a_result(tmp_path):
    (tmp_path / "stuck.py").write_text("import time\ntime.sleep(600)")
    (tmp_path / "train.py").write_text("import stuck")
    root = doctor(tmp_path, "", "train.py", "--timeout", "5")["findings"][0]
    assert "no progress for 5 s" in root["message"] and "import stuck" in root["message"]


@pytest.mark.thorough
def test_the_2022_stack_is_told_of_its_known_fault(tmp_path, python_2022):
    report = doctor(tmp_path, python=python_2022)
    assert report["exit_code"] == 0 and "--api dm_control --pattern gc-other" in report["out"]


@pytest.mark.parametrize(
    "command",
    [[], ["memory"], ["golden", "record", "--golden", "g"], ["--env", f"{ROOT}/tests/programs/leaks.py:Leaky"]],
)
@pytest.mark.thorough
def test_other_commands_give_the_diagnosis_and_exit_3(cli, command):
    run = cli(*command, "--backend", "egl", __EGL_VENDOR_LIBRARY_FILENAMES="/missing.json")
    assert run.code == 3 and "unset __EGL_VENDOR_LIBRARY_FILENAMES" in run.out + run.err
    assert "Traceback" not in run.out + run.err
