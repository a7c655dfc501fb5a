"""A series that stays small however long it is fed."""

from array import array

_MOST_POINTS = 1024


class ThinnedReadings:
    """When it is full, each two points become their lower one, and later readings are thinned to match."""

    def __init__(self) -> None:
        self.x, self.y = array("d"), array("d")
        self.readings = 0
        self._stride, self._in_last = 1, 1

    def add(self, x: float, y: float) -> None:
        self.readings += 1
        if self._in_last < self._stride:
            self._in_last += 1
            if y < self.y[-1]:
                self.x[-1], self.y[-1] = x, y
            return
        if len(self.y) == _MOST_POINTS:
            kept = [index + (self.y[index + 1] < self.y[index]) for index in range(0, _MOST_POINTS, 2)]
            self.x, self.y = (array("d", (values[index] for index in kept)) for values in (self.x, self.y))
            self._stride *= 2
        self.x.append(x)
        self.y.append(y)
        self._in_last = 1
