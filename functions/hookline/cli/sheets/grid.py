"""Splits CSV text into rows of cells, numbered as a spreadsheet numbers them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

_SEPARATORS = ",;\t"
_NAMED_SEPARATOR = re.compile(r'"?sep=([^\w\s"]|\t)"?\s*', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    cells: list[str]
    open_quote: int | None
    """The place of a cell whose quote does not close where the cell ends. Nothing from there on can be trusted."""


def readings(lines: Sequence[str]) -> list[Iterator[Row]]:
    """Returns one reading of the rows for each separator that the text may have."""
    if lines and (named := _NAMED_SEPARATOR.fullmatch(lines[0])):
        return [_rows(lines[1:], named[1])]  # Excel hides that line, so it is no row.
    return [_rows(lines, separator) for separator in _SEPARATORS]


def letter(place: int) -> str:
    """Returns a column's name in a spreadsheet: A for place 0, AA for 26."""
    before, last = divmod(place, len(ascii_uppercase))
    return (letter(before - 1) if before else "") + ascii_uppercase[last]


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    # An open quote makes one cell of all the rest, and must be reported as a quote.
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for number, cells in enumerate(reader, 1):
        text, start = "".join(lines[start : reader.line_num]), reader.line_num
        yield Row(number, cells, _open_quote(text, separator) if '"' in text else None)


def _open_quote(row: str, separator: str) -> int | None:
    """Returns the place of the first cell whose quote is not closed at its end, or None.

    The strict mode of `csv` would not do: it names no cell, and refuses a stray space after a closing quote.
    """
    mark = re.escape(separator)
    cell = re.compile(rf' *+(?:"(?:[^"]++|"")*+"[^\S{mark}]*+|(?!")[^{mark}]*+)(?:{mark}|\Z)')
    at = place = 0
    while at < len(row):
        if not (found := cell.match(row, at)):
            return place
        at, place = found.end(), place + 1
    return None
