"""An idle process in our process group, which tells a signal sent to the group from one sent to us alone.

A watched program already has the first kind, and a second copy could interrupt it while it saves a checkpoint.
Linux signals a group's newest members first, so the detector has such a signal before we do. We ask it, and wait
for its answer however busy the machine is.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import struct

from render_check.isolation.prctl import die_with_parent

# A signal's number, and its sender or else _ANYONE.
_QUESTION = struct.Struct("ii")
_ANYONE = -1
# Only for senders that go through a job's processes one by one, as systemd and Slurm do.
_ONE_BY_ONE_SECONDS = 0.05
_POLL_MILLISECONDS = 100


class GroupSignalDetector:
    """Make it while every signal is blocked, so that they stay pending in it until it is asked."""

    def __init__(self) -> None:
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    die_with_parent(signal.SIGKILL)
                    self._line.close()
                    while question := theirs.recv(_QUESTION.size):
                        theirs.send(bytes([_take(*_QUESTION.unpack(question))]))
                finally:
                    os._exit(0)

    def got(self, number: int, sender: int | None) -> bool:
        """False too if the detector was killed: a signal twice is better than none."""
        poller = select.poll()
        poller.register(self._line, select.POLLIN)
        with contextlib.suppress(OSError):
            self._line.send(_QUESTION.pack(number, _ANYONE if sender is None else sender))
            while not poller.poll(_POLL_MILLISECONDS):
                # The whole group was stopped, and only we were continued.
                if os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WNOHANG):
                    os.kill(self._pid, signal.SIGCONT)
            return self._line.recv(1) == b"\1"
        return False

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._line.close()


def _take(number: int, sender: int) -> bool:
    got = signal.sigtimedwait({number}, _ONE_BY_ONE_SECONDS)
    return got is not None and got.si_signo == number and got.si_pid != os.getppid() and sender in (_ANYONE, got.si_pid)
