"""robosuite."""

from typing import Any

from render_check.hook.adapters.common import Forwarding
from render_check.hook.adapters.plain import GuardedCalls

try:
    from robosuite.wrappers import Wrapper
except ImportError:  # that package needs h5py, which robosuite does not install
    Wrapper = Forwarding


class GuardedRobosuite(GuardedCalls, Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        Wrapper.__init__(self, env)
        self._start_guard(options)
