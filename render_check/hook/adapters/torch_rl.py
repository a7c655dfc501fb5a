"""TorchRL, where the proper wrapper is a transform: it survives being wrapped in further TransformedEnvs."""

from __future__ import annotations

import inspect
from typing import Any

import torch
from torchrl import data
from torchrl.envs import Transform, TransformedEnv

from render_check.contexts.references import entry_point
from render_check.hook.adapters.common import FLAG, is_bad
from render_check.hook.core import Guard
from render_check.hook.pickling import where_installed
from render_check.observations.options import GuardOptions


class GuardTransform(Transform):  # type: ignore[misc]
    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.render_guard = guard

    def __reduce_ex__(self, _protocol: Any) -> tuple[Any, ...]:
        state = self.__getstate__() if hasattr(self, "__getstate__") else vars(self)
        return (*where_installed(_blank_transform, otherwise=Transform()), state)

    # These two run just before the env does, and the next two just after. TorchRL 0.7 and earlier lack the second.
    def _inv_call(self, tensordict: Any) -> Any:
        self.render_guard.begin()
        return tensordict

    def _reset_env_preprocess(self, tensordict: Any) -> Any:
        self.render_guard.begin()
        return tensordict

    @entry_point
    def _step(self, tensordict: Any, next_tensordict: Any) -> Any:
        self.render_guard.count_step()
        return self._inspect(next_tensordict)

    @entry_point
    def _reset(self, tensordict: Any, tensordict_reset: Any) -> Any:
        # In a partial reset the other envs' observations are zeros, which the caller fills in afterwards.
        mask = None if tensordict is None else tensordict.get("_reset", None)
        self.render_guard.begin_episode(True if mask is None else mask)
        if mask is None or bool(mask.all()):
            return self._inspect(tensordict_reset)
        return self._inspect(tensordict_reset, mask.reshape(*tensordict.batch_size, -1).any(-1))

    def _inspect(self, tensordict: Any, only: Any = None) -> Any:
        self.render_guard.inspect(tensordict, only=only)
        return self._flagged(tensordict)

    def _flagged(self, tensordict: Any) -> Any:
        if self.render_guard.sets_flag:
            batch, errors = tuple(tensordict.batch_size), self.render_guard.flagged
            bad = torch.tensor([is_bad(errors, index) for index in range(batch[0])] if batch else [bool(errors)])
            tensordict.set(FLAG, bad.reshape(-1, *[1] * len(batch)).expand(*batch, 1).clone())
        return tensordict

    def transform_observation_spec(self, spec: Any) -> Any:
        if self.render_guard.sets_flag:
            categorical = getattr(data, "Categorical", None) or data.DiscreteTensorSpec
            spec[FLAG] = categorical(2, shape=(*spec.shape, 1), dtype=torch.bool, device=spec.device)
        return spec


def _blank_transform() -> Any:
    return GuardTransform.__new__(GuardTransform)


def guarded_env(env: Any, **options: Any) -> Any:
    guard = Guard(GuardOptions(**options), env, batch_axes=len(env.batch_size))
    has_choice = "auto_unwrap" in inspect.signature(TransformedEnv.__init__).parameters
    wrapped = TransformedEnv(env, GuardTransform(guard), **({"auto_unwrap": False} if has_choice else {}))
    vars(wrapped)["render_guard"] = guard
    return wrapped
