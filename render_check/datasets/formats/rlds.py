"""RLDS: TFRecord files, in which each record is one episode."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from render_check.datasets.arrays import encoded_camera, find_state, is_slot
from render_check.datasets.decoding import is_encoded, is_jpeg
from render_check.datasets.format import Entry, Episode, Format, Unreadable, check_file

_NAME = re.compile(r"(?:.*-)?(\w+)\.tfrecord-(\d+)-of-(\d+)")
# A record is its length, a checksum, its content and another checksum.
_LENGTH, _CHECKSUM, _MASK = 8, 4, 0xA282EAD8
_MOST_RECORD_BYTES = 2_000_000_000


def _list(path: Path, files: list[Path]) -> Iterator[Entry]:
    counts: dict[str, int] = {}
    shards: dict[tuple[str, int], int] = {}
    for file in files:
        split, _, total = _NAME.fullmatch(file.name).groups()  # type: ignore[union-attr]
        shards[split, int(total)] = shards.get((split, int(total)), 0) + 1
        for where in _records(file):
            counts[split] = counts.get(split, 0) + 1
            yield Entry(counts[split] - 1, (str(file),), where, split=split)
    for (split, expected), found in shards.items():
        if found < expected and path.is_dir():
            raise Unreadable(f"{expected - found} of the {expected} files of the split {split} are missing")


def _records(path: Path) -> Iterator[dict[str, Any]]:
    """A damaged part counts as one more episode, so that the later files are still read."""
    try:
        check_file(path)
    except Unreadable as error:
        yield {"problem": str(error)}
        return
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size:
            length = int.from_bytes(file.read(_LENGTH), "little")
            start = file.tell() + _CHECKSUM
            if file.seek(min(start + length + _CHECKSUM, size + 1)) > size:
                yield {"problem": f"{path} is cut short or damaged"}
            elif length > _MOST_RECORD_BYTES:
                yield {"problem": f"its record is past the limit of {_MOST_RECORD_BYTES:,} bytes"}
            else:
                yield {"start": start, "length": length}


@functools.lru_cache(maxsize=None)
def _example_class() -> Any:
    """TensorFlow's message Example, described to protobuf so that TensorFlow is not needed."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    messages: dict[str, dict[str, Any]] = {
        "Bytes": {"value": [field.TYPE_BYTES]},
        "Floats": {"value": [field.TYPE_FLOAT]},
        "Feature": {"bytes": "Bytes", "floats": "Floats"},
        "Named": {"key": field.TYPE_STRING, "feature": "Feature"},
        "Features": {"named": ["Named"]},
        "Example": {"features": "Features"},
    }
    file = descriptor_pb2.FileDescriptorProto(name="example", syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field_name, kind) in enumerate(fields.items(), 1):
            label, kind = (field.LABEL_REPEATED, kind[0]) if isinstance(kind, list) else (field.LABEL_OPTIONAL, kind)
            of_type = {"type": field.TYPE_MESSAGE, "type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=field_name, number=number, label=label, **of_type)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    make = getattr(message_factory, "GetMessageClass", None) or message_factory.MessageFactory(pool).GetPrototype
    return make(pool.FindMessageTypeByName("Example"))


@contextlib.contextmanager
def _open(entry: Entry) -> Iterator[Episode]:
    if "problem" in entry.where:
        raise Unreadable(entry.where["problem"])
    example = _example_class().FromString(_record(entry.files[0], **entry.where))
    named = sorted(example.features.named, key=lambda each: each.key)
    steps = {re.sub("^steps/(observation/)?", "", each.key): each.feature for each in named if each.key[:6] == "steps/"}
    pictures = {key: each.bytes.value for key, each in steps.items() if any(map(is_encoded, each.bytes.value))}
    rows = max(map(len, pictures.values()), default=1)
    floats = {key: np.array(each.floats.value) for key, each in steps.items()}
    tables = {key: each.reshape(rows, -1) for key, each in floats.items() if each.size and each.size % rows == 0}
    episode = Episode({}, *find_state(tables, rows))
    for key, contents in pictures.items():
        if camera := encoded_camera(key, functools.partial(iter, contents), lossy=is_jpeg(contents[0])):
            episode.cameras[key] = replace(camera, rows=rows, is_slot=is_slot(key))
        else:
            episode.not_scanned.append(key)
    yield episode


def _record(path: str, start: int, length: int) -> bytes:
    import google_crc32c

    with open(path, "rb") as file:
        file.seek(start - _CHECKSUM)
        of_length, content, of_content = file.read(_CHECKSUM), file.read(length), file.read(_CHECKSUM)
    crc = google_crc32c.value(content)
    masked = ((crc >> 15 | crc << 17) + _MASK) % 2**32
    # Writers without TensorFlow often leave both checksums at zero.
    if any(of_length + of_content) and masked != int.from_bytes(of_content, "little"):
        raise Unreadable(f"its record in {path} does not fit its checksum")
    return content


ROWS = (
    Format(
        "RLDS",
        ("google.protobuf", "google_crc32c"),
        lambda path: bool(_NAME.fullmatch(path.name)),
        _list,
        _open,
        "folder",
    ),
)
