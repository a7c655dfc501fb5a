"""Two real EGL devices, each a copy of Mesa, among which the real libraries choose. Only NVML's side is made up."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from conftest import clean_environment
from test_doctor import system_library

from render_check.devices.nvidia import Gpu
from render_check.doctor.examine import examine
from render_check.doctor.facts import MESA_EGL, VENDOR_FILES
from render_check.doctor.gather import Probing

# CUDA counts them the other way round.
UUIDS = ["bbbbbbbb", "aaaaaaaa"]
GPUS = [Gpu(0, "NVIDIA Test", "GPU-aaaaaaaa", "0000:18:00.0"), Gpu(1, "NVIDIA Test", "GPU-bbbbbbbb", "0000:28:00.0")]


class TwoGpus(Probing):
    def gather(self, variables):
        facts = super().gather(variables)
        devices = [replace(each, renderer="NVIDIA Test", uuid=UUIDS[each.index]) for each in facts.devices]
        return replace(facts, gpus=GPUS, devices=devices, nodes=[])


PROBING = TwoGpus(apis=("mujoco", "dm_control"))


@pytest.fixture
def machine(tmp_path):
    files = []
    for name in ("first", "second"):
        library = shutil.copy(system_library(MESA_EGL), tmp_path / f"libEGL_nvidia_{name}.so")
        files.append(tmp_path / f"{name}.json")
        files[-1].write_text(json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": str(library)}}))
    variables = clean_environment(MUJOCO_GL="egl", force_gl_renderer="NVIDIA Test", CUDA_VISIBLE_DEVICES="0")
    variables.pop("SLURM_JOB_ID", None)
    return {**variables, VENDOR_FILES: ":".join(map(str, files))}


def pasted(fix, variables):
    listing = subprocess.check_output(["bash", "-ec", f"{fix}\nenv -0"], env=variables, text=True)
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


def devices_used(diagnosis):
    return [attempt.device for attempt in diagnosis.facts.attempts]


@pytest.mark.thorough
def test_rendering_apart_from_cuda_is_named_and_the_fix_moves_it(machine):
    sick = examine(machine, PROBING)
    found = [each for each in sick.findings if each.code == "gpu-mismatch"]
    assert devices_used(sick) == [0, 0] and [each.message.split()[0] for each in found] == ["mujoco", "dm_control"]
    well = examine(pasted(found[0].fix, machine), PROBING)
    assert devices_used(well) == [1, 1] and {each.code for each in well.findings} == {"known-fault"}


@pytest.mark.parametrize(
    ("code", "fault"), [("device-variable", {"MUJOCO_EGL_DEVICE_ID": "5"}), ("gl-variable", {"MUJOCO_GL": "elg"})]
)
@pytest.mark.thorough
def test_a_fix_lands_on_the_jobs_own_gpu(machine, code, fault):
    root = examine({**machine, **fault}, PROBING).findings[0]
    assert root.code == code
    assert devices_used(examine(pasted(root.fix, {**machine, **fault}), PROBING)) == [1, 1]


@pytest.mark.thorough
def test_a_job_that_holds_no_gpu_is_sent_to_none(machine):
    job = {**machine, "SLURM_JOB_ID": "7", "MUJOCO_GL": "elg"}
    del job["CUDA_VISIBLE_DEVICES"]
    root = examine(job, PROBING).findings[0]
    assert pasted(root.fix, job)["MUJOCO_GL"] == "elg" and "not known to hold" in root.fix
