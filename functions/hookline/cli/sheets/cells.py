"""Keeps a cell's text safe from a spreadsheet, and notices text that one has spoilt.

A spreadsheet runs `=1+1` and turns `007` into 7. An apostrophe in front, the guard, makes it leave them alone.
"""

import json
import re
from typing import NamedTuple

from hookline.model import rawjson
from hookline.model.errors import Invalid

NULLS = ("null", "NULL", r"\N")
"""The spellings of a null. The last is how PostgreSQL and MySQL write a null between tabs."""

_GUARD = "'"
_FORMULA = r"[-=+@\uff0d\uff1d\uff0b\uff20].*"  # East Asian editions take the wide forms too.
_NUMBER_OR_DATE = r"[(.$]?\d[-+\d.,:/ %)e]*"
_NEEDS_GUARD = re.compile(rf"{_FORMULA}|{_NUMBER_OR_DATE}|['#].*|true|false|null|\\N", re.IGNORECASE | re.DOTALL)
_HARMLESS_NUMBER = re.compile(r"[1-9][0-9]{0,10}")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_UNWRITABLE = re.compile(r"[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""The characters that a cell cannot hold: line ends get changed, and the others would act on a terminal."""
_SPOILT = {
    r"-?\d([.,]\d+)?[Ee][-+]\d+": "looks like a number that a spreadsheet has shortened, as in 1.2E+15",
    r"[1-9]\d{14}0+": "looks like a number that a spreadsheet has rounded to 15 digits",
    r"#(NAME\?|N/A|(REF|VALUE|NUM|NULL|SPILL|ERROR|DIV/0)!|#{2,})|Err:\d{3}": "holds a spreadsheet's error code",
}


class Text(NamedTuple):
    text: str
    guarded: bool
    """Whether the text is to be taken literally, whatever it looks like."""


def read(cell: str) -> Text:
    """Returns a cell's text without its guard. An apostrophe that guards nothing stays, as in the name 't Hoekje."""
    bare = cell.strip()
    if formula := _TEXT_FORMULA.fullmatch(bare):
        return Text(formula[1], guarded=True)
    if bare.startswith(_GUARD + '"'):
        what = "the text after the apostrophe"
        rawjson.check_plain(rawjson.value(bare[1:], what), what)
        return Text(json.loads(bare[1:]), guarded=True)
    if bare.startswith(_GUARD) and _NEEDS_GUARD.fullmatch(bare[1:]):
        return Text(cell.lstrip().rstrip(" \t")[1:], guarded=True)  # PEM text keeps its last line break.
    return Text(bare, guarded=False)


def write(text: str) -> str:
    """Returns a cell that `read` turns back into `text`. What no cell can hold becomes a guarded JSON string."""
    cell = _GUARD + text if _NEEDS_GUARD.fullmatch(text) and not _HARMLESS_NUMBER.fullmatch(text) else text
    plain = text and not _UNWRITABLE.search(text) and not cell.lstrip().startswith(_GUARD + '"') and not spoilt(cell)
    return cell if plain and read(cell).text == text else _GUARD + json.dumps(text)


def spoilt(text: str) -> str | None:
    return next((how for pattern, how in _SPOILT.items() if re.fullmatch(pattern, text)), None)


def check_unspoilt(text: str) -> None:
    """Refuses text that a spreadsheet seems to have spoilt. It may be a secret, so the error does not quote it."""
    if how := spoilt(text):
        raise Invalid(
            f"the cell {how}; format the column as text and enter the value again. "
            "If it is right as it is, begin the cell with an apostrophe"
        )
