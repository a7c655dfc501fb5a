"""Running a user's program in the foreground, with the terminal, input and signals that it would have had.

Every signal that can be caught is held back from this process, and reaches the program once.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from render_check.isolation.exits import FailedAfterProgram
from render_check.isolation.group_signals import GroupSignalDetector
from render_check.isolation.prctl import die_with_parent

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# A handler for these would return to the instruction that failed, for ever, if the fault were our own.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
_TICK_SECONDS = 0.5


def run_in_foreground(
    command: Sequence[str], environment: Mapping[str, str], tick: Callable[[int], None], seconds: float = _TICK_SECONDS
) -> int:
    """Returns the program's return code, negative for a signal. While it runs, `tick` gets its pid every `seconds`.

    If `tick` fails, the program runs on to its end, and then FailedAfterProgram is raised.
    Signals stay blocked afterwards, so that an impatient second Ctrl-C cannot cost the report.
    """
    ignored = {number for number in _CATCHABLE if signal.getsignal(number) is signal.SIG_IGN}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _CATCHABLE)
    # While it is ignored, the kernel throws the program's return code away.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def prepare_child() -> None:
        die_with_parent(signal.SIGKILL)
        if signal.SIGCHLD in ignored:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    program = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare_child)
    failure: Exception | None = None
    with contextlib.closing(GroupSignalDetector()) as detector:
        relay, due = _Relay(program, detector), time.monotonic() + seconds
        while program.poll() is None:
            relay.pass_on(min(_TICK_SECONDS, max(0, due - time.monotonic())))
            if time.monotonic() >= due and program.poll() is None:
                due = time.monotonic() + seconds
                try:
                    if failure is None:
                        tick(program.pid)
                except Exception as error:
                    failure = error
    for number in (ignored | _STOPS) - {signal.SIGCHLD}:
        signal.signal(number, signal.SIG_IGN)  # which also drops one that is pending
        if number not in ignored:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTSTP})
    if failure:
        raise FailedAfterProgram(program.returncode) from failure
    return program.returncode


def _is_for_program(got: signal.struct_siginfo) -> bool:
    """Ours are a child's change of state, and the SIGPIPE of our own write to a closed pipe."""
    ours = got.si_pid == os.getpid() or (got.si_signo == signal.SIGCHLD and got.si_code > 0)
    return got.si_signo in _CATCHABLE and not ours


class _Relay:
    def __init__(self, program: subprocess.Popen[bytes], detector: GroupSignalDetector) -> None:
        self._program, self._detector = program, detector
        self._stop: int | None = None
        # A thread that a library started earlier has blocked nothing, and may get a signal in our place.
        self._caught: list[int] = []
        for number in _CATCHABLE - _FAULTS - {signal.SIGCHLD}:
            signal.signal(number, lambda number, _: self._caught.append(number))

    def pass_on(self, seconds: float) -> None:
        """Wait for one signal, and see that the program gets it."""
        if self._caught:
            self._deliver(self._caught.pop(0), None)
        elif (got := signal.sigtimedwait(_CATCHABLE, seconds)) and _is_for_program(got):
            self._deliver(got.si_signo, got.si_pid)
        if self._stop and self._program_is_stopped():
            self._stop_too(self._stop)

    def _deliver(self, number: int, sender: int | None) -> None:
        if number in _STOPS or number == signal.SIGCONT:
            self._stop = number if number in _STOPS else None
        if self._detector.got(number, sender) and os.getpgid(self._program.pid) == os.getpgrp():
            # Two in quick succession are one to the detector, and the second must not seem to be for us alone.
            if number < signal.SIGRTMIN and signal.sigtimedwait({number}, 0):
                self._detector.got(number, None)
        else:
            with contextlib.suppress(PermissionError):  # as for a program under sudo
                os.kill(self._program.pid, number)

    def _program_is_stopped(self) -> bool:
        with contextlib.suppress(ChildProcessError):
            return bool(os.waitid(os.P_PID, self._program.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))
        return False

    def _stop_too(self, number: int) -> None:
        """The shell waits for us, and takes the terminal back only once we have stopped."""
        self._stop = None
        if signal.SIGCONT not in signal.sigpending():
            handler = signal.signal(number, signal.SIG_DFL)
            signal.pthread_kill(threading.get_ident(), number)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
            signal.pthread_sigmask(signal.SIG_BLOCK, {number})
            signal.signal(number, handler)
