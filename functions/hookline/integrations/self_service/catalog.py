"""Reads the catalog, in which staff describe each event type for partners. No event is checked against it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from hookline.integrations.self_service import schema_check
from hookline.integrations.specs import Strict
from hookline.model import names, rawjson
from hookline.model.errors import Invalid, explain, quoted
from hookline.model.intake.catalog import example_of
from hookline.model.partner.subscription import ANY

MAX_ENTRIES = 1000
MAX_BYTES = 1_000_000
"""The catalog's limit. Partners get most of it twice, and escaping can triple it, within Lambda's 6 MiB."""
MAX_CHARACTERS = MAX_BYTES
"""The most characters that a reader need take from a file, since a longer one must exceed `MAX_BYTES`."""


class Entry(Strict):
    type: Annotated[str, AfterValidator(names.event_type)]
    description: str = Field(max_length=10_000)
    json_schema: dict[str, Any] | bool | None = Field(None, alias="schema", description="A JSON Schema of the data")
    example: Any = Field(None, description="An example of the data")
    resource: str | None = Field(None, description="The example's resource")
    window: Literal["all"] | dict[str, str] | None = Field(None, description="The example's window")


def read(text: str) -> str:
    """Checks the catalog, and returns the compact text to store. Its numbers keep their spelling."""
    # DEL is escaped here so that it counts towards the limit. Left bare, it would grow sixfold in Lambda's answer.
    text = text.replace("\x7f", "\\u007f")
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise Invalid(f"the catalog is larger than {MAX_BYTES:,} bytes")
    texts, first_use = rawjson.elements(text, "the catalog", MAX_ENTRIES), dict[str, int]()
    cases: dict[int, schema_check.Case] = {}
    for number, each in enumerate(texts, 1):
        try:
            entry = _entry(each)
            if (first := first_use.setdefault(entry.type, number)) != number:
                raise Invalid(f"entry {first} has the same type, {quoted(entry.type)}")
        except Invalid as error:
            raise Invalid(f"entry {number}: {error}") from None
        if entry.json_schema is not None:
            examples = [entry.example] if "example" in entry.model_fields_set else []
            cases[number] = schema_check.Case(quoted(entry.type), entry.json_schema, examples)
    if found := schema_check.first_fault(list(cases.values())):
        position, fault = found
        raise Invalid(f"entry {list(cases)[position]}: {fault}")
    return rawjson.compact(f"[{','.join(texts)}]")


def _entry(text: str) -> Entry:
    try:
        entry = Entry.model_validate(rawjson.load(text, "it"))
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None
    if ANY in entry.type:
        raise Invalid(f"the type {quoted(entry.type)} has a '*'; give each type an entry of its own")
    if entry.resource is not None or entry.window is not None:
        example_of(rawjson.members(text, "it"))
    return entry
