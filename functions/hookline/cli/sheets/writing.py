"""Writes import lines as a sheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from hookline.cli.sheets.columns import Column

_FIRST = ("id", "name", "url")


def write(lines: Sequence[Mapping[str, Any]], columns: Mapping[str, Column]) -> bytes:
    """Returns the sheet as CSV, with a column for each field that some line has."""
    names = [*_FIRST, *(name for name in columns if name not in _FIRST and any(name in line for line in lines))]
    out = io.StringIO()
    plain, quoting = csv.writer(out), csv.writer(out, quoting=csv.QUOTE_ALL)
    plain.writerow(names)
    for line in lines:
        cells = [columns[name].write(line[name]) if name in line else "" for name in names]
        # A spreadsheet that also splits at semicolons would find a formula in an unquoted `a;=1+1`.
        (quoting if any(";" in cell for cell in cells) else plain).writerow(cells)
    text = out.getvalue()
    # Excel needs a BOM to see that text is UTF-8. Other programs trip over one, so ASCII goes without.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")
