"""The fork server: it imports what jobs share, once, and never loads GL. Each job is a fresh fork of it.

    parent ── server ── supervisor ── job (leader of a new session and process group) ── the job's own children

The supervisor outlives the job and ends all that it left. It does so too when the parent vanishes, even by SIGKILL.
multiprocessing's own fork server will not do: jobs would inherit it, and one pattern tests exactly that.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import pickle
import re
import resource
import select
import shutil
import signal
import socket
import struct
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import psutil

from render_check.isolation import channel
from render_check.isolation.prctl import adopt_orphans
from render_check.isolation.signals import reset_signals

REQUEST = "request"
BOOT = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv[1]); "
    # The name keeps this line from being reported as the user's code.
    "__name__ = 'render_check.boot'; from render_check.isolation.server import serve; serve(*arguments)"
)
_DESCRIPTOR = struct.Struct("i")
_GL_LIBRARY = re.compile(r"/lib(EGL|OSMesa|OpenGL|GL|GLX|GLdispatch)[._][^/\n]*$", re.MULTILINE)


def gl_is_loaded() -> bool:
    return bool(_GL_LIBRARY.search(Path("/proc/self/maps").read_text(errors="replace")))


def serve(descriptor: int, scratch: str, preload: list[str]) -> None:
    reset_signals()
    control = socket.socket(fileno=descriptor)
    preloaded_by_user = gl_is_loaded()
    for name in preload:
        # A job that needs a broken module meets the error itself, and reports it.
        with contextlib.suppress(Exception):
            module, _, function = name.partition(":")
            getattr(importlib.import_module(module), function, lambda: None)()
        if gl_is_loaded() and not preloaded_by_user:
            # Jobs must start with GL untouched, so start afresh without this module.
            arguments = json.dumps([sys.path, descriptor, scratch, [other for other in preload if other != name]])
            os.execv(sys.executable, [sys.executable, "-c", BOOT, arguments])
    # Keeps a job's collections from walking, and so copying, all that it inherits.
    gc.freeze()
    with contextlib.suppress(ConnectionError):
        while (received := control.recvmsg(4096, socket.CMSG_LEN(_DESCRIPTOR.size)))[0]:
            path = Path(os.fsdecode(received[0]))
            if received[1]:
                _start_supervisor(control, path, *_DESCRIPTOR.unpack(received[1][0][2]))
            else:
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(path))
    _reap(block=True)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _start_supervisor(control: socket.socket, folder: Path, line_descriptor: int) -> None:
    with socket.socket(fileno=line_descriptor) as line:
        if os.fork() == 0:
            control.close()
            _exit_after(lambda: _supervise(folder, line))
    _reap(block=False)


def _reap(*, block: bool) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, 0 if block else os.WNOHANG)[0]:
            pass


def _exit_after(work: Callable[[], None]) -> NoReturn:
    """Run a forked child to its end, without returning into its parent's code or running its exit handlers."""
    code = 1
    try:
        work()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


def _supervise(folder: Path, line: socket.socket) -> None:
    # Orphans then come to the supervisor, which can find them even if they left the job's group.
    adopt_orphans()
    pid = os.fork()
    if pid == 0:
        line.close()
        _exit_after(lambda: _run_job(folder))
    ending: dict[str, Any] = {}
    try:
        line.send(json.dumps({"pid": pid}).encode())
        ending = _wait(pid, line)
    except ConnectionError:
        pass
    finally:
        _end_descendants(pid)
    # ru_maxrss is in KiB, and is the largest of any one process.
    ending["peak_rss"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    with contextlib.suppress(OSError):
        line.send(json.dumps(ending).encode())


def _wait(pid: int, line: socket.socket) -> dict[str, Any]:
    """Wait for the job to end, or for the parent to speak or vanish, which both mean: end it."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        while not (waited := os.waitpid(pid, os.WNOHANG))[0]:
            if line in select.select([line, woken], [], [])[0]:
                line.recv(16)
                return {}
            woken.recv(4096)
        status = waited[1]
        return {"returncode": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)}
    finally:
        signal.set_wakeup_fd(-1)


def _end_descendants(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for process in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
                os.waitpid(-1, 0)


def _run_job(folder: Path) -> None:
    os.setsid()
    try:
        output = os.open(folder / channel.OUTPUT, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        channel.enable_stack_dumps(folder)
    except OSError:
        os._exit(channel.EXIT_NO_CHANNEL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    # Some jobs are expected to crash, and a core file is hundreds of megabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # So that what a killed job leaves, such as multiprocessing's sockets, goes with its folder.
    tempfile.tempdir = str(folder)
    entry, environment, arguments = pickle.loads((folder / REQUEST).read_bytes())
    os.environ.update(environment)
    module, function = entry.split(":")
    getattr(importlib.import_module(module), function)(folder, pickle.loads(arguments))
