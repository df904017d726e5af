"""The dates that a state event describes."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True, slots=True)
class Window:
    """Proleptic day numbers, both ends included."""

    first: int
    last: int

    @classmethod
    def between(cls, first: date, last: date) -> "Window":
        return cls(first.toordinal(), last.toordinal())

    def covers(self, other: "Window") -> bool:
        return self.first <= other.first and other.last <= self.last

    def as_json(self) -> str | dict[str, str]:
        if self == ALL:
            return "all"
        return {"from": date.fromordinal(self.first).isoformat(), "to": date.fromordinal(self.last).isoformat()}


ALL = Window(0, 9_999_999)
