"""The fixes that need an administrator. The apt commands run for real, as simulations, on an index written here."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from conftest import ROOT

from render_check.devices.nvidia import Gpu
from render_check.doctor.causes import root_cause
from render_check.doctor.facts import MESA_EGL, NVIDIA_EGL, Attempt, Facts, Library, Node
from render_check.doctor.system import read_system

DRIVER, OLD, NEW = "580.65.06", "580.65.06-0ubuntu1", "580.95.05-0ubuntu1"
IN_SOFTWARE = [Attempt("mujoco", renderer="llvmpipe", wrong=[])]
NO_GRAPHICS = Facts(
    {"MUJOCO_GL": "egl"},
    gpus=[Gpu(0, "NVIDIA H100", "GPU-aaaa", "0000:18:00.0")],
    driver=DRIVER,
    libraries={NVIDIA_EGL: Library("no such file")},
    attempts=IN_SOFTWARE,
)
NO_OSMESA = Facts(
    {"MUJOCO_GL": "osmesa"},
    libraries={"libOSMesa.so.8": Library("no such file")},
    attempts=[Attempt("mujoco", problem="no OSMesa")],
)


def package(name, version, **fields):
    return {"Package": name, "Version": version, "Architecture": "all", **fields}


def driver(flavour, version):
    """As in Ubuntu: every part needs the kernel files of its own version, and the flavours exclude each other."""
    common = f"nvidia-kernel-common-{flavour}"
    parts = [f"{name}-{flavour}" for name in ("nvidia-dkms", "libnvidia-compute", "libnvidia-gl")]
    shared = package(common, version, Provides="nvidia-kernel-common", Conflicts="nvidia-kernel-common")
    return [shared, *(package(name, version, Depends=f"{common} (= {version})") for name in parts)]


@pytest.fixture
def apt(tmp_path, monkeypatch):
    """apt(installed, offered) points apt and dpkg at that machine, and gives what runs a command there."""
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")

    def write(path, packages, more):
        stanzas = ("".join(f"{key}: {value}\n" for key, value in each.items()) + more for each in packages)
        (tmp_path / path).write_text("\n".join(stanzas))

    def run(command, **variables):
        done = subprocess.run(["bash", "-c", command], env={**os.environ, **variables}, capture_output=True, text=True)
        log = (tmp_path / "log").read_text()
        actions = re.findall(r"(?m)^(Inst|Remv) (\S+)( \[)?", log)
        kinds = {"Inst": "install", "Remv": "remove"}
        return done, [f"{'upgrade' if old and verb == 'Inst' else kinds[verb]} {name}" for verb, name, old in actions]

    def prepare(installed, offered):
        for folder in ("bin", "index", "etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt", "dpkg"):
            (tmp_path / folder).mkdir(parents=True)
        write("dpkg/status", installed, "Status: install ok installed\nMaintainer: none\nDescription: none\n")
        write("index/Packages", offered, "Filename: none.deb\nSize: 1\n")
        (tmp_path / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{tmp_path}/index ./\n")
        (tmp_path / "apt.conf").write_text(
            f'Dir "{tmp_path}";\nDir::State::status "{tmp_path}/dpkg/status";\nAPT::Sandbox::User "root";\n'
        )
        real = shutil.which("apt-get")
        programs = {
            "apt-get": f'case "$*" in update*|*--simulate*) exec {real} "$@";; esac\n'
            f'exec {real} -s "$@" >>{tmp_path}/log',
            "sudo": '[ "$1" != -n ] || shift\nexec env "$@"',
        }
        for name, text in programs.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        (tmp_path / "log").touch()
        monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
        monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path / "dpkg"))
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        subprocess.run(["apt-get", "update"], check=True, capture_output=True)
        return run

    return prepare


def fix_on_this_host(facts, code):
    """With what the package manager really answers."""
    seen = {name: getattr(facts, name) for name in ("gpus", "driver", "libraries", "attempts")}
    cause = root_cause(replace(read_system(facts.variables), **seen, container=False, nodes=[], vendor_files=[]))
    assert cause.code == code
    return cause.commands


def is_only_advice(fix):
    return bool(fix) and all(line.startswith("#") for line in fix.splitlines())


@pytest.mark.parametrize("flavour", ["580-server", "580"])
def test_the_graphics_library_is_added_and_the_driver_stays(apt, flavour):
    offered = [each for name in ("580", "580-server") for version in (OLD, NEW) for each in driver(name, version)]
    run = apt(driver(flavour, OLD)[:-1], offered)
    fix = fix_on_this_host(NO_GRAPHICS, "no-graphics-driver")
    done, actions = run(fix)
    assert (done.returncode, actions) == (0, [f"install libnvidia-gl-{flavour}"]) and " -y" not in fix


def test_a_driver_that_is_no_longer_offered_is_not_upgraded(apt):
    run = apt(driver("580-server", OLD)[:-1], driver("580", NEW) + driver("580-server", NEW))
    done, actions = run(fix_on_this_host(NO_GRAPHICS, "no-graphics-driver"))
    assert (done.returncode, actions) == (100, []) and "was not found" in done.stderr


@pytest.mark.parametrize("installed", [[], driver("570", "570.86.15-0ubuntu1")[:-1]], ids=["none", "another"])
def test_a_driver_that_no_package_matches_gets_no_command(apt, installed):
    apt(installed, driver("580", OLD))
    assert is_only_advice(fix_on_this_host(NO_GRAPHICS, "no-graphics-driver"))


def install_with_script(run, **variables):
    return run(f". '{ROOT}/scripts/_environment.sh' && install_packages libosmesa6", **variables)


def test_mesa_is_installed_when_nothing_else_changes(apt):
    run = apt([], [package("libosmesa6", "2")])
    assert run(fix_on_this_host(NO_OSMESA, "library-missing"))[1] == ["install libosmesa6"]
    assert install_with_script(run, RENDER_CHECK_ALLOW_UPGRADES="0")[1] == ["install libosmesa6"] * 2


def test_nothing_is_removed_to_make_room_for_mesa(apt):
    run = apt([package("other-gl", "1")], [package("libosmesa6", "2", Conflicts="other-gl")])
    for done, actions in (run(fix_on_this_host(NO_OSMESA, "library-missing")), install_with_script(run)):
        assert (done.returncode, actions) == (100, []) and "remove is disabled" in done.stderr


def test_the_scripts_upgrade_the_rest_of_mesa_only_when_allowed(apt):
    offered = [package("libglapi-mesa", "2"), package("libosmesa6", "2", Depends="libglapi-mesa (= 2)")]
    run = apt([package("libglapi-mesa", "1")], offered)
    done, actions = install_with_script(run, RENDER_CHECK_ALLOW_UPGRADES="0")
    assert (done.returncode, actions) == (1, []) and "would upgrade libglapi-mesa" in done.stderr
    done, actions = install_with_script(run, RENDER_CHECK_ALLOW_UPGRADES="1")
    assert actions == ["upgrade libglapi-mesa", "install libosmesa6"] and "upgrades libglapi-mesa" in done.stderr


@pytest.mark.parametrize(
    ("fedora", "name"), [(0, "mesa-libOSMesa"), (41, "mesa-libOSMesa"), (42, "mesa-compat-libOSMesa")]
)
def test_osmesas_name_for_dnf(fedora, name):
    fix = root_cause(replace(NO_OSMESA, installer="dnf", fedora=fedora)).commands
    assert fix.splitlines()[-1] == f"sudo dnf install {name}"


@pytest.mark.parametrize(
    ("runtime", "words"),
    [("docker", "docker run"), ("podman", "podman run"), ("kubernetes", "pod's"), ("apptainer", "--nv"), ("", "Set")],
)
def test_each_kind_of_container_gets_its_own_switch_and_no_further_gpu(runtime, words):
    fix = root_cause(replace(NO_GRAPHICS, container=True, runtime=runtime)).commands
    assert words in fix and is_only_advice(fix) and "--gpus all" not in fix
    assert ("docker" in fix) == (runtime == "docker")


def refusal(node):
    cause = root_cause(Facts({"MUJOCO_GL": "egl"}, nodes=[node], attempts=IN_SOFTWARE))
    assert cause.code == "device-permission"
    return cause.commands


def test_only_a_group_that_is_meant_for_gpus_and_would_help_is_joined():
    node = Node("/dev/dri/renderD128", "render", False)
    assert refusal(node).splitlines()[-1] == 'sudo usermod -aG render "$(id -un)"'
    for change in ({"group": "root"}, {"group": "wheel"}, {"mode_allows": True}, {"group_may_open": False}):
        assert is_only_advice(refusal(replace(node, **change)))


def test_condas_own_egl_reads_its_own_vendor_folders(tmp_path):
    from render_check.doctor.remedies import vendor_file
    from render_check.doctor.system import with_conda_folders

    (tmp_path / "conda-meta").mkdir()
    read, unread = (tmp_path / top / "glvnd/egl_vendor.d/50_mesa.json" for top in ("etc", "share"))
    for path in (read, unread):
        path.parent.mkdir(parents=True)
        path.write_text(vendor_file(MESA_EGL))
    facts = with_conda_folders(Facts({}, libraries={"libEGL.so.1": Library(path=f"{tmp_path}/lib/libEGL.so.1.1.0")}))
    assert facts.vendor_files[0].path == str(read) and [each.path for each in facts.other_vendor_files] == [str(unread)]
