"""Writes import lines, or a table of results, as a sheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hookline.cli.sheets import cells
from hookline.cli.sheets.columns import Column

_FIRST = ("id", "name", "url")


def write(lines: Sequence[Mapping[str, Any]], columns: Mapping[str, Column]) -> bytes:
    """Returns the sheet as CSV, with a column for each field that some line has."""
    names = [*_FIRST, *(name for name in columns if name not in _FIRST and any(name in line for line in lines))]
    return _csv(names, ([columns[name].write(line[name]) if name in line else "" for name in names] for line in lines))


def write_table(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> bytes:
    return _csv(names, ([_cell(row[name]) for name in names] for row in rows))


def _cell(value: object) -> str:
    return cells.write(value) if isinstance(value, str) else "" if value is None else str(value)


def _csv(names: Sequence[str], rows: Iterable[list[str]]) -> bytes:
    out = io.StringIO()
    plain, quoting = csv.writer(out), csv.writer(out, quoting=csv.QUOTE_ALL)
    plain.writerow(names)
    for row in rows:
        # A spreadsheet that also splits at semicolons would find a formula in an unquoted `a;=1+1`.
        (quoting if any(";" in cell for cell in row) else plain).writerow(row)
    text = out.getvalue()
    # Excel needs a BOM to see that text is UTF-8. Other programs trip over one, so ASCII goes without.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")
