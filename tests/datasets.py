"""Writing episodes in each dataset format. An episode is a dict of `front` and `wrist` frames, and `states`."""

import io
import json
import os
import struct

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from PIL import Image

CAMERAS, FPS = ("front", "wrist"), 10


def encoded(frame, form="JPEG"):
    Image.fromarray(np.ascontiguousarray(frame)).save(content := io.BytesIO(), form, quality=70)
    return content.getvalue()


def actions_of(episode):
    return np.gradient(episode["states"], axis=0).round(3) * 5


def write_video(path, frames, codec="libsvtav1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options={"crf": "30", "g": "2" if "av1" in codec else "16"})
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    # For root, the AV1 encoder makes its caller a real-time process, which would starve every other test.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


def robomimic(folder, episodes, model=None, libero=False):
    with h5py.File(folder / "image.hdf5", "w") as file:
        file.create_group("data").attrs.update({"problem_info": "{}"} if libero else {"env_args": "{}"})
        for number, episode in enumerate(episodes):
            group, states = file.create_group(f"data/demo_{number}"), episode["states"]
            group["states"] = np.column_stack([np.arange(len(states)) / FPS, states, 0 * states])
            group["actions"] = actions_of(episode)
            group.attrs.update({"model_file": model} if model else {})
            for camera in CAMERAS:
                frames = episode[camera][np.r_[1 : len(states), -1], ::-1] if libero else episode[camera]
                group.create_dataset(f"obs/{camera}_image", data=frames, compression="gzip")
    return folder / "image.hdf5", "demo_{}", "{}_image"


def aloha(folder, episodes):
    for number, episode in enumerate(episodes):
        with h5py.File(folder / f"episode_{number}.hdf5", "w") as file:
            file.attrs["compress"], file["observations/qpos"] = True, episode["states"]
            for camera in CAMERAS:
                rows = [encoded(frame[..., ::-1]).ljust(6000, b"\0") for frame in episode[camera]]
                file[f"observations/images/{camera}"] = np.array([np.frombuffer(row, np.uint8) for row in rows])
    return folder, "episode_{}", "{}"


def _table(number, episode, **more):
    columns = {"observation.state": episode["states"].tolist(), "action": actions_of(episode).tolist()}
    return pa.table({**columns, "episode_index": [number] * len(episode["states"]), **more})


def _write_info(folder, version, kind, count, **paths):
    features = {f"observation.images.{camera}": {"dtype": kind} for camera in CAMERAS}
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 1000, "total_episodes": count, "features": features}
    (folder / "meta/episodes/chunk-000").mkdir(parents=True)
    (folder / "data").mkdir()
    (folder / "meta/info.json").write_text(json.dumps({**info, **paths}))


def lerobot_v2(folder, episodes, kind="video"):
    paths = {"data_path": "data/{episode_index:06d}.parquet", "video_path": "{video_key}/{episode_index:06d}.mp4"}
    _write_info(folder, "v2.1", kind, len(episodes), **paths)
    (folder / "meta/episodes.jsonl").write_text("".join(f'{{"episode_index": {n}}}\n' for n in range(len(episodes))))
    for number, episode in enumerate(episodes):
        pictures = {}
        for camera in CAMERAS:
            if kind == "video":
                write_video(folder / f"observation.images.{camera}/{number:06d}.mp4", episode[camera], "libx264")
            else:
                rows = [{"bytes": encoded(frame, "PNG"), "path": ""} for frame in episode[camera]]
                pictures[f"observation.images.{camera}"] = rows
        pq.write_table(_table(number, episode, **pictures), folder / f"data/{number:06d}.parquet")
    return folder, "{}", "observation.images.{}"


def lerobot_v3(folder, episodes, codec="libsvtav1"):
    paths = {"data_path": "data/{file_index}.parquet", "video_path": "{video_key}/{chunk_index}-{file_index}.mp4"}
    _write_info(folder, "v3.0", "video", len(episodes), **paths)
    pq.write_table(pa.concat_tables(map(_table, range(len(episodes)), episodes)), folder / "data/0.parquet")
    zeros = [0] * len(episodes)
    listing = {"episode_index": range(len(episodes)), "data/chunk_index": zeros, "data/file_index": zeros}
    for camera in CAMERAS:
        key, ends = f"observation.images.{camera}", np.cumsum([len(each[camera]) for each in episodes])
        write_video(folder / key / "0-0.mp4", np.concatenate([each[camera] for each in episodes]), codec)
        times = (np.array([0, *ends]) / FPS).astype(np.float32)
        columns = {"chunk_index": zeros, "file_index": zeros, "from_timestamp": times[:-1], "to_timestamp": times[1:]}
        listing.update({f"videos/{key}/{name}": values for name, values in columns.items()})
    pq.write_table(pa.table(listing), folder / "meta/episodes/chunk-000/file-000.parquet")
    return folder, "{}", "observation.images.{}"


def zarr_buffer(folder, episodes):
    root = zarr.open_group(folder / "replay.zarr", mode="w", zarr_format=2)
    arrays = {f"data/{key}": np.concatenate([each[key] for each in episodes]) for key in CAMERAS}
    arrays["data/front"] = arrays["data/front"].astype(np.float32)
    arrays["data/state"] = np.concatenate([each["states"] for each in episodes])
    arrays["meta/episode_ends"] = np.cumsum([len(each["states"]) for each in episodes])
    for name, array in arrays.items():
        root.create_array(name, data=array, chunks=(10, *array.shape[1:]))
    return folder / "replay.zarr", "{}", "{}"


def _field(number, content):
    length, head = len(content), bytes([number << 3 | 2])
    while length > 127:
        head, length = head + bytes([length & 127 | 128]), length >> 7
    return head + bytes([length]) + content


def rlds(folder, episodes):
    for shard, some in enumerate((episodes[:2], episodes[2:])):
        with (folder / f"arm-train.tfrecord-0000{shard}-of-00002").open("wb") as file:
            for episode in some:
                features = {"state": _field(2, _field(1, episode["states"].astype("<f4").tobytes()))}
                for camera in CAMERAS:
                    features[camera] = _field(1, b"".join(_field(1, encoded(frame)) for frame in episode[camera]))
                named = (
                    _field(1, f"steps/observation/{key}".encode()) + _field(2, each) for key, each in features.items()
                )
                record = _field(1, b"".join(_field(1, each) for each in named))
                file.write(struct.pack("<QI", len(record), 0) + record + bytes(4))
    return folder, "{}", "{}"


def minari(folder, episodes):
    (folder / "data").mkdir()
    with h5py.File(folder / "data/main_data.hdf5", "w") as file:
        for number, episode in enumerate(episodes):
            file[f"episode_{number}/actions"] = actions_of(episode)[1:]
            file[f"episode_{number}/observations/state"] = episode["states"]
            for camera in CAMERAS:
                name, rows = f"episode_{number}/observations/{camera}", list(map(encoded, episode[camera]))
                stored = file.create_dataset(name, (len(rows),), h5py.vlen_dtype(np.uint8))
                for step, row in enumerate(rows):
                    stored[step] = np.frombuffer(row, np.uint8)
    return folder, "episode_{}", "{}"


def minari_arrow(folder, episodes):
    spaces = {"subspaces": {camera: {"shape": episodes[0][camera].shape[1:]} for camera in CAMERAS}}
    for number, episode in enumerate(episodes):
        (folder / f"data/{number}").mkdir(parents=True)
        front = pa.FixedSizeListArray.from_arrays(episode["front"].ravel(), episode["front"][0].size)
        wrist = pa.array(map(encoded, episode["wrist"]))
        state, actions = (
            pa.FixedSizeListArray.from_arrays(each.ravel(), 2) for each in (episode["states"], actions_of(episode))
        )
        observations = pa.StructArray.from_arrays([front, wrist, state], [*CAMERAS, "state"])
        table = pa.table({"observations": observations, "actions": actions})
        with pa.ipc.new_file(folder / f"data/{number}/part-0.arrow", table.schema) as file:
            file.write_table(table)
    (folder / "data/metadata.json").write_text(json.dumps({"observation_space": json.dumps(spaces)}))
    return folder, "{}", "{}"


def npz(folder, episodes):
    """One camera is a stack of three with its channels first, and there is no state."""
    for number, episode in enumerate(episodes):
        steps = np.arange(len(episode["front"]))
        stack = np.concatenate([episode["front"][(steps - age).clip(0)] for age in (2, 1, 0)], 3).transpose(0, 3, 1, 2)
        np.savez_compressed(
            folder / f"run_{number}.npz", front=stack, wrist=episode["wrist"], action=actions_of(episode)
        )
    return folder, "run_{}", "{}"


def pictures(folder, episodes):
    for number, episode in enumerate(episodes):
        for camera in CAMERAS:
            (place := folder / f"episode_{number}/{camera}").mkdir(parents=True)
            for step, frame in enumerate(episode[camera]):
                (place / f"{step}.png").write_bytes(encoded(frame, "PNG"))
    return folder, "episode_{}", "{}"


# Each writes into a folder, and returns the dataset's path and the patterns of its episodes' names and its keys.
WRITERS = {
    "robomimic": robomimic,
    "aloha": aloha,
    "lerobot v2": lerobot_v2,
    "lerobot v2 images": lambda folder, episodes: lerobot_v2(folder, episodes, "image"),
    "lerobot v3": lerobot_v3,
    "zarr": zarr_buffer,
    "rlds": rlds,
    "minari": minari,
    "minari arrow": minari_arrow,
    "npz": npz,
    "pictures": pictures,
}
