"""A sheet's columns, and how each one's value is spelled in a cell. All of it follows from an import line's model."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from hookline.cli.sheets import cells, lists
from hookline.client.exporting import SPELLED
from hookline.integrations.specs import NewIntegration
from hookline.model import rawjson
from hookline.model.errors import Invalid

_YES, _NO = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
_WHOLE = re.compile(r"(-?[0-9]{1,20})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,' \xa0\u202f\u2019])[0-9]{3}(?:\1[0-9]{3}){0,5}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[0-9]+[.,]000")


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    required: bool
    types: frozenset[str]
    """The types that the value may have, as JSON Schema names them."""
    choices: tuple[str, ...]
    adapter: TypeAdapter[Any]

    def read(self, cell: str) -> dict[str, Any]:
        """Returns the cell as part of an import line. An empty cell sets nothing, like a field that is left out."""
        text, guarded = cells.read(cell)
        null = text in cells.NULLS and not guarded
        if null and "null" in self.types:
            return {self.name: None}
        if null or not (text or guarded):
            if self.required:
                raise Invalid(f"the cell is empty{'; write null to mean none' if 'null' in self.types else ''}")
            return {}
        value = self._value(text, guarded=guarded)
        self._check(value)
        return {self.name: value}

    def write(self, value: object) -> str:
        if value is None or isinstance(value, bool | int):
            return json.dumps(value)
        if isinstance(value, list):
            joined = ", ".join(map(str, value))
            splits_back = joined and lists.split(joined) == value and all(map(lists.is_plain, value))
            return cells.write(joined if splits_back and not any(map(cells.spoilt, value)) else rawjson.dump(value))
        return cells.write(value if isinstance(value, str) else rawjson.dump(value))

    def _value(self, text: str, *, guarded: bool) -> object:
        if "boolean" in self.types:
            return _yes_or_no(text)
        if "integer" in self.types:
            return _whole_number(text)
        if "array" in self.types and text.startswith("["):
            return rawjson.load(rawjson.join([("list", rawjson.value(text, "the cell"))]), "the cell")["list"]
        if "array" in self.types and text.startswith("{"):
            return lists.postgres(text)
        if "object" in self.types and (text.startswith("{") or "string" not in self.types):
            loaded = rawjson.load(text, "the cell")
            return text if self.name in SPELLED else loaded
        parts = lists.separated(text) if "array" in self.types else [text]
        if not guarded:
            for part in parts:
                cells.check_unspoilt(part)
        return parts if "array" in self.types else text.lower() if text.lower() in self.choices else text

    def _check(self, value: object) -> None:
        """Refuses a value that the field cannot take. The API would too, but it stops at a line's first fault."""
        try:
            self.adapter.validate_python(value)
        except ValidationError as error:
            raise Invalid("; ".join(map(_explain, error.errors()))) from None


@cache
def columns(model: type[BaseModel] = NewIntegration) -> dict[str, Column]:
    schema, found = model.model_json_schema(), {}
    for name, field in model.model_fields.items():
        forms = list(_forms(schema["properties"][name], schema.get("$defs", {})))
        types = frozenset(form.get("type", "string") for form in forms)
        choices = tuple(choice for form in forms for choice in form.get("enum", ()))
        found[name] = Column(name, field.is_required(), types, choices, TypeAdapter(field.rebuild_annotation()))
    return found


def _forms(schema: dict[str, Any], definitions: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "$ref" in schema:
        yield from _forms(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    elif "anyOf" in schema:
        for form in schema["anyOf"]:
            yield from _forms(form, definitions)
    else:
        yield schema


def _explain(error: Any) -> str:
    where = ".".join(f"member {part + 1}" if isinstance(part, int) else part for part in error["loc"])
    what = "unknown key" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{where}: {what}" if where else what


def _yes_or_no(text: str) -> bool:
    if text.lower() not in _YES + _NO:
        raise Invalid("the cell must be yes or no, or true or false")
    return text.lower() in _YES


def _whole_number(text: str) -> int:
    """Returns the number in a cell. Both 5,120 and 5.120 mean 5120, but 5.000 may be 5 or 5000, and is refused."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise Invalid("the last three zeros may be thousands or decimals; write the number with digits alone")
    if grouped := _GROUPED.fullmatch(text):
        return int(text.replace(grouped[1], ""))
    raise Invalid(f"the cell {cells.spoilt(text) or 'is not a whole number'}; write the number with all its digits")
