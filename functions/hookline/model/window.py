"""The dates that a state event describes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise


@dataclass(frozen=True, slots=True)
class Window:
    """A range of days, numbered as by `date.toordinal`, with both ends included."""

    first: int
    last: int

    @property
    def span(self) -> int:
        """Returns the number of days from the first to the last, which is 0 for a window of one day."""
        return self.last - self.first

    def covers(self, other: "Window") -> bool:
        return self.first <= other.first and other.last <= self.last

    def as_json(self) -> str | dict[str, str]:
        if self == ALL:
            return "all"
        return {"from": date.fromordinal(self.first).isoformat(), "to": date.fromordinal(self.last).isoformat()}


ALL = Window(0, 9_999_999)


@dataclass(frozen=True, slots=True)
class Dates:
    """A set of dates, as windows that are in order and do not touch."""

    windows: tuple[Window, ...] = ()

    @classmethod
    def of(cls, windows: Iterable[Window]) -> "Dates":
        joined: list[Window] = []
        for window in sorted(windows, key=lambda each: each.first):
            if not joined or window.first > joined[-1].last + 1:
                joined.append(window)
            elif window.last > joined[-1].last:
                joined[-1] = Window(joined[-1].first, window.last)
        return cls(tuple(joined))

    def __iter__(self) -> Iterator[Window]:
        return iter(self.windows)

    def __bool__(self) -> bool:
        return bool(self.windows)

    def __or__(self, other: Iterable[Window]) -> "Dates":
        return Dates.of([*self, *other])

    def __sub__(self, other: "Dates") -> "Dates":
        left = []
        for window in self:
            first = window.first
            for taken in other._meeting(window):
                left.append(Window(first, taken.first - 1))
                first = taken.last + 1
            left.append(Window(first, window.last))
        return Dates(tuple(window for window in left if window.span >= 0))

    def overlaps(self, window: Window) -> bool:
        return any(self._meeting(window))

    def in_at_most(self, count: int) -> "Dates":
        """Returns these dates with the narrowest gaps filled, so that they make at most `count` windows."""
        gaps = (Window(before.last + 1, after.first - 1) for before, after in pairwise(self))
        return self | sorted(gaps, key=lambda gap: gap.span, reverse=True)[count - 1 :]

    def _meeting(self, window: Window) -> Iterator[Window]:
        place = bisect_left(self.windows, window.first, key=lambda each: each.last)
        while place < len(self.windows) and self.windows[place].first <= window.last:
            yield self.windows[place]
            place += 1
