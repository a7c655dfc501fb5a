"""When `memory` and `soak` stop a loop, so that its leak cannot fill the machine."""

import pytest

from render_check.memory.worker.room import half_gone, is_short_of_descriptors


def reading(ram=1, free_ram=64, own=1, free=80, others_free=80):
    devices = [{"index": 0, "own": own, "free": free}, {"index": 1, "own": None, "free": others_free}]
    return {"ram": ram, "free_ram": free_ram, "gpu": own, "devices": devices}


@pytest.mark.parametrize(
    ("now", "workers", "on_gpus", "gone"),
    [
        (reading(ram=20, free_ram=45, own=30, free=51), 1, None, ""),
        (reading(ram=34, free_ram=31), 1, None, "RAM"),
        (reading(own=42, free=39), 1, None, "GPU memory"),
        (reading(own=6.2, free=39), 8, [0], "GPU memory"),
        # Training beside it has taken the room.
        (reading(ram=1.2, free_ram=3, own=1.1, free=2), 1, None, ""),
        (reading(others_free=2), 1, None, ""),
        # The driver does not say whose it is.
        (reading(own=None, free=39), 1, [0], "GPU memory"),
        (reading(own=None, others_free=39), 1, [0], ""),
        (reading(own=None, others_free=39), 1, None, "GPU memory"),
        (reading(free=None), 1, None, ""),
    ],
)
def test_it_stops_only_for_room_that_it_may_have_taken(now, workers, on_gpus, gone):
    assert half_gone(reading(), now, workers, on_gpus) == gone


@pytest.mark.parametrize(
    ("first", "now", "limit", "short"),
    [
        (24, 520, 1024, False),
        (24, 530, 1024, True),
        (1500, 1503, 1024, False),
        (1500, 2100, 1024, True),
        (24, 9999, None, False),
    ],
)
def test_many_workers_with_many_files_are_not_short_of_descriptors(first, now, limit, short):
    assert is_short_of_descriptors({"descriptors": first}, {"descriptors": now, "descriptor_limit": limit}) == short
