"""Machines that cannot be staged without their hardware, as lists of facts. The several-GPU lists are made up."""

from dataclasses import replace

import pytest

from render_check.devices.egl import EglDevice
from render_check.devices.numbering import cuda_gpus, gpu_of
from render_check.devices.nvidia import Gpu
from render_check.doctor.causes import root_cause
from render_check.doctor.facts import NVIDIA_EGL, VENDOR_FILES, Attempt, Facts, Library, Node, VendorFile
from render_check.doctor.mapping import apart_from_cuda, held_devices

H100 = "NVIDIA H100 80GB HBM3"
UUIDS = [f"{digit * 8}-0000-4000-8000-00000000000{digit}" for digit in "abcd"]
GPUS = [Gpu(n, H100, f"GPU-{uuid}", f"0000:{n}8:00.0", (f"MIG-{n}111", f"MIG-{n}222")) for n, uuid in enumerate(UUIDS)]
# EGL has an order of its own, and Mesa's software device comes last.
DEVICES = [EglDevice(n, False, H100, uuid=UUIDS[gpu]) for n, gpu in enumerate([2, 0, 3, 1])] + [
    EglDevice(4, True, "llvmpipe")
]
NVIDIA, MESA = VendorFile("/etc/10_nvidia.json", NVIDIA_EGL), VendorFile("/etc/50_mesa.json", "libEGL_mesa.so.0")
SOUND = Facts(
    {"MUJOCO_GL": "egl"},
    gpus=GPUS,
    devices=DEVICES,
    vendor_files=[NVIDIA, MESA],
    attempts=[Attempt("mujoco", renderer=H100, device=1, wrong=[]), Attempt("dm_control", renderer=H100, device=0)],
)
WHOLE_GPUS = [Gpu(n, H100, f"GPU-{uuid}", f"0000:{n}8:00.0", ()) for n, uuid in enumerate(UUIDS)]
IN_SOFTWARE = replace(
    SOUND, gpus=WHOLE_GPUS, devices=DEVICES[4:], attempts=[Attempt("mujoco", renderer="llvmpipe", wrong=[])]
)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, [0, 1, 2, 3]),
        ("2", [2]),
        ("3, 1", [3, 1]),
        ("1,9,2", [1]),
        ("", []),
        ("-1", []),
        (f"GPU-{UUIDS[3]},GPU-bbbb", [3, 1]),
        ("MIG-2222", [2]),
        (f"MIG-GPU-{UUIDS[1]}/1/0", [1]),
    ],
)
def test_which_gpus_cuda_sees(visible, expected):
    variables = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    assert [gpu.index for gpu in cuda_gpus(variables, GPUS)] == expected


def test_unlike_gpus_have_no_known_order_unless_it_is_by_address():
    mixed = [replace(GPUS[0], name="NVIDIA T400"), *GPUS[1:]]
    assert cuda_gpus({"CUDA_VISIBLE_DEVICES": "0"}, mixed) is None
    assert cuda_gpus({"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, mixed) == mixed[:1]


@pytest.mark.parametrize(
    ("visible", "apart"), [("0", ["dm_control"]), ("2,0", ["mujoco"]), ("MIG-3111", ["mujoco", "dm_control"]), ("", [])]
)
def test_each_api_that_is_not_on_cudas_gpu_is_named(visible, apart):
    facts = replace(SOUND, variables={"CUDA_VISIBLE_DEVICES": visible})
    assert [attempt.api for attempt, _, _ in apart_from_cuda(facts)] == apart


def test_the_doctor_knows_the_jobs_gpu_by_its_cuda_number_where_the_matrix_does():
    devices = [EglDevice(index, False, H100, cuda=number, nvidia=True) for index, number in enumerate([2, 0, 3, 1])]
    facts = replace(SOUND, variables={"CUDA_VISIBLE_DEVICES": "3,2"}, devices=devices, gpus=WHOLE_GPUS)
    assert [device.index for device in held_devices(facts)] == [2, 0]


def test_the_lists_recorded_on_an_h200_match_by_uuid_beside_other_gpus():
    uuid = "96171909-a7a0-33bd-7094-a079a9db3a75"
    gpu = Gpu(0, "NVIDIA H200", f"GPU-{uuid}", "0000:00:06.0")
    assert gpu_of(EglDevice(0, False, "NVIDIA H200", cuda=0, uuid=uuid), [*GPUS, gpu]) == gpu


def test_a_sound_gpu_has_no_cause_even_with_dri_denied():
    assert root_cause(replace(SOUND, nodes=[Node("/dev/dri/renderD128", "render", False, "nvidia")])) is None


def test_a_silent_fall_back_is_traced_to_its_layer():
    hidden = replace(IN_SOFTWARE, vendor_files=[MESA], other_vendor_files=[NVIDIA])
    cause = root_cause(hidden)
    assert cause.code == "no-vendor-file" and "falls back to llvmpipe" in cause.message
    assert cause.changes == [{VENDOR_FILES: NVIDIA.path}]
    cause = root_cause(replace(hidden, container=True, libraries={NVIDIA_EGL: Library("no such file")}))
    assert cause.code == "no-graphics-driver" and "CAPABILITIES=compute,utility,graphics" in cause.commands
    assert (
        root_cause(replace(IN_SOFTWARE, nodes=[Node("/dev/nvidia0", "video", False, "nvidia")])).code
        == "device-permission"
    )
    picked = replace(IN_SOFTWARE, devices=DEVICES, variables={"MUJOCO_GL": "egl", "MUJOCO_EGL_DEVICE_ID": "4"})
    assert root_cause(picked).code == "device-variable"
    assert root_cause(IN_SOFTWARE).code == "software-rendering"
    assert "MIG mode" in root_cause(replace(hidden, gpus=GPUS)).message, "no vendor file gives such a GPU graphics"


def test_cuda_counts_by_address_whatever_order_nvml_gives():
    assert cuda_gpus({"CUDA_VISIBLE_DEVICES": "0,3"}, GPUS[::-1]) == [GPUS[0], GPUS[3]]
