"""`scan` renders the stored states again, on real GL."""

import json
from xml.etree import ElementTree

import datasets
import h5py
import numpy as np
import pytest
from datasets import CAMERAS
from PIL import Image

pytestmark = pytest.mark.xdist_group("scan-rerender")


def late(frames, steps):
    return frames[(np.arange(len(frames)) - steps).clip(0)]


def said(run):
    return [(each["code"], each["severity"], each["episode"], each["key"]) for each in run.report["findings"]]


@pytest.mark.parametrize("libero", [False, True])
@pytest.mark.thorough
def test_lag_is_found_under_either_convention_and_the_other_episodes_pass(cli, recorded, episodes_of, tmp_path, libero):
    episodes = episodes_of()
    episodes[1]["wrist"] = late(episodes[1]["wrist"], 2)
    run = cli("scan", datasets.robomimic(tmp_path, episodes, str(recorded["xml"]), libero)[0])
    assert (run.code, said(run)) == (1, [("lagging", "error", "demo_1", "wrist_image")]), run.out
    assert "frames 1-23: the frames lag 2 steps" in run.out and "72 frames against their states" in run.out
    assert run.report["evidence"][0]["caption"] == "Its state, rendered again"


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda episode, background: late(episode["front"], 1), "lagging"),
        (lambda episode, background: episode["wrist"] // 2, "wrong-camera"),
    ],
    ids=["lag", "wrong camera"],
)
@pytest.mark.thorough
def test_a_fault_that_fills_the_whole_dataset_is_found(cli, recorded, episodes_of, tmp_path, spoil, code):
    episodes = [{**each, "front": spoil(each, recorded["background"])} for each in episodes_of()[:4]]
    path = datasets.robomimic(tmp_path, episodes, str(recorded["xml"]))[0]
    assert cli("scan", path, "--rerender", 0).code == 0
    assert said(cli("scan", path)) == [(code, "error", f"demo_{number}", "front_image") for number in range(4)]


@pytest.mark.thorough
def test_frames_of_other_episodes_states_are_found_even_in_every_episode(cli, recorded, episodes_of, tmp_path):
    episodes = episodes_of()[:4]
    mixed = [{**each, "front": episodes[number - 1]["front"]} for number, each in enumerate(episodes)]
    run = cli("scan", datasets.robomimic(tmp_path, mixed, str(recorded["xml"]))[0])
    assert {each[2:] for each in said(run) if each[1] == "error"} == {(f"demo_{n}", "front_image") for n in range(4)}


@pytest.mark.thorough
def test_robomimic_s_frames_must_be_upright_and_robocasa_s_cameras_are_its_own(cli, recorded, episodes_of, tmp_path):
    episodes = [{**each, "front": each["front"][:, ::-1]} for each in episodes_of()[:2]]
    model = ElementTree.fromstring(str(recorded["xml"]))
    wrist = model.find(".//camera[@name='wrist']")
    cameras, wrist.attrib["pos"] = {"wrist": {"pos": wrist.get("pos", "0 0 0").split()}}, "1 1 1"
    with h5py.File(
        path := datasets.robomimic(tmp_path, episodes, ElementTree.tostring(model, "unicode"))[0], "a"
    ) as file:
        file["data"].attrs["env_args"] = json.dumps({"type": 1})
        for demo in file["data"].values():
            demo.attrs["ep_meta"] = json.dumps({"cam_configs": cameras})
    assert said(cli("scan", path)) == [("flipped", "error", f"demo_{number}", "front_image") for number in range(2)]


@pytest.mark.thorough
def test_a_dataset_that_only_looks_different_is_one_warning(cli, recorded, episodes_of, tmp_path):
    episodes = [{**each, "front": recorded["other_lights"][number]} for number, each in enumerate(episodes_of())]
    run = cli("scan", datasets.robomimic(tmp_path, episodes, str(recorded["xml"]))[0])
    assert (run.code, said(run)) == (0, [("look-changed", "warning", None, "front_image")]), run.out


@pytest.mark.thorough
def test_all_frames_are_held_against_a_model_that_is_given(cli, recorded, episodes_of, tmp_path):
    episodes = episodes_of()[:3]
    episodes[1]["front"][8:16] = late(episodes[1]["front"], 3)[8:16]
    (tmp_path / "arm.xml").write_text(str(recorded["xml"]))
    run = cli("scan", datasets.zarr_buffer(tmp_path, episodes)[0], "--model", "arm.xml", "--rerender", "all")
    assert run.code == 1 and {each[2:] for each in said(run)} == {(1, "front")}, run.out
    assert f"{3 * 24 * len(CAMERAS)} frames against their states" in run.out


@pytest.mark.thorough
def test_assets_are_found_by_the_ends_of_their_paths_and_a_miss_is_said(cli, recorded, episodes_of, tmp_path):
    texture = '<texture name="spare" type="2d" file="/home/else/lib/arms/assets/mounts/wood.png"/></asset>'
    path = datasets.robomimic(tmp_path, episodes_of()[:2], str(recorded["xml"]).replace("</asset>", texture))[0]
    run = cli("scan", path)
    assert run.code == 0 and "wood.png was not found" in run.out and "rendered again" not in run.report["headline"]
    assert cli("scan", path, "--rerender", 3).code == 3
    (tmp_path / "assets/bases").mkdir(parents=True)
    Image.new("RGB", (4, 4)).save(tmp_path / "assets/bases/wood.png")
    run = cli("scan", path, "--assets", "assets")
    assert run.code == 0 and "rendered again" in run.report["headline"]


@pytest.mark.thorough
def test_where_no_backend_starts_the_rest_is_still_checked(cli, recorded, episodes_of, tmp_path):
    path = datasets.robomimic(tmp_path, episodes_of(), str(recorded["xml"]))[0]
    run = cli("scan", path, MUJOCO_GL="egl", __EGL_VENDOR_LIBRARY_FILENAMES="/missing.json")
    assert run.code == 0 and "no backend starts" in run.out and len(run.report["datasets"][0]["sound_episodes"]) == 6
