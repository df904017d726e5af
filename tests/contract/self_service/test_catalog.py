import json
import socket

import pytest

from hookline.client import ApiError
from hookline.integrations.self_service.catalog import MAX_BYTES
from tests.support import command_line

hookline, save = command_line.hookline, command_line.save

PRICED = {"type": "object", "properties": {"price": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "number"}}}
CATALOG = f"""[
  {{"type": "booking.made", "description": "Caf\u00e9", "schema": {json.dumps(PRICED)}, "example": {{"price": 1.10}}}},
  {{"type": "invoice", "description": "Not for everyone"}}
]"""


def test_a_partner_sees_the_types_that_they_may_have_with_each_example_as_it_was_spelled(world, hookline, save):
    partner = world.partner(world.create(event_types=["booking.lost"], allowed_types=["booking.*"])["api_key"])
    assert partner("/event-types").json() == {"data": []}
    assert hookline("catalog", "set", save(CATALOG)).out == "The catalog has 2 event types.\n"
    (entry,) = partner("/event-types").json()["data"]
    assert entry == json.loads(CATALOG)[0] | {
        "example_json": '{"price":1.10}',
        "schema_json": json.dumps(PRICED, separators=(",", ":")),
    }
    assert world.publish(type="booking.lost", data="Events are not checked")[0]["result"] == "recorded"


def test_a_file_as_people_save_it_is_the_same_catalog(hookline, save):
    hookline("catalog", "set", save(b"\xef\xbb\xbf\r\n " + CATALOG.replace("\n", " \r\n\r\n").encode()))
    assert hookline("catalog", "show", "--json").json == json.loads(CATALOG)


def entry(**fields):
    return [{"type": "t", "description": "d", **fields}]


def doubling(keyword):
    """Each level refers twice to the next, so that following every reference would take 2**40 steps."""
    levels = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    return {"$ref": "#/$defs/0", "$defs": levels | {"40": {"type": "integer"}}}


FITTING = {
    "cents": ({"multipleOf": 0.01}, 19.99),
    "the extremes of a float": ({"multipleOf": 1e-320}, 1e308),
    "letters of any script": ({"pattern": r"^\p{L}+$"}, "Åsa"),
    "a named group": ({"pattern": "^(?<code>[A-Z]{3})$"}, "EUR"),
    "a lookahead": ({"pattern": "^(?!test)"}, "live"),
    "a tree": ({"items": {"$ref": "#"}}, [[], [[]]]),
    "a property named as a keyword": ({"properties": {"$ref": {}, "not": {"$ref": "#"}}}, {"not": {}}),
    "a format, which only describes": ({"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"}, "?"),
    "references that double": (doubling("allOf"), 1),
}


@pytest.mark.parametrize(("schema", "example"), FITTING.values(), ids=FITTING)
def test_a_schema_with_an_example_that_fits_is_stored(world, schema, example):
    world.admin.set_catalog(entry(schema=schema, example=example))
    assert world.admin.catalog() == entry(schema=schema, example=example)


@pytest.mark.parametrize("example", [{}, {"example": []}, {"example": [1]}], ids=str)
def test_a_reference_to_another_document_is_refused_and_never_fetched(world, example):
    with socket.create_server(("127.0.0.1", 0)) as server:
        schema = {"items": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/room.json"}}
        with pytest.raises(ApiError, match="which is not within it") as refusal:
            world.admin.set_catalog(entry(schema=schema, **example))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert refusal.value.status == 400


HUNGRY = entry(schema={"anyOf": [{"pattern": rf"^\p{{L}}{{1,100}}{n}$"} for n in range(20_000)]})
BACKTRACKING = entry(schema={"items": {"not": {"pattern": r"^((?=a)a+)+\1$"}}}, example=["a" * 15 + "!"] * 40_000)


@pytest.mark.parametrize("entries", [HUNGRY, pytest.param(BACKTRACKING, marks=pytest.mark.slow)], ids=["memory", "CPU"])
def test_a_schema_that_passes_a_limit_on_work_is_refused(world, entries):
    with pytest.raises(ApiError, match="entry 1: the schema of 't' takes too much work to check") as refusal:
        world.admin.set_catalog(entries)
    assert refusal.value.status == 400


@pytest.mark.parametrize(("character", "size"), [("\N{HOTEL}", 4), ("é", 2), ("\\", 2), ("\x7f", 6)], ids=ascii)
def test_the_largest_catalog_fits_in_lambdas_answer(world, character, size):
    """The world fails any answer that is larger than Lambda allows."""

    def catalog(length):
        entries = [{"type": f"{n:03}", "description": "", "example": character * length} for n in range(1000)]
        return json.dumps(entries, ensure_ascii=False, separators=(",", ":"))

    longest = (MAX_BYTES - len(catalog(0))) // 1000 // size
    with pytest.raises(ApiError, match="larger than 1,000,000 bytes"):
        world.admin.set_catalog(catalog(longest + 1))
    world.admin.set_catalog(catalog(longest))
    served = world.partner(world.create()["api_key"])("/event-types").json()["data"]
    assert [each["example"] for each in served] == [character * longest] * 1000


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        (
            entry(schema=PRICED, example={"price": "1"}),
            "entry 1: the example of 't' does not fit its schema: at $.price",
        ),
        (entry(schema={"type": "object"}, example=None), "does not fit its schema"),
        (entry(schema=False, example=1), "does not fit its schema"),
        (entry(schema={"type": "text"}), "the schema of 't' is not a JSON Schema: at $.type"),
        (entry(schema={"$schema": 7}), "is not a JSON Schema"),
        (entry(schema={"$ref": "https://schemas.test/a"}, example=1), "which is not within it"),
        (entry(schema={"$ref": "#/nowhere"}, example=1), "which is not within it"),
        (entry(schema={"$ref": "#"}, example=1), "refers to itself without end"),
        (entry(schema={"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}}), "refers to itself without end"),
        (entry(schema={"title": "t", "items": {"$ref": "#/title"}}, example=[1]), "is not a JSON Schema"),
        (entry(schema={"enum": [1], "items": {"$ref": "#/enum"}}, example=[1]), "is not a JSON Schema"),
        (entry(schema={"anyOf": [{}], "items": {"$ref": "#/anyOf/one"}}), "which is not within it"),
        (entry(schema={"items": {"$ref": "room.json"}}), "which is not within it"),
        (entry(schema={"$id": "https://[schemas", "items": {"$ref": "room"}}), "Invalid URI"),
        (entry(schema={"$schema": "https://[schemas"}), "Invalid URI"),
        (entry(schema={"$schema": "http://json-schema.org/draft-03/schema#"}), "Unknown meta-schema"),
        (entry(schema={"pattern": "x{12345678901234}"}), "is not a JSON Schema: at $.pattern"),
        (entry(schema={"pattern": r"^(\w+\s?)+$"}, example="a long sentence that ends badly " * 4 + "!"), "not match"),
        (entry(schema=doubling("anyOf"), example="one"), "the example of 't' does not fit its schema"),
        (entry(type="a") + entry(type="b", schema={}) + entry(schema=False, example=1), "entry 3: the example of 't'"),
        (entry(example="\N{HOTEL}" * 250_000), "larger than 1,000,000 bytes"),
        (entry(exampel=1), "entry 1: exampel: unknown field"),
        (entry(type="booking.*"), "give each type an entry of its own"),
        (entry() * 2, "entry 2: entry 1 has the same type"),
        ([{"type": "t"}], "description: Field required"),
        (["t"], "entry 1: it must be an object"),
        (entry()[0], "the catalog must be a list"),
        (entry() * 1001, "at most 1000 elements"),
        (entry(example="x" * 1_000_000), "longer than 1,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_catalog_is_refused_with_its_cause_and_the_old_one_stays(world, hookline, save, entries, reason):
    world.admin.set_catalog(entry(type="old"))
    ran = hookline("catalog", "set", save(json.dumps(entries, ensure_ascii=False)))
    assert (ran.code, ran.err.count("\n"), world.admin.catalog()) == (1, 1, entry(type="old"))
    assert reason in ran.err
