"""A measuring job's readings, as series."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from render_check.isolation.launcher import Outcome
from render_check.memory.events import Measured, Reading, When
from render_check.memory.results import Series
from render_check.memory.series import judged, with_room

# A loop does the same thing over and over, so much less growth means something than in a whole program.
_LEAST_BYTES = {"ram": 2e6, "gpu": 5e6}
# A device whose use rose by less as the env was made is not the env's.
_IN_USE_BYTES = 1e6


@dataclass(frozen=True)
class Readings:
    along: list[Reading]
    # The GPU that the env is on, if that shows.
    device: int | None = None
    before: Reading = field(default_factory=dict)
    reset: Reading | None = None
    collected: Reading | None = None

    @classmethod
    def of_loop(cls, along: list[Reading]) -> Readings:
        return cls(along, device_in_use(along[0], along[-1]))

    @classmethod
    def of_job(cls, outcome: Outcome) -> Readings:
        along, before = readings_at(outcome, "along"), readings_at(outcome, "before")[0]
        alive = (readings_at(outcome, "alive") or along or [before])[0]
        reset, collected = (
            next(iter(readings_at(outcome, "reset")), None),
            next(iter(readings_at(outcome, "collected")), None),
        )
        return cls(along, device_in_use(before, alive), before, reset, collected)

    @property
    def device_wide(self) -> bool:
        return self.device is not None and self.along[-1]["gpu"] is None

    @property
    def quantities(self) -> list[str]:
        on_gpu = self.device is not None or self.along[-1]["gpu"] is not None
        return ["ram", *["gpu"] * on_gpu, "descriptors", "threads", "contexts"]

    def value(self, reading: Reading, quantity: str) -> float:
        return float(
            (self._of_device(reading, "used") if quantity == "gpu" and self.device_wide else reading[quantity]) or 0
        )

    def room(self, reading: Reading, quantity: str) -> float | None:
        if quantity == "descriptors" and reading["descriptor_limit"]:
            return float(reading["descriptor_limit"] - reading["descriptors"])
        return {"ram": reading["free_ram"], "gpu": self._of_device(reading, "free")}.get(quantity)

    def _of_device(self, reading: Reading, name: str) -> float | None:
        return next((each[name] for each in reading["devices"] if each["index"] == self.device), None)

    def series(self, of: str = "", per: str = "", rendering: bool = True) -> list[Series]:
        last, found = self.along[-1], []
        for quantity in self.quantities:
            series = judged(
                of,
                quantity,
                per,
                [reading["count"] for reading in self.along],
                [self.value(reading, quantity) for reading in self.along],
                least_bytes=_LEAST_BYTES.get(quantity, 0),
                after_reset=self.value(self.reset, quantity) if self.reset else None,
                after_collect=self.value(self.collected, quantity) if self.collected else None,
            )
            series = replace(series, rendering=rendering, device_wide=quantity == "gpu" and self.device_wide)
            found.append(with_room(series, self.room(last, quantity), last["seconds"] / last["count"]))
        return found

    def settled(self) -> bool:
        return all(series.trend.verdict in ("flat", "levelled-off") for series in self.series())


def readings_at(outcome: Outcome, when: When) -> list[Reading]:
    return [each.reading for each in outcome.of(Measured) if each.when == when]


def device_in_use(before: Reading, after: Reading) -> int | None:
    """The one that lists the process, or else the one whose use rose most."""
    used = {each["index"]: each["used"] or 0 for each in before["devices"]}
    rises = {
        each["index"]: each["own"] or (each["used"] or 0) - used.get(each["index"], 0) for each in after["devices"]
    }
    listed = [each["index"] for each in after["devices"] if each["own"]]
    index = max(listed or rises, key=rises.__getitem__, default=None)
    return index if index is not None and (listed or rises[index] >= _IN_USE_BYTES) else None
