"""Whether an evaluation shows what training did: from Python, on the command line, and in the guard."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
from conftest import ROOT, require, run_python
from PIL import Image

import render_check
from render_check.findings import InputError

ENV = f"{ROOT}/tests/programs/trained_envs.py:Table"
STORED = ROOT / "tests/fixtures/profile-format-1/profile.json"


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("parity") / "demos.hdf5"
    run_python(f"import trained_envs; trained_envs.record({str(path)!r})")
    return path


@pytest.fixture
def sides(dataset):
    """Observations of three episodes, and the first of three others."""
    with h5py.File(dataset) as file:
        frames = [
            [{key: each[at] for key, each in demo["obs"].items()} for at in (0, 3)] for demo in file["data"].values()
        ]
    return [each for own in frames[:3] for each in own], [own[0] for own in frames[3:]]


def errors(result):
    return {(each.key, each.code) for each in result.findings if each.severity == "error"}


def changed(frames, change):
    return [{**each, "front_image": change(each["front_image"])} for each in frames]


def resized(image):
    return np.asarray(Image.fromarray(image).resize((224, 224)))


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        (np.fliplr, {"flipped"}),
        (lambda image: np.rot90(image)[..., ::-1], {"flipped", "channels-swapped"}),
        (lambda image: np.pad(image, ((12, 12), (0, 0), (0, 0))), {"framing-changed"}),
        (lambda image: image / np.float32(255), {"badly-scaled"}),
    ],
)
def test_each_difference_is_named_and_its_printed_fix_makes_the_check_pass(sides, change, codes):
    frames = changed(sides[1], change)
    result = render_check.parity(sides[0], frames)
    assert not result.ok and errors(result) == {("front_image", code) for code in codes}
    for found in result.findings:
        (line,) = re.findall("`image = (.*)`", found.fix)
        frames = changed(frames, eval(f"lambda image: {line}"))
    assert render_check.parity(sides[0], frames).ok


def test_a_plain_resize_and_augmented_training_frames_are_no_fault(sides):
    random = np.random.default_rng(0)

    def augmented(image):
        top, left = random.integers(0, 9, 2)
        shifted = np.pad(image, ((4, 4), (4, 4), (0, 0)), "edge")[top : top + 96, left : left + 96]
        return (shifted * random.uniform(0.8, 1.2)).clip(0, 255).astype(np.uint8)

    assert render_check.parity(sides[0], changed(sides[1], resized)).ok
    for _ in range(4):
        assert not errors(render_check.parity(changed(sides[0] * 4, augmented), sides[1]))


def test_keys_are_matched_by_name_then_by_content_and_a_given_pair_wins(sides):
    renamed = [{"pixels": {"one": each["side_image"], "two": each["front_image"]}} for each in sides[1]]
    result = render_check.parity(sides[0], renamed)
    assert result.ok and [each.trained_key for each in result.cameras] == ["side_image", "front_image"]
    one = result.cameras[0].key
    assert (one, "wrong-camera") in errors(render_check.parity(sides[0], renamed, keys={"front_image": one}))
    alone = [{"front_image": each["front_image"]} for each in sides[1]]
    assert errors(render_check.parity(sides[0], alone)) == {("side_image", "missing-camera")}
    assert render_check.parity(sides[0], alone, keys={"side_image": ""}).ok
    assert [(each.code, each.severity) for each in render_check.parity(alone, sides[0]).findings] == [
        ("extra-camera", "warning")
    ]
    with pytest.raises(InputError, match="has no camera 'top'"):
        render_check.parity(*sides, keys={"top": "front_image"})


def test_a_symmetric_scene_is_not_checked_and_does_not_pass(sides):
    trained, evaluated = (changed(each, lambda image: np.maximum(image, image[:, ::-1])) for each in sides)
    result = render_check.parity(trained, evaluated)
    assert not result.ok and [(each.key, each.code) for each in result.findings] == [("front_image", "not-compared")]


@pytest.mark.thorough
def test_a_data_loader_is_held_against_a_preprocessor(sides):
    require("torch")
    import torch

    def prepared(image, times=1):
        tensor = torch.from_numpy(image).permute(2, 0, 1) / 255
        for _ in range(times):
            tensor = (tensor - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / 0.225
        return tensor

    loader = torch.utils.data.DataLoader([{"image": prepared(each["front_image"])} for each in sides[0]], 2)
    once, twice = ([{"image": prepared(each["front_image"], times)[None]} for each in sides[1]] for times in (1, 2))
    assert render_check.parity(loader, once).ok
    (found,) = render_check.parity(loader, twice).findings
    assert found.code == "badly-scaled" and "normalised twice" in found.message
    fix = eval("lambda image: " + re.findall("`image = (.*)`", found.fix)[0])
    assert render_check.parity(loader, [{"image": fix(each["image"])} for each in twice]).ok


def test_the_dataset_s_own_states_tell_a_moved_camera_from_another_look(dataset):
    run_python(f"""
        import re, render_check
        from trained_envs import Table
        wanted = {{
            "sound": [], "moved": ["camera-moved"], "wider": ["framing-changed"], "dim": ["look-changed"] * 2,
            "exchanged": ["wrong-camera"] * 2, "markers": ["markers-shown"] * 2, "cropped": ["framing-changed"],
        }}
        for mode, codes in wanted.items():
            with Table(mode) as env:
                result = render_check.parity({str(dataset)!r}, env)
                assert [each.code for each in result.findings] == codes, (mode, result)
                assert all(each.is_exact for each in result.cameras)
                if mode == "moved":
                    assert "15.0 cm" in str(result)
                    place, turn = map(eval, re.findall(r"\\(.*?\\)", result.findings[0].fix))
                    env.model.cam_pos[0], env.model.cam_quat[0] = place, turn
                    assert render_check.parity({str(dataset)!r}, env).ok
        with Table("stack") as trained, Table("stack_reversed") as evaluated:
            assert [each.code for each in render_check.parity(trained, evaluated).findings] == ["stack-reversed"]
    """)


def test_the_command_saves_a_profile_and_shows_each_camera(cli, dataset, tmp_path):
    assert cli("parity", dataset, "--save", "profile.json").code == 0
    assert (tmp_path / "profile.json").stat().st_size < 1_000_000 * 2 / 3
    options = "--env", ENV, "--env-arg", "mode=upside_down", "--html", "page.html"
    done = cli("parity", "profile.json", *options, PYTHONPATH=ROOT / "tests/programs")
    assert done.code == 1 and done.codes() == ["flipped"]
    assert "front_image: differs: error [flipped]" in done.out and "side_image: same" in done.out
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 5


def test_the_guard_raises_on_an_env_that_is_unlike_the_profile_and_takes_its_conventions(dataset):
    run_python(f"""
        import pytest, render_check, warnings
        from trained_envs import Table, record
        warnings.simplefilter("error", render_check.RenderWarning)
        with render_check.guard(Table("bgr"), like={str(dataset)!r}) as env:
            with pytest.raises(render_check.RenderFault, match="channels-swapped"):
                env.reset(seed=0)
        record(trained := "turned.hdf5", "upside_down")
        with render_check.guard(Table("upside_down"), like=trained) as env:
            env.reset(seed=0)
            for _ in range(20):
                env.step([1])
        with render_check.guard(Table(), like=trained) as env, pytest.raises(render_check.RenderFault, match="flipped"):
            env.reset(seed=0)
    """)


def test_a_profile_of_format_1_opens_whole(sides):
    assert render_check.parity(STORED, sides[1]).ok
    assert errors(render_check.parity(STORED, changed(sides[1], np.flipud))) == {("front_image", "flipped")}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda stored: stored.update(format=2), "upgrade"),
        (lambda stored: stored.pop("written_by"), "not a profile"),
        (lambda stored: stored.update(cameras={}), "no colour images"),
        (lambda stored: stored["cameras"]["side_image"].update(pictures=[]), "damaged"),
        (lambda stored: stored["cameras"]["side_image"].update(height="tall"), "damaged"),
        (lambda stored: stored["cameras"]["side_image"].update(white=[0, 0, 0]), "damaged"),
        (lambda stored: stored["cameras"]["side_image"]["pictures"].append("AAAA"), "damaged"),
    ],
)
def test_a_damaged_profile_is_refused_with_the_reason(tmp_path, sides, spoil, reason):
    spoil(stored := json.loads(STORED.read_text()))
    (tmp_path / "profile.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=reason):
        render_check.parity(tmp_path / "profile.json", sides[1])


def test_a_side_without_images_is_exit_2_and_no_output_replaces_an_input(cli, dataset, tmp_path):
    np.savez(tmp_path / "states.npz", state=np.zeros((9, 4)))
    done = cli("parity", dataset, "states.npz")
    assert done.code == 2 and "states.npz" in done.err
    shutil.copy(STORED, tmp_path)
    assert cli("parity", "profile.json", "--save", "profile.json").code == 2
    assert (tmp_path / "profile.json").read_bytes() == STORED.read_bytes()


def test_a_normalised_picture_that_was_divided_twice_shows_nothing(sides):
    image = np.float32((sides[1][0]["front_image"] / 255 / 255 - 0.45) / 0.225)
    assert [each.code for each in render_check.FrameChecker().check(image)] == ["black"]
