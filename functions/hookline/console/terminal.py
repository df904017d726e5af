"""Output for people and for programs. Users' text is shown as text: no markup, and no escape sequences."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich import progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

T = TypeVar("T")

_GOOD = ("active", "delivered", "recorded", "created", "ok")
_WAITING = ("pending", "paused", "held", "updated", "warning", "behind")
_BAD = ("dead", "disconnected", "error", "failed", "failing", "refusing", "rejected", "key_conflict")
_STYLES = dict.fromkeys(_GOOD, "green") | dict.fromkeys(_WAITING, "yellow") | dict.fromkeys(_BAD, "red")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def complain(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def age(seconds: int | None) -> str | None:
    if seconds is None:
        return None
    size, unit = next((each for each in ((86_400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds // size} {unit}"


class Terminal:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        # Lines are never wrapped or cut, so that a secret can be copied and a table can be searched.
        self._out = Console(soft_wrap=True)
        self._err = Console(stderr=True)

    def json(self, value: object, indent: int | None = 2) -> None:
        print(json.dumps(value, indent=indent), flush=True)

    def say(self, line: str = "", style: str = "") -> None:
        """Prints a line for people. With --json it is left out."""
        if not self.as_json:
            self._out.print(Text(printable(line), style))

    def done(self, value: object, line: str) -> None:
        if self.as_json:
            self.json(value)
        self.say(line)

    def record(self, value: Mapping[str, Any], fields: Sequence[str] = ()) -> None:
        if self.as_json:
            self.json(value)
        shown = [field for field in fields or value if value[field] not in (None, [])]
        self._grid([[Text(field.replace("_", " "), "dim"), _cell(value[field])] for field in shown])

    def table(self, rows: Sequence[Mapping[str, Any]], columns: Sequence[str], empty: str) -> None:
        if self.as_json:
            self.json(rows)
        self.rows(rows, columns, empty)

    def rows(self, rows: Sequence[Mapping[str, Any]], columns: Sequence[str], empty: str) -> None:
        if self.as_json or not rows:
            self.say(empty)
            return
        heading = [Text(column.replace("_", " ").upper(), "bold") for column in columns]
        self._grid([heading, *([_cell(row[column]) for column in columns] for row in rows)])

    def track(self, items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
        quiet = not self._err.is_terminal
        yield from progress.track(items, description, total, console=self._err, transient=True, disable=quiet)

    def working(self, description: str) -> progress.Progress:
        """Returns a progress bar without an end, for work whose size is not known."""
        columns = (progress.TextColumn(description, markup=False), progress.BarColumn(), progress.TimeElapsedColumn())
        bar = progress.Progress(*columns, console=self._err, transient=True, disable=not self._err.is_terminal)
        bar.add_task(description, total=None)
        return bar

    @contextmanager
    def advancing(self, description: str) -> Iterator[Callable[[int, int], None]]:
        """Shows a progress bar, and yields a function that moves it: it takes the amount done and the total."""
        with self.working(description) as bar:
            yield lambda done, total: bar.update(bar.task_ids[0], completed=done, total=total)

    def _grid(self, rows: list[list[Text]]) -> None:
        if self.as_json:
            return
        widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            cells = (
                Text(set_cell_size(cell.plain, width), cell.style) for cell, width in zip(row, widths, strict=True)
            )
            lines.append(Text("  ").join(cells))
            lines[-1].rstrip()
        self._out.print(Text("\n").join(lines))


def _cell(value: object) -> Text:
    text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return Text(printable(text), _STYLES.get(text, ""))
