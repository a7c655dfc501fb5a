"""robosuite."""

from typing import Any

from render_check.hook.adapters.plain import GuardedCalls, start_guard

try:
    from robosuite.wrappers import Wrapper
except ImportError:  # that package needs h5py, which robosuite does not install
    Wrapper = object


class GuardedRobosuite(GuardedCalls, Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        self.env = env
        start_guard(self, options)
