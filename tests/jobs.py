"""Jobs for the launcher's tests."""

import ctypes
import os
import subprocess
import threading
import time
from dataclasses import dataclass

from render_check.isolation import channel
from render_check.isolation.events import Event, Phase
from render_check.isolation.server import gl_is_loaded


@dataclass(frozen=True)
class Facts(Event):
    leader: bool = False
    gl: bool = False
    value: object = None


def wait_for_an_answer(folder, answer):
    channel.emit(folder, Phase("asking"))
    while not answer.exists():
        time.sleep(0.01)
    channel.emit(folder, Facts(value=answer.read_text()))


def introduce(folder, arguments):
    channel.emit(folder, Facts(os.getpgrp() == os.getpid(), gl_is_loaded(), os.environ.get("VALUE")))
    print("said", arguments)


def segfault(folder, arguments):
    channel.emit(folder, Phase("before"))
    ctypes.string_at(0)


def deadlock(folder, arguments):
    channel.emit(folder, Phase("waiting", arguments))
    threading.Event().wait()


def spin(folder, seconds):
    channel.emit(folder, Phase("spinning"))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def leave_a_daemon(folder, arguments):
    channel.emit(folder, Facts(value=subprocess.Popen(["sleep", "300"], start_new_session=True).pid))


def lose_the_channel(folder, arguments):
    (folder / "full").mkdir()
    (folder / "full" / channel.EVENTS).symlink_to("/dev/full")
    channel.emit(folder / "full", Phase("lost"))


def import_slowly(folder, seconds):
    channel.emit(folder, Phase("importing", may_wait=True))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
