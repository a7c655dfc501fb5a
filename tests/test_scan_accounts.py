"""That `--keep` can be trusted: formats are read as their loaders do, the books add up, and real cameras pass."""

import io
import json
import struct
import sys
import types

import datasets
import google_crc32c
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from render_check import scan
from render_check.datasets.finding_datasets import find_datasets
from render_check.datasets.formats import all_formats
from render_check.findings import InputError
from render_check.scanning import run
from render_check.scanning.settings import Settings
from render_check.scanning.store import Store
from render_check.scanning.summary import EpisodeSummary
from render_check.scanning.summing_up import sum_up

FRONT, LISTING = "observation.images.front", "meta/episodes/chunk-000/file-000.parquet"


def judged(*paths):
    """As `scan` does, but in this process, which is many times quicker."""
    found, store = find_datasets(list(paths)), Store(None)
    for task in run.tasks_of(found):
        summary = EpisodeSummary(task.number, task.entry.name)
        try:
            with all_formats()[task.format].open(task.entry) as episode:
                sum_up(episode, summary, lambda: None)
        except Exception as error:
            summary.problems.append((None, str(error)))
        store.add(task.dataset, summary.to_json())
    result = run.result_of(found, store, Settings())
    store.close()
    return result


def told(result):
    return {(each.severity, each.code, each.episode) for each in result.findings}


def hdf5(folder, episodes, names=None, **options):
    with h5py.File(folder / "set.hdf5", "w") as file:
        for number, episode in enumerate(episodes):
            group = file.create_group(f"data/{names[number] if names else f'demo_{number}'}")
            group["actions"] = datasets.actions_of(episode)
            for key, array in episode.items():
                group.create_dataset("obs/" + ("robot0_joint_pos" if key == "states" else key), data=array, **options)
    return folder / "set.hdf5"


def relist(folder, column, change):
    table = pq.read_table(folder / LISTING).to_pydict()
    table[column] = change(table[column])
    pq.write_table(pa.table(table), folder / LISTING)


def test_a_video_is_read_by_its_start_and_each_row_s_time_and_never_by_its_stated_end(tmp_path, episodes_of):
    episodes = episodes_of()
    episodes[1].update({key: np.concatenate([episodes[1][key][[0] * 9], episodes[1][key]]) for key in datasets.CAMERAS})
    datasets.lerobot_v3(tmp_path, episodes, "libx264")
    table = pq.read_table(tmp_path / "data/0.parquet")
    times = np.concatenate([np.arange(24) + 9 * (number == 1) for number in range(6)]) / datasets.FPS
    pq.write_table(table.append_column("timestamp", [times]), tmp_path / "data/0.parquet")
    relist(tmp_path, f"videos/{FRONT}/to_timestamp", lambda ends: [each - 1 / datasets.FPS for each in ends])
    (tmp_path / LISTING).with_name("._file-000.parquet").write_bytes(bytes(99))
    assert told(judged(tmp_path)) == set()


def test_lost_and_surplus_frames_are_told_apart(tmp_path, episodes_of):
    episodes = episodes_of()
    episodes[2]["wrist"] = np.delete(episodes[2]["wrist"], [9, 10, 11], 0)
    episodes[4]["front"] = np.concatenate([episodes[4]["front"], episodes[0]["front"][:7]])
    result = judged(datasets.lerobot_v3(tmp_path, episodes, "libx264")[0])
    assert told(result) == {("error", "short-video", 2), ("warning", "unused-video", 4)}
    assert result.findings[0].first == 9 and result.sound_episodes == [0, 1, 3, 4, 5]


def test_a_merge_that_points_at_another_episode_s_stretch(tmp_path, episodes_of):
    datasets.lerobot_v3(tmp_path, episodes_of(), "libx264")
    for end in ("from", "to"):
        relist(tmp_path, f"videos/{FRONT}/{end}_timestamp", lambda times: [*times[:5], times[0]])
    result = judged(tmp_path)
    assert ("error", "wrong-video", 5) in told(result) and result.sound_episodes == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("factor", [1, 0.01])
def test_stored_statistics_are_held_against_the_frames(tmp_path, episodes_of, factor):
    values = np.concatenate([each["front"] for each in episodes_of()]).reshape(-1, 3) / 255
    datasets.lerobot_v2(tmp_path, episodes_of(), "image")
    stated = {"mean": values.mean(0).tolist(), "std": (values.std(0) * factor).tolist()}
    (tmp_path / "meta/stats.json").write_text(json.dumps({FRONT: stated}))
    result = judged(tmp_path)
    assert result.ok and told(result) == ({("warning", "wrong-statistics", None)} if factor < 1 else set())


def in_episode(key, change):
    return lambda episodes: episodes[2].update({key: change(episodes[2][key])})


def in_every(key, change):
    return lambda episodes: [each.update({key: change(each[key])}) for each in episodes]


def specks(frames):
    random = np.random.default_rng(0)
    return np.uint8((random.random((*frames.shape[:3], 1)) < 0.01) * random.integers(0, 256, frames.shape))


def noisy_corner(frames):
    frames[:, :32, :32] = np.random.default_rng(0).integers(0, 256, frames[:, :32, :32].shape)
    return frames


def covered(frames):
    for at in range(8, 18):
        frames[at, :, : 32 if at in (8, 17) else 64] = np.array([130, 80, 60]) + np.arange(64)[:, None, None] // 2
    return frames


def lamp(frames):
    return np.concatenate([frames[:12], np.uint8(frames[12:] * [0.65, 0.5, 0.3])])


def next_one_s_opening(episodes):
    episodes[4], episodes[5] = episodes[5], {key: each[::-1] for key, each in episodes[4].items()}
    episodes[4]["front"][-3:] = episodes[5]["front"][:3]


def another_s_videos(episodes):
    episodes[1].update({key: episodes[3][key] for key in datasets.CAMERAS})


EVERY = [f"demo_{number}" for number in range(6)]
CHANGES = {
    "short": (in_episode("wrist", lambda frames: frames[:9]), "error", "short-video", ["demo_2"]),
    "empty": (in_episode("wrist", lambda frames: frames[:0]), "error", "missing-camera", ["demo_2"]),
    "specks": (in_every("front", specks), "error", "black", EVERY),
    "always black": (in_every("wrist", np.zeros_like), "error", "black", EVERY),
    "always frozen": (in_every("wrist", lambda frames: frames[[0] * 24]), "error", "stale", EVERY[:5]),
    "always noisy": (in_every("front", noisy_corner), "error", "noise", EVERY),
    "next episode": (next_one_s_opening, "error", "wrong-video", ["demo_4"]),
    "copy": (lambda episodes: episodes[4].update(episodes[1]), "warning", "duplicate-episode", ["demo_4"]),
    "another's videos": (another_s_videos, "error", "wrong-video", ["demo_1", "demo_3"]),
    "slow": (in_episode("wrist", lambda frames: frames[np.arange(24) // 3 * 3]), "warning", "slow-camera", ["demo_2"]),
    "dark": (in_episode("front", lambda frames: frames // 2), "warning", "odd-episode", ["demo_2"]),
    "shifted": (in_episode("front", lambda frames: np.roll(frames, 6, 2)), "warning", "odd-episode", ["demo_2"]),
    "hand": (in_episode("front", covered), "", "", []),
    "lamp": (in_episode("front", lamp), "", "", []),
    "white balance": (in_episode("front", lambda frames: np.uint8(frames * [1, 0.98, 0.94])), "", "", []),
    "alpha": (in_every("front", lambda frames: np.insert(frames, 3, 255, 3).transpose(0, 3, 1, 2)), "", "", []),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_gets_its_verdict_and_only_errors_cost_an_episode(tmp_path, episodes_of, name):
    change, severity, code, names = CHANGES[name]
    change(episodes := episodes_of())
    result = judged(hdf5(tmp_path, episodes))
    assert told(result) == {(severity, code, each) for each in names}
    assert result.sound_episodes == [each for each in EVERY if severity != "error" or each not in names]


def test_the_arm_is_the_state_and_depth_and_oddly_named_episodes_are_scanned(tmp_path, episodes_of):
    episodes = episodes_of()
    for each in episodes:
        each.update(robot0_gripper_qpos=np.zeros((24, 2)), goal_image=each["front"][[0] * 24])
        each["front_depth"] = np.float32(1 + each["front"][..., :1] / 500)
    episodes[2]["wrist"][:], episodes[3]["front_depth"][5:9] = episodes[2]["wrist"][0], 0
    result = judged(hdf5(tmp_path, episodes, [*EVERY[:3], "demo_3_retry", *EVERY[4:]]))
    assert told(result) == {("error", "stale", "demo_2"), ("error", "black", "demo_3_retry")}
    assert any("goal_image" in each for each in result.datasets[0].not_checked)


def test_two_conventions_are_an_error_that_names_both_groups(tmp_path, episodes_of):
    episodes = episodes_of()
    for each in episodes[3:]:
        each["front"] = each["front"][:, ::-1, ::-1]
    result = judged(hdf5(tmp_path, episodes))
    assert result.sound_episodes == EVERY[:3] and result.findings[0].code == "two-conventions"
    assert "demo_3 to demo_5" in result.findings[0].message and "demo_0 to demo_2" in result.findings[0].message
    for name, some in (("a", episodes[:3]), ("b", episodes[3:])):
        (tmp_path / name).mkdir()
        hdf5(tmp_path / name, some)
    assert told(judged(tmp_path / "a", tmp_path / "b")) == {("warning", "two-conventions", None)}


def test_links_and_filters_of_hdf5_are_followed_and_a_camera_can_be_left_out(tmp_path, episodes_of):
    import hdf5plugin

    in_every("wrist", np.zeros_like)(episodes := episodes_of())
    with h5py.File(path := hdf5(tmp_path, episodes, **hdf5plugin.Blosc()), "a") as file:
        file.move("data/demo_1/obs/front", "elsewhere")
        file["data/demo_1/obs/front"], file["data/demo_4/obs/top"] = h5py.SoftLink("/elsewhere"), h5py.SoftLink("/gone")
    result = scan(path, jobs=1, skip_cameras=["wrist"])
    assert (
        told(result) == {("warning", "not-read", "demo_4")} and "wrist, as you asked" in result.datasets[0].not_checked
    )


def test_a_dreamer_chunk_ends_at_its_length_and_may_run_across_resets(tmp_path, episodes_of):
    first, second = (each["front"] for each in episodes_of()[:2])
    frames = np.concatenate([first, 255 - second, np.zeros_like(first)])
    np.savez(tmp_path / "20240101T000000F000000-abc-def-48.npz", image=frames, is_first=np.arange(72) % 24 == 0)
    result = judged(tmp_path)
    assert told(result) == set() and result.datasets[0].frames == [48]


def test_a_record_must_fit_its_checksum(tmp_path, episodes_of):
    file = next(datasets.rlds(tmp_path, episodes_of())[0].glob("*-00000-*"))
    content = bytearray(file.read_bytes())
    end = 12 + struct.unpack("<Q", content[:8])[0]
    crc = google_crc32c.value(bytes(content[12:end]))
    content[end : end + 4] = struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
    file.write_bytes(content)
    assert told(judged(tmp_path)) == set()
    content[end // 2] ^= 1
    file.write_bytes(content)
    assert told(judged(tmp_path)) == {("warning", "not-read", 0)}


def test_a_cut_container_and_unknown_recordings_never_pass(tmp_path, episodes_of):
    datasets.write_video(video := tmp_path / "preview.mkv", episodes_of()[0]["wrist"].repeat(3, 0), "ffv1")
    assert judged(tmp_path).ok
    (tmp_path / "run.mcap").write_bytes(bytes(200_000))
    assert not judged(tmp_path).ok and ".mcap" in judged(tmp_path).findings[-1].message
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert not judged(video).ok


def test_pictures_of_16_bits_are_not_white(tmp_path, episodes_of):
    for number, frame in enumerate(episodes_of()[0]["front"]):
        Image.fromarray(frame[..., 1] * np.uint16(257)).save(content := io.BytesIO(), "PNG")
        (tmp_path / f"{number}.png").write_bytes(content.getvalue())
    assert told(judged(tmp_path)) == set()


def test_saved_results_are_dropped_if_they_or_any_file_of_a_folder_have_changed(tmp_path, episodes_of):
    path, cache = datasets.zarr_buffer(tmp_path, episodes_of())[0], tmp_path / "cache.db"
    tasks = run.tasks_of(find_datasets([path]))

    def left_and_saved():
        store = Store(cache)
        left = store.left_to_do(tasks)
        for task in left:
            store.add(0, EpisodeSummary(task.number, task.entry.name, activity=0.125).to_json())
        store.close()
        return len(left)

    assert [left_and_saved(), left_and_saved()] == [6, 0]
    cache.write_bytes(cache.read_bytes().replace(b"0.125", b"0.925", 1))
    assert left_and_saved() == 1
    cache.write_bytes(cache.read_bytes()[:4096].ljust(cache.stat().st_size, b"\0"))
    assert [left_and_saved(), left_and_saved()] == [6, 0]
    next(path.glob("data/front/0*")).write_bytes(b"other")
    assert left_and_saved() == 6


def test_a_dataset_in_the_hub_s_cache_is_found_by_its_id(tmp_path, episodes_of, monkeypatch):
    (snapshot := tmp_path / "snapshot").mkdir()

    def snapshot_download(name, *, repo_type, revision, local_files_only):
        assert local_files_only and repo_type == "dataset"
        return snapshot if name == "owner/set" else open(tmp_path / "absent")

    hub = types.SimpleNamespace(constants=types.SimpleNamespace(HF_HOME=tmp_path), snapshot_download=snapshot_download)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    hdf5(snapshot, episodes_of())
    assert judged(type(tmp_path)("hf://datasets/owner/set")).sound_episodes == EVERY
    with pytest.raises(InputError, match="not in the local"):
        scan("hf://owner/other")
