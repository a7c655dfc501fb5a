"""Naming the wrapper that has spoiled a frame, from what each of an env's layers returned in the same call."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Hashable, NamedTuple

import numpy as np

from render_check.contexts import sites
from render_check.contexts.references import weakly
from render_check.envs import inside
from render_check.findings import Site
from render_check.frames.arrays import as_array, is_numpy, on_host
from render_check.frames.finder import BARE, leaves, looks_like_image
from render_check.observations.candidates import Candidates
from render_check.observations.matching import match_of
from render_check.observations.trace import Trace
from render_check.streams.spec import Given, describe

_METHODS = ("step", "reset", "step_wait")
# The libraries' own wrappers that never touch an observation.
_PASS_ON = {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Monitor", "VecMonitor", "RecordEpisodeStatistics"}
# A layer that has returned no image in this many calls is no longer listened to.
_FIRST_CALLS = 4


class Output(NamedTuple):
    name: str
    site: Site | None
    images: dict[str, Any]
    is_batch: bool


class _Layer:
    def __init__(self, layer: Any, env: int | None, *, is_batch: bool) -> None:
        self.reference, self.env, self.is_batch = weakly(layer), env, is_batch
        self.names = [name for name in _METHODS if inspect.isfunction(getattr(type(layer), name, None))]
        self.result: Any = None
        self.has_images = False

    def output(self) -> Output:
        result, kind = self.result, type(self.reference())
        is_pair = isinstance(result, tuple) and not hasattr(result, "observation") and result
        observation = result[0] if is_pair else getattr(result, "observation", result)
        images = {key: each for key, each in leaves(observation) if looks_like_image(key, each, int(self.is_batch))}
        methods = (vars(each).get(name) for each in kind.__mro__ for name in ("observation", "observations", *_METHODS))
        code = next((each.__code__ for each in methods if inspect.isfunction(each)), None)
        place = code and (code.co_filename, code.co_firstlineno, f"{kind.__name__}.{code.co_name}")
        return Output(kind.__name__, sites.site_at("spoiled here", place) if place else None, images, self.is_batch)


class Layers:
    """For the length of one call, each layer's methods are put behind one that notes what they return."""

    def __init__(self, env: Any) -> None:
        members, is_batch = inside.members(env), bool(inside.batch_size(env))
        layers = [_Layer(each, None, is_batch=is_batch) for each in inside.layers(env)]
        layers += [
            _Layer(each, at, is_batch=False) for at, member in enumerate(members) for each in inside.layers(member)
        ]
        # The outermost one's result is the call's own.
        self._outermost, self._calls = layers[0], 0
        self._layers = [each for each in layers[1:] if each.names and type(each.reference()).__name__ not in _PASS_ON]

    def call(self, call: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        changed = []
        try:
            for layer in self._layers:
                own = getattr(target := layer.reference(), "__dict__", {})
                for name in () if "render_guard" in own else layer.names:
                    if name not in own and target is not None:
                        own[name] = _noting(layer, getattr(target, name))
                        changed.append((own, name, own[name]))
            result = self._outermost.result = call(*args, **kwargs)
        finally:
            for own, name, ours in changed:
                if own.get(name) is ours:
                    del own[name]
        return result

    def end_call(self) -> None:
        if self._calls < _FIRST_CALLS and any(each.result is not None for each in self._layers):
            self._calls += 1
            for layer in self._layers:
                layer.has_images |= bool(layer.output().images)
            self._layers = [each for each in self._layers if each.has_images or self._calls < _FIRST_CALLS]
        self.forget()

    def forget(self) -> None:
        self._outermost.result = None
        for layer in self._layers:
            layer.result = None

    def outputs(self, env: int) -> list[Output]:
        """From the outermost inwards."""
        return [each.output() for each in (self._outermost, *self._layers) if each.env in (None, env)]


def _noting(layer: _Layer, method: Callable[..., Any]) -> Callable[..., Any]:
    def noting(*args: Any, **kwargs: Any) -> Any:
        result = layer.result = method(*args, **kwargs)
        return result

    noting.__wrapped__ = method  # type: ignore[attr-defined]
    return noting


def spoiler(outputs: list[Output], key: str, env: int, candidates: Candidates) -> tuple[Site, str] | None:
    """The innermost layer whose image has gone the same way as the outermost one's, and that in words."""
    outputs = [each for each in outputs if each.images]
    spoiled, fates = outputs[:1], _fates(outputs[0], key, env, candidates) if outputs else set()
    for output in outputs[1:]:
        if not fates <= _fates(output, key, env, candidates):
            break
        spoiled.append(output)
    if not spoiled or not (site := spoiled[-1].site):
        return None
    arrays = [as_array(each) for each in spoiled[-1].images.values()]
    sharing = [
        output.name
        for output in spoiled[:-1]
        if any(
            is_numpy(a) and is_numpy(b) and np.may_share_memory(a, b) for a in arrays for b in output.images.values()
        )
    ]
    also = f", unless {' or '.join(sharing)} has written into that same array" if sharing else ""
    return site, f"the image is first like this as {spoiled[-1].name} returns it{also}"


def _fates(output: Output, key: str, env: int, candidates: Candidates) -> set[Hashable]:
    """What has become of the render in each image: in the one under this key, if the layer has that."""
    own = "" if key == BARE else key
    fates: set[Hashable] = set()
    for array in map(as_array, [output.images[own]] if own in output.images else output.images.values()):
        spec = describe(array, Given(batch_axes=int(output.is_batch)))
        image = on_host(spec.axes.arrange(array)[spec.newest_places(env, is_batch=output.is_batch)[-1]])
        match = match_of(Trace(), image, candidates)
        if match and (residue := match.residue):
            is_whole = not match.partly and not residue.patch.any()
            fates.add((candidates.age_of(residue.read) == 0, is_whole, residue.way.fit.turn, residue.way.change))
        else:
            fates.add(None)
    return fates
