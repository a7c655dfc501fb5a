"""How a process ended, in words and as an exit code."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator

from render_check.findings import RenderFault


class FailedAfterProgram(Exception):
    """Our own work failed, as `__cause__` says, and the program's return code must outlive that."""

    def __init__(self, returncode: int) -> None:
        super().__init__(returncode)
        self.returncode = returncode


@contextlib.contextmanager
def keeping_returncode(returncode: int) -> Iterator[None]:
    """Around all that is done once the program has ended."""
    try:
        yield
    except Exception as error:
        raise FailedAfterProgram(returncode) from error


def shell_code(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


def describe_exit(returncode: int) -> str:
    if returncode >= 0:
        return f"exited with code {returncode}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-returncode).name}"
    return f"was killed by signal {-returncode}"


def summarise(error: BaseException) -> str:
    """An exception in one line. PyOpenGL's run to ten, of which only the error and the call matter."""
    if isinstance(error, RenderFault) and error.findings:
        return f"RenderFault: {error.findings[0].message}"
    operation = getattr(getattr(error, "baseOperation", None), "__name__", None)
    text = f"{getattr(error, 'err', '')} from {operation}" if operation else " ".join(str(error).split())
    return f"{type(error).__name__}: {text}"[:300]
