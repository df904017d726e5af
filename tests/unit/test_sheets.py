"""A sheet's text to import lines, and back."""

import csv
import io
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hookline.cli.sheets import grid, reading, writing
from hookline.cli.sheets.columns import columns
from hookline.integrations.specs import NewIntegration

PEM = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----"
ROWS = [
    ["id", "name", "url", "next_sequence", "held", "event_types", "headers", "ca"],
    ["acme", 'Café "A"; B, C', "https://a.test/", "5120", "true", "a.*, b", '{"K": "v"}', PEM],
    ["b", "", "null", "", "", "", "", ""],
]
LINES = [
    {"id": "acme", "name": 'Café "A"; B, C', "url": "https://a.test/", "next_sequence": 5120, "held": True}
    | {"event_types": ["a.*", "b"], "headers": {"K": "v"}, "ca": PEM},
    {"id": "b", "url": None},
]


def as_text(rows, **form):
    out = io.StringIO()
    csv.writer(out, **form).writerows(rows)
    return out.getvalue()


def read(text, model=NewIntegration):
    return reading.read(list(io.StringIO(text, newline=None)), columns(model))


def faults(text):
    sheet = read(text)
    return [f"{fault.row}: {sheet.describe(fault)}" for fault in sheet.faults]


def with_cell(column, cell):
    return as_text([["id", "url", column], ["a", "null", cell]])


AS_SAVED = {
    "clean": (as_text(ROWS), [2, 3]),
    "semicolons": (as_text(ROWS, delimiter=";"), [2, 3]),
    "tabs": (as_text(ROWS, delimiter="\t"), [2, 3]),
    "a named separator": ("sep=|\r\n" + as_text(ROWS, delimiter="|"), [2, 3]),
    "spaces around quotes": (as_text(ROWS, quoting=csv.QUOTE_ALL).replace('","', '" , "'), [2, 3]),
    "padded cells": (as_text([[f"\xa0{cell} " for cell in row] for row in ROWS]), [2, 3]),
    "other headings": (
        as_text([["ID", "Name ", "URL", "Next Sequence", "HELD", "event-types", "Headers", "CA"], *ROWS[1:]]),
        [2, 3],
    ),
    "a title": ('"Our" partners, by name, 2027\nID\n\n' + as_text(ROWS, delimiter=";"), [5, 6]),
    "empty rows": (as_text([ROWS[0], [], ROWS[1], [" "] * 8, ROWS[2], [""] * 20]), [3, 5]),
    "empty columns": (as_text([["", *row, "", ""] for row in ROWS]), [2, 3]),
    "short rows": (as_text([*ROWS[:2], ROWS[2][:3]]).rstrip(), [2, 3]),
    "the header twice": (as_text([*ROWS[:2], ROWS[0], ROWS[2]]), [2, 4]),
}


@pytest.mark.parametrize(("text", "rows"), AS_SAVED.values(), ids=AS_SAVED)
def test_a_sheet_as_people_save_it_reads_like_a_clean_one(text, rows):
    sheet = read(text)
    assert (sheet.lines, sheet.faults) == (dict(zip(rows, LINES, strict=True)), [])


@pytest.mark.parametrize(
    ("column", "spellings", "value"),
    [
        ("held", ["TRUE", "Yes", "y", "1", "t"], True),
        ("held", ["FALSE", "no", "N", "0", "f"], False),
        ("next_sequence", ["5120", "5,120", "5.120", "5 120", "5120.0", "5120,00", "'5120"], 5120),
        ("next_sequence", ["1,000,000", "1.000.000"], 1_000_000),
        ("audiences", ["a,b", "a; b;", "a\r\nb\n", '["a", "b"]'], ["a", "b"]),
        ("audiences", ["[]", "{}", "{ }"], []),
        ("event_types", ["{rate.changed,rate.*}", '{ "rate.changed" , rate.* }'], ["rate.changed", "rate.*"]),
        ("event_types", [r'{"a, b","c\"d\\","{e}","NULL",f;g}'], ["a, b", 'c"d\\', "{e}", "NULL", "f;g"]),
        ("policy", ["Per-Resource"], "per-resource"),
        ("policy", ['{\n "max_attempts": 3\n}'], {"max_attempts": 3}),
        ("id_format", ["UUID"], "uuid"),
        ("extra", ['{"rate": 1.10}'], '{"rate": 1.10}'),
        ("filter", ["null", "NULL", r"\N"], None),
        ("name", ["'t Hoekje", "''t Hoekje"], "'t Hoekje"),
        ("name", ["Null"], "Null"),
        ("secret", ["00123456", "'00123456", '="00123456"'], "00123456"),
        ("secret", ["1234e567"], "1234e567"),
        ("secret", ["'1.2345E+15"], "1.2345E+15"),
        ("secret", ["+abc/def=", "'+abc/def="], "+abc/def="),
    ],
)
def test_a_value_may_be_spelled_in_several_ways(column, spellings, value):
    assert [read(with_cell(column, cell)).lines[2][column] for cell in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("secret", "1.2E+15", "shortened"),
        ("api_key", "1,23457e+19", "shortened"),
        ("api_key", "12345678901234500000", "rounded to 15 digits"),
        ("secret", "#NAME?", "error code"),
        ("audiences", "a, 9.9E+11", "shortened"),
        ("next_sequence", "4.5E+12", "shortened"),
        ("next_sequence", "5.000", "thousands or decimals"),
        ("next_sequence", "5.5", "not a whole number"),
        ("next_sequence", "9" * 5000, "not a whole number"),
        ("next_sequence", "-1", "greater than or equal to 1"),
        ("held", "maybe", "yes or no"),
        ("event_types", ";", "write [] for an empty list"),
        *(("event_types", cell, "not a list such as {a,b}") for cell in ("{a,b", "{a,}", "{{a},{b}}", '{"a": 1}')),
        ("event_types", "{a,NULL}", "is NULL"),
        *(("event_types", cell, "write the list as a, b") for cell in ('"a", "b"', "'a','b'", "(a,b)", "a|b")),
        ("event_types", "[a, b]", "not valid JSON"),
        ("event_types", '["a", 2]', "member 2: "),
        ("headers", "Authorization: Bearer hush", "must be an object"),
        ("headers", '{"Authorization": "Bearer hush}', "not valid JSON"),
        ("oauth", '{"client_secret": "hush", "url": ""}', "client_id: Field required; url: unknown key"),
        ("policy", '{"max_atempts": 3}', "unknown key 'max_atempts'"),
        ("name", "'\"hush", "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_named_with_its_cause_and_not_quoted(column, cell, cause):
    (fault,) = faults(with_cell(column, cell))
    assert fault.startswith(f"2: column C ({column}): ")
    assert (cause in fault, "hush" in fault) == (True, False)


@pytest.mark.parametrize(
    ("text", "beginnings"),
    [
        ("id,url,Secert,Notes\n", ["1: column C: unknown column 'Secert'; did you mean secret?", "1: column D: unk"]),
        ("id,url,api_key,API Key\n", ["1: column D: column C is api_key already"]),
        ("id,name\na,A\nb,B\n", ["1: the header has no column url"]),
        ('id,url,name\na,null,"1\n2"\n\na,null,\n', ["4: column A (id): row 2 has the same id"]),
        ("id,url,api_key\na,null,hush\nb,null,hush\n", ["3: column C (api_key): row 2 has the same api_key"]),
        ("id,url,name\n,null,A\nb,,B\n", ["2: column A (id): the cell is empty", "3: column B (url): the cell is e"]),
        ("id,url,secret,policy\na,null,x,hush,ordered\n", ["2: column E: the cell has no header"]),
        ("id,,url\na,hush,null\n", ["2: column B: the cell has no header"]),
        ("id,url,client_key\na,null,-----BEGIN\nhush/hush\n", ["3: column A (id): no other cell"]),
        (
            'sep=;\nid;url;name\na;;A\nb;null;"B\nhush;null;C\n',
            ["2: column B", "3: column C (name): the cell's opening"],
        ),
        ('id,name,url\na,"A,null\nb,"B",null\n', ["2: column B (name): the cell's opening quote"]),
        ('id,url,name\na,null,"A\n' + "hush,null,B\n" * 20_000, ["2: column C (name): the cell's opening quote"]),
        ("acme,https://a.test\nid,url\nzed,null\n", ["1: this integration is above the header"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_of_layout_names_the_row_as_a_spreadsheet_numbers_it(text, beginnings):
    found = faults(text)
    assert [fault[: len(beginning)] for fault, beginning in zip(found, beginnings, strict=True)] == beginnings
    assert "hush" not in "".join(found)


def test_a_row_of_values_is_not_taken_for_the_header():
    assert read("acme,https://a.test,hush,held\n") is None


def test_columns_have_a_spreadsheets_letters():
    assert [grid.letter(place) for place in (0, 25, 26, 701, 702)] == ["A", "Z", "AA", "ZZ", "AAA"]


def test_a_field_that_is_added_to_the_model_is_a_column():
    class Later(NewIntegration):
        account_owner: str | None = None
        regions: list[str] | None = None

    line = {"id": "a", "url": None, "account_owner": "+44 20", "regions": ["eu", "us"]}
    assert read("id;url;Account Owner;Regions\na;null;+44 20;eu,us\n", Later).lines == {2: line}
    assert read(writing.write([line], columns(Later)).decode(), Later).lines == {2: line}


PIECES = [
    *"=+-@'\" ,;\t\r\n\0\x1b\xa0\ufeff\uff1d[]{}\\#é0a",
    *"(|",
    r"\N",
    "null",
    "TRUE",
    "1.2E+15",
    "#N/A",
    '="',
    "1" * 15,
    "sep=",
    "id",
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join) | st.text(min_size=1, max_size=20)
event_types = texts.map(lambda text: "".join(char for char in text if " " <= char <= "~").strip()).filter(bool)
exported_lines = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["a", "007", "12", "1-2", "1E-5", "null", "true", "1" + "0" * 15]),
        "name": texts,
        "url": st.none() | st.just("https://a.test/?b=1,2;3"),
    },
    optional={
        "event_types": st.lists(event_types, max_size=3),
        "next_sequence": st.integers(1, 2**52),
        "held": st.booleans(),
        "policy": st.sampled_from(["ordered", {"retry_waits_seconds": [1, 2], "rate_per_second": 0.5}]),
        "extra": st.dictionaries(texts, texts, max_size=2).map(lambda extra: json.dumps(extra, ensure_ascii=False)),
        "ca": st.just(PEM + "\n") | texts,
    },
)


@given(st.lists(exported_lines, min_size=1, max_size=3, unique_by=lambda line: line["id"]))
@example([{"id": "a", "name": '="a"', "url": None}])
@example([{"id": "a", "name": '"a" ', "url": None, "event_types": ["a;b", "[c", "=d", "1.2E+15"]}])
@example([{"id": "a", "name": r"\N", "url": None, "event_types": ["{a", "b}"]}])
def test_export_then_import_is_the_identity_and_no_cell_is_a_formula(lines):
    text = writing.write(lines, columns()).decode("utf-8-sig")
    sheet = read(text)
    assert (list(sheet.lines.values()), sheet.faults) == (lines, [])
    cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
    assert not [
        cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d")) or set(cell) & set("\t\r\x1b\0")
    ]
