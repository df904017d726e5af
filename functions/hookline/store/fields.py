"""One table that says both how a value is stored as an item's attributes, and how it is read back."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from hookline.store.table import Item


def _as_it_is(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Field:
    """How one attribute is stored."""

    path: str
    """The value's field that the attribute holds, such as `cursor`, or a field of a part, such as `streak.failures`."""
    dump: Callable[[Any], Any] = _as_it_is
    read: Callable[[Any], Any] = _as_it_is
    absent: Any = None
    """The value that is stored as no attribute at all. `dump` and `read` never see it."""


class Fields:
    def __init__(self, by_attribute: Mapping[str, Field], parts: Mapping[str, Callable[..., Any]]) -> None:
        """`parts` gives the class of each part that a path names."""
        self._fields = [(name, field, attrgetter(field.path)) for name, field in by_attribute.items()]
        self._parts = parts

    def dump(self, whole: object) -> Item:
        """Returns every attribute of the table, with None for those that are to be absent."""
        return {
            name: None if (value := get(whole)) == field.absent else field.dump(value)
            for name, field, get in self._fields
        }

    def read(self, item: Item) -> dict[str, Any]:
        """Returns the keyword arguments that make the value again."""
        by_part: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for name, field, _get in self._fields:
            part, _, own_name = field.path.rpartition(".")
            by_part[part][own_name] = field.read(item[name]) if name in item else field.absent
        return by_part[""] | {part: make(**by_part[part]) for part, make in self._parts.items()}
