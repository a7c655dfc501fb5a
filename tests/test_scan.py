"""What `scan` finds, in frames that MuJoCo rendered and in every format."""

import datasets
import numpy as np
import pytest
from datasets import CAMERAS, WRITERS

from render_check import scan

pytestmark = pytest.mark.xdist_group("scan")
NOISE = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)


def put(key, frames, value):
    def spoil(episode, before, recorded):
        episode[key][frames] = value(episode, before, recorded) if callable(value) else value

    return spoil


def swap_cameras(episode, *_):
    episode["front"], episode["wrist"] = episode["wrist"], episode["front"]


def drawn_as(name, frames):
    return put("front", frames, lambda episode, _, recorded: recorded[name][2, frames])


EVERY, SOME, LATER = np.s_[:], np.s_[8:16], np.s_[12:]
# By name: what spoils episode 2, and by camera the code and frames of the one error that it must get.
FAULTS = {
    "black": (put("wrist", np.s_[5:8], 0), {"wrist": ("black", 5, 7)}),
    "black to the end": (put("front", LATER, 0), {"front": ("black", 12, 23)}),
    "flat": (put("front", SOME, 128), {"front": ("flat", 8, 15)}),
    "noise": (put("wrist", np.s_[10:13], NOISE), {"wrist": ("noise", 10, 12)}),
    "frozen": (put("wrist", SOME, lambda episode, *_: episode["wrist"][7]), {"wrist": ("stale", 8, 15)}),
    "frozen to the end": (
        put("front", np.s_[4:], lambda episode, *_: episode["front"][3]),
        {"front": ("stale", 4, 23)},
    ),
    "background": (drawn_as("background", SOME), {"front": ("objects-missing|stale", 8, 15)}),
    "other textures": (drawn_as("other_textures", LATER), {"front": ("wrong-scene", 12, 23)}),
    "other textures at first": (drawn_as("other_textures", np.s_[:7]), {"front": ("wrong-scene", 0, 6)}),
    "upside down": (put("front", EVERY, lambda each, *_: each["front"][:, ::-1]), {"front": ("flipped", 0, 23)}),
    "flips": (put("front", LATER, lambda each, *_: each["front"][LATER, ::-1]), {"front": ("flipped", 12, 23)}),
    "blue first": (
        put("wrist", EVERY, lambda each, *_: each["wrist"][..., ::-1]),
        {"wrist": ("channels-swapped", 0, 23)},
    ),
    "cameras swapped": (swap_cameras, dict.fromkeys(CAMERAS, ("wrong-camera", 0, 23))),
    "one picture": (
        put("wrist", EVERY, lambda each, *_: each["front"]),
        dict.fromkeys(CAMERAS, ("same-picture", 0, 23)),
    ),
    "left over": (put("wrist", 0, lambda _, before, __: before["wrist"][-1]), {"wrist": ("previous-episode", 0, 0)}),
    "lower part lost": (put("front", np.s_[8:16, 40:], 0), {"front": ("partly-written", 8, 15)}),
}
NEED_MOTION = ("frozen", "frozen to the end", "background")


def errors_of(result):
    return [found for found in result.findings if found.severity == "error"]


@pytest.fixture(scope="module")
def scanned(recorded, episodes_of, tmp_path_factory):
    """One scan for each format, of a folder that holds a sound dataset and one with each fault."""
    cache = {}

    def scan_format(name):
        if name not in cache:
            root, paths = tmp_path_factory.mktemp("datasets"), {}
            for fault in ("sound", *FAULTS):
                episodes = episodes_of()
                if fault != "sound":
                    FAULTS[fault][0](episodes[2], episodes[1], recorded)
                (root / fault).mkdir()
                paths[fault], *patterns = WRITERS[name](root / fault, episodes)
            results = [scan(path) for path in paths.values()] if name == "pictures" else [scan(root)]
            found = [each for result in results for each in result.findings]
            findings = {fault: [each for each in found if each.dataset == str(path)] for fault, path in paths.items()}
            cache[name] = findings, [each for result in results for each in result.datasets], *patterns
        return cache[name]

    return scan_format


QUICK = ("robomimic",)
FORMATS = [pytest.param(name, marks=() if name in QUICK else pytest.mark.thorough) for name in WRITERS]


@pytest.mark.parametrize("form", FORMATS)
def test_a_sound_dataset_is_read_whole_and_gets_nothing(scanned, form):
    findings, read, name, key = scanned(form)
    assert findings["sound"] == [] and len(read) == 1 + len(FAULTS)
    (dataset,) = (each for each in read if "/sound" in each.name)
    assert list(map(str, dataset.sound_episodes)) == [name.format(number) for number in range(6)]
    assert (dataset.frames, sorted(dataset.cameras)) == ([24] * 6, [key.format(camera) for camera in CAMERAS])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("form", FORMATS)
def test_each_fault_is_found_at_its_camera_and_frames_and_nowhere_else(scanned, form, fault):
    findings, _, name, key = scanned(form)
    expected = {key.format(camera): value for camera, value in FAULTS[fault][1].items()}
    if form == "pictures" and fault in NEED_MOTION[:2]:
        expected = {}  # there is no state, so the robot may be at rest
    if (form, fault) == ("minari arrow", "one picture"):
        expected = {"wrist": ("wrong-camera", 0, 23)}  # one camera is raw and one JPEG, so the copy is not the same
    found = sorted(findings[fault], key=lambda each: each.key)
    if form == "pictures" and fault == "background":
        found = [each for each in found if each.code == "objects-missing"]
        expected = expected if found else {}
    places = [(str(each.episode), each.key, each.severity) for each in found]
    assert places == [(name.format(2), camera, "error") for camera in expected], found
    for each in found:
        codes, first, last = expected[each.key]
        assert each.code in codes.split("|") and abs(each.first - first) <= 1 and abs(each.last - last) <= 1, each


def dim(episodes):
    for episode in episodes[1:3]:
        episode.update({camera: episode[camera] // 10 for camera in CAMERAS})


def near_a_surface(episodes):
    """The wrist's picture fades into one colour, and comes back."""
    closeness = np.interp(np.arange(24), [4, 9, 15, 20], [0, 1, 1, 0])[:, None, None, None]
    episodes[2]["wrist"] = (episodes[2]["wrist"] * (1 - closeness) + 200 * closeness).astype(np.uint8)


def real_cameras(episodes):
    random = np.random.default_rng(0)
    for episode in episodes:
        for camera in CAMERAS:
            exposure = random.uniform(0.7, 1.1) + random.normal(0, 0.01, (24, 1, 1, 1))
            grain = random.normal(0, 5, episode[camera].shape)
            episode[camera] = (episode[camera] * exposure + grain).clip(0, 255).astype(np.uint8)


def own_convention(episodes):
    for episode in episodes:
        episode.update({camera: episode[camera][:, ::-1, :, ::-1] for camera in CAMERAS})


@pytest.mark.parametrize("form", QUICK)
def test_healthy_oddities_are_no_fault(episodes_of, tmp_path, form):
    for oddity in (dim, near_a_surface, real_cameras, own_convention):
        oddity(episodes := episodes_of())
        (tmp_path / oddity.__name__).mkdir()
        WRITERS[form](tmp_path / oddity.__name__, episodes)
    result = scan(tmp_path)
    assert result.findings == [] and result.ok and len(result.sound_episodes) == 24


def test_only_a_numbered_camera_may_be_an_unused_slot(episodes_of, tmp_path):
    for number, each in enumerate(episodes_of()[:3]):
        np.savez(tmp_path / f"{number}.npz", image_0=each["front"], image_1=0 * each["front"])
    result = scan(tmp_path)
    assert result.ok and any("unused slot" in text for text in result.datasets[0].not_checked)


def test_a_dataset_that_is_black_throughout_is_no_unused_slot(episodes_of, tmp_path):
    episodes = [{**each, "front": 0 * each["front"], "wrist": 0 * each["wrist"]} for each in episodes_of()]
    result = scan(datasets.robomimic(tmp_path, episodes)[0])
    assert {each.code for each in errors_of(result)} == {"black"} and result.sound_episodes == [] and not result


def test_a_black_last_frame_that_every_episode_has_is_one_warning(episodes_of, tmp_path):
    for episode in (episodes := episodes_of()):
        episode["front"][-1] = 0
    (found,) = (result := scan(datasets.robomimic(tmp_path, episodes)[0])).findings
    assert (found.severity, found.count, result.ok) == ("warning", 6, True)


def test_an_episode_with_another_look_is_a_warning(episodes_of, recorded, tmp_path):
    (episodes := episodes_of())[2]["front"] = recorded["other_textures"][2]
    (found,) = scan(datasets.robomimic(tmp_path, episodes)[0]).findings
    assert (found.code, found.severity, found.episode) == ("odd-episode", "warning", "demo_2")


@pytest.mark.parametrize("codec", ["libsvtav1", "libx264"])
def test_a_video_shorter_than_its_table_is_an_error_and_moves_no_other_episode(episodes_of, tmp_path, codec):
    """H.264 has key frames only now and then, so most seeks land in the episode before."""
    episodes = episodes_of()
    episodes[1]["front"], episodes[2]["wrist"][3] = episodes[1]["front"][:17], 0
    found = scan(datasets.lerobot_v3(tmp_path, episodes, codec)[0]).findings
    assert [(each.episode, each.code, each.first, each.last) for each in found] == [
        (1, "short-video", 17, 23),
        (2, "black", 3, 3),
    ]


def test_a_lone_video_is_episode_0_and_may_have_resets_in_it(recorded, tmp_path):
    frames = np.concatenate(recorded["front"])
    assert scan(datasets.write_video(tmp_path / "sound.mp4", frames, "libx264")).ok
    frames[30:48] = recorded["other_textures"][1, 6:]
    (found,) = scan(datasets.write_video(tmp_path / "rollout.mp4", frames, "libx264")).findings
    assert (found.code, found.severity, found.episode, found.first, found.last) == ("wrong-scene", "error", 0, 30, 47)


def test_a_fault_is_found_at_its_frames_far_into_a_long_episode(recorded, tmp_path):
    there_and_back = np.concatenate([np.arange(24), np.arange(22, 0, -1)] * 50)
    frames, states = recorded["front"][0, there_and_back], recorded["states"][0, there_and_back]
    frames[1020:1030], frames[2047:2049] = frames[1019], 0
    np.savez(tmp_path / "long.npz", image=frames, state=states)
    assert [(each.code, each.first, each.last) for each in scan(tmp_path).findings] == [
        ("stale", 1020, 1029),
        ("black", 2047, 2048),
    ]


def test_nan_and_pictures_that_do_not_decode_are_errors(episodes_of, tmp_path):
    frames = episodes_of()[0]["front"] / np.float32(255)
    frames[4] = np.nan
    np.savez(tmp_path / "floats.npz", image=frames)
    (tmp_path / "pictures").mkdir()
    datasets.pictures(tmp_path / "pictures", episodes_of()[:1])
    (tmp_path / "pictures/episode_0/wrist/10.png").write_bytes(b"\x89PNG")
    assert {(each.code, each.first) for each in scan(tmp_path).findings} == {("not-finite", 4), ("undecodable", 10)}


def test_depth_under_a_plain_name_is_not_taken_for_a_flat_picture(recorded, tmp_path):
    front = recorded["front"][0]
    np.savez(tmp_path / "run.npz", image=front, frames=0.99 + front.mean(-1, keepdims=True) / 1e5)
    result = scan(tmp_path)
    assert result.findings == [] and result.datasets[0].cameras == ["image", "frames"]


def test_the_depth_of_rgbd_is_scanned_and_alpha_is_not(recorded, tmp_path):
    colour = recorded["front"][0]
    pictures = {"rgbd": colour[..., :1] // 2 + 9, "rgba": np.full_like(colour[..., :1], 255)}
    np.savez(tmp_path / "run.npz", **{key: np.concatenate([colour, each], -1) for key, each in pictures.items()})
    assert scan(tmp_path / "run.npz").datasets[0].cameras == ["rgbd", "rgbd[depth]", "rgba"]


def test_two_cameras_in_one_array_that_open_black_are_not_taken_for_a_stack(recorded, tmp_path):
    both = np.concatenate([recorded[key][0] for key in CAMERAS], -1)
    both[:6] = both[14:17, ..., :3] = 0
    front = recorded["front"][0]
    stack = np.concatenate([front[[0] * 9 + [*range(15)]], front[[0] * 8 + [*range(16)]]], -1)
    np.savez(tmp_path / "run.npz", pixels=both)
    np.savez(tmp_path / "stack.npz", pixels=stack)
    found = scan(tmp_path / "run.npz").findings
    assert ("pixels[0]", "black", 14, 16) in [(each.key, each.code, each.first, each.last) for each in found]
    assert scan(tmp_path / "stack.npz").findings == []
