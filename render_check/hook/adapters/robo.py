"""robosuite."""

from typing import Any

from render_check.hook.adapters.common import Forwarding, Restorable, flagged
from render_check.hook.core import Guard
from render_check.hook.options import GuardOptions

try:
    from robosuite.wrappers import Wrapper
except ImportError:  # that package needs h5py, which robosuite does not install
    Wrapper = Forwarding


class GuardedRobosuite(Restorable, Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, **options: Any) -> None:
        Wrapper.__init__(self, env)
        self.render_guard = Guard(GuardOptions(**options), env)

    def reset(self) -> Any:
        observation = self.render_guard.watch(self.env.reset)
        self.render_guard.begin_episode()
        self.render_guard.inspect(observation)
        return observation

    def step(self, action: Any) -> Any:
        guard = self.render_guard
        guard.steps += 1
        observation, reward, done, info = guard.watch(self.env.step, action)
        guard.inspect(observation)
        return observation, reward, done, flagged(guard, info)

    def close(self) -> Any:
        return self.render_guard.closing(self.env.close)
