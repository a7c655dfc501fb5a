"""The judge on pictures that were really rendered: by another driver, or with something really left out."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, clean_environment

import render_check
from render_check.goldens.reference import open_goldens
from render_check.goldens.scenes import DEFAULT_SIZE, GOLDEN_POSES, SCENES, SIZES, shipped_folder

LEAVE_OUT = """
import sys
import mujoco, numpy as np
from render_check.goldens.scenes import DEFAULT_SIZE, GOLDEN_POSES, scene_path
from render_check.renderers.classic import MujocoAdapter

scene, path = sys.argv[1:]
view, frames = MujocoAdapter(str(scene_path(scene)), DEFAULT_SIZE), {}
model, _ = view.simulation()
for pose in GOLDEN_POSES:
    view.set_pose(pose)
    frames[f"whole {pose}"] = view.draw("rgb")
    model.geom_group[model.geom_bodyid > 0] = 5
    frames[f"bodies {pose}"] = view.draw("rgb")
    model.geom_group[model.geom_bodyid < model.nbody - 1] = 0
    frames[f"body {pose}"] = view.draw("rgb")
    model.geom_group[:] = 0
    for name in ("SHADOW", "REFLECTION", "SKYBOX"):
        flag = getattr(mujoco.mjtRndFlag, f"mjRND_{name}")
        view.native.scene.flags[flag] = False
        frames[f"{name} {pose}"] = view.draw("rgb")
        view.native.scene.flags[flag] = True
np.savez(path, **frames)
"""
FEATURE = {"workshop": "SHADOW", "terrain": "SKYBOX", "gallery": "REFLECTION", "crowd": "SHADOW"}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.thorough
def test_a_missing_object_or_effect_fails_against_every_look(scene, tmp_path):
    path = tmp_path / "frames.npz"
    subprocess.run([sys.executable, "-c", LEAVE_OUT, scene, path], env=clean_environment(MUJOCO_GL="egl"), check=True)
    frames, goldens = np.load(path), open_goldens(shipped_folder())
    for look in goldens.of_scene(scene):
        golden = goldens.frames(look, DEFAULT_SIZE)
        for pose in GOLDEN_POSES:
            assert not render_check.compare(golden[pose], frames[f"body {pose}"]).ok
            named = render_check.compare(golden[pose], frames[f"bodies {pose}"]).findings[0].code
            # Against another MuJoCo's look the textures really are others too.
            own_look = render_check.compare(golden[pose], frames[f"whole {pose}"]).ok
            assert named == "objects-missing" or (not own_look and named == "wrong-scene")
        assert not render_check.compare(golden[0], frames[f"{FEATURE[scene]} 0"]).ok


@pytest.mark.parametrize("scene", SCENES)
def test_what_an_nvidia_gpu_drew_matches_the_goldens_from_mesa(scene):
    """The fixture is also a golden folder in format 1, which every later release must open."""
    nvidia, mesa = open_goldens(ROOT / "tests/fixtures/goldens-format-1"), open_goldens(shipped_folder())
    nvidia.require(scene, list(SIZES))
    (look,) = nvidia.of_scene(scene)
    assert "NVIDIA" in look.recorded["renderer"]
    for size in SIZES:
        for pose, frame in nvidia.frames(look, size).items():
            assert render_check.compare(mesa.frames(mesa.of_scene(scene)[0], size)[pose], frame).findings == []
