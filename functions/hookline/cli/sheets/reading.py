"""Finds a sheet's header, and turns the rows below it into import lines. It goes on past a fault, to name them all."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from hookline.cli.sheets import grid
from hookline.cli.sheets.grid import Row
from hookline.model.errors import Invalid, quoted

if TYPE_CHECKING:  # Every command loads this module, and would wait for pydantic.
    from hookline.cli.sheets.columns import Column

HEADER_WITHIN = 100
UNIQUE = ("id", "api_key")

_OPEN_QUOTE = (
    "the cell's opening quote is not closed at its end, so the rest of the sheet cannot be read; "
    "a quote inside a quoted cell is written twice"
)


class Fault(NamedTuple):
    row: int
    place: int | None
    """The column's index, from 0, or None if the fault concerns the whole row."""
    cause: str


@dataclass(slots=True)
class Sheet:
    places: dict[str, int] = field(default_factory=dict)
    """Where each field's column is."""
    lines: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The import line of each row, without the cells that have a fault."""
    faults: list[Fault] = field(default_factory=list)

    def describe(self, fault: Fault) -> str:
        if fault.place is None:
            return fault.cause
        name = next((f" ({name})" for name, place in self.places.items() if place == fault.place), "")
        return f"column {grid.letter(fault.place)}{name}: {fault.cause}"


def read(lines: Sequence[str], columns: Mapping[str, "Column"]) -> Sheet | None:
    """Returns the sheet with its faults, or None if no row is a header."""
    by_key = {_key(name): column for name, column in columns.items()}
    found = _find_header(lines, by_key)
    if found is None:
        return None
    above, header, below = found
    sheet = Sheet()
    for row in chain([header], below):
        if row.open_quote is not None:
            sheet.faults.append(Fault(row.number, row.open_quote, _OPEN_QUOTE))
            break
        if row is header:
            _read_header(sheet, header, by_key)
        elif "".join(row.cells).strip() and row.cells != header.cells:
            _read_row(sheet, row, header, columns)
    sheet.faults += chain(_strays(sheet, above), _repeats(sheet))
    if not (sheet.lines or sheet.faults):
        sheet.faults.append(Fault(header.number, None, "the sheet holds nothing below this header"))
    return sheet


def _key(heading: str) -> str:
    """Returns a heading in a form in which `API Key`, `api-key`, `apiKey` and `api_key` are equal."""
    return re.sub(r"[\s_\ufeff-]", "", heading).casefold()


def _find_header(lines: Sequence[str], by_key: Mapping[str, "Column"]) -> tuple[list[Row], Row, Iterator[Row]] | None:
    """Returns the rows above the header, the header, and the rows below it.

    The header is the row that names the most columns. A title or a value may be a column's name by chance, so one name
    is too few, unless it is `id`.
    """
    best, most = None, 0
    for rows in grid.readings(lines):
        top = list(islice(rows, HEADER_WITHIN))
        for at, row in enumerate(top):
            named = by_key.keys() & map(_key, row.cells)
            if len(named) > most and (len(named) > 1 or "id" in named) and not row.cells[0].startswith('{"'):
                best, most = (top[:at], row, chain(top[at + 1 :], rows)), len(named)
    return best


def _read_header(sheet: Sheet, header: Row, by_key: Mapping[str, "Column"]) -> None:
    for place, heading in enumerate(header.cells):
        column = by_key.get(_key(heading))
        if column and (first := sheet.places.setdefault(column.name, place)) != place:
            sheet.faults.append(Fault(header.number, place, f"column {grid.letter(first)} is {column.name} already"))
        elif not column and heading.strip():
            near = get_close_matches(_key(heading), by_key, 1)
            advice = f"did you mean {by_key[near[0]].name}?" if near else "rename or remove it"
            sheet.faults.append(Fault(header.number, place, f"unknown column {quoted(heading.strip())}; {advice}"))
    for column in by_key.values():
        if column.required and column.name not in sheet.places:
            sheet.faults.append(Fault(header.number, None, f"the header has no column {column.name}"))


def _read_row(sheet: Sheet, row: Row, header: Row, columns: Mapping[str, "Column"]) -> None:
    filled = [place for place, cell in enumerate(row.cells) if cell.strip()]
    headless = [place for place in filled if place >= len(header.cells) or not header.cells[place].strip()]
    # In these two cases any cell may be a secret that has slipped, so none is checked or quoted.
    if headless:
        cause = "the cell has no header; name its column, or put quotes around an earlier cell that holds a separator"
        sheet.faults.append(Fault(row.number, headless[0], cause))
    elif len(filled) == 1 and len(sheet.places) > 1:
        cause = "no other cell of the row is filled, and an integration needs an id and a url"
        sheet.faults.append(Fault(row.number, filled[0], cause))
    else:
        line = sheet.lines[row.number] = {}
        cells = dict(enumerate(row.cells))
        for name, place in sheet.places.items():
            try:
                line |= columns[name].read(cells.get(place, ""))
            except Invalid as error:
                sheet.faults.append(Fault(row.number, place, str(error).removeprefix(f"{name}: ")))


def _strays(sheet: Sheet, above: Sequence[Row]) -> Iterator[Fault]:
    """Yields a fault for each integration above the header, where sorting the sheet may have put it."""
    for row in above:
        cells = {name: row.cells[place] for name, place in sheet.places.items() if place < len(row.cells)}
        if re.fullmatch(r"\s*\S+\s*", cells.get("id", "")) and re.match(r"\s*https?://", cells.get("url", "")):
            yield Fault(row.number, None, "this integration is above the header; move the header to the top")


def _repeats(sheet: Sheet) -> Iterator[Fault]:
    for name in UNIQUE:
        first_use: dict[str, int] = {}
        for number, line in sheet.lines.items():
            if line.get(name) and (first := first_use.setdefault(line[name], number)) != number:
                yield Fault(number, sheet.places[name], f"row {first} has the same {name}")
