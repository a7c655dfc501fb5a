"""Jobs for the launcher's tests."""

import ctypes
import os
import subprocess
import threading
import time

from render_check.isolation import channel
from render_check.isolation.server import gl_is_loaded


def introduce(folder, arguments):
    channel.emit(folder, "facts", leader=os.getpgrp() == os.getpid(), gl=gl_is_loaded(), value=os.environ.get("VALUE"))
    print("said", arguments)


def segfault(folder, arguments):
    channel.emit(folder, "before")
    ctypes.string_at(0)


def deadlock(folder, arguments):
    channel.emit(folder, "phase", may_wait=arguments)
    threading.Event().wait()


def spin(folder, seconds):
    channel.emit(folder, "phase")
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def leave_a_daemon(folder, arguments):
    channel.emit(folder, "daemon", pid=subprocess.Popen(["sleep", "300"], start_new_session=True).pid)


def lose_the_channel(folder, arguments):
    (folder / "full").mkdir()
    (folder / "full" / channel.EVENTS).symlink_to("/dev/full")
    channel.emit(folder / "full", "lost")
