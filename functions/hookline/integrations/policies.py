"""Reads a policy as staff write it: a preset's name, or changes to a preset.

`PolicyChanges` alone states each key's type, range and meaning. OpenAPI and the error messages are both made from it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt, ValidationError

from hookline.model.errors import Invalid, quoted
from hookline.model.partner.policy import MAX_PARALLEL, MAX_TIMEOUT_SECONDS, OFF, PRESETS, Policy, usual_check

_MAX_WAIT_SECONDS = 30 * 24 * 3600


def _key(meaning: str) -> Any:
    """Returns an optional field. Its default is a factory so that the schema shows none, as the preset gives it."""
    return Field(default_factory=lambda: None, description=meaning)


def _off(value: object) -> None:
    if not (value is None or value is False or value == OFF):  # A `Literal` would take 0 for false.
        raise ValueError(f"not {OFF}")


Preset = Literal["ordered", "unordered", "per-resource", "cautious"]
_Off = Annotated[None, BeforeValidator(_off, json_schema_input_type=Literal["off", False] | None)]
_Parallel = Annotated[StrictInt, Field(ge=1, le=MAX_PARALLEL)]
_Attempts = Annotated[StrictInt, Field(ge=1, le=100)]
_Failures = Annotated[StrictInt, Field(ge=1, le=1_000_000)]
_Timeout = Annotated[StrictInt, Field(ge=1, le=MAX_TIMEOUT_SECONDS)]
_Seconds = Annotated[StrictInt, Field(ge=0, le=_MAX_WAIT_SECONDS)]
_Wait = Annotated[StrictInt, Field(ge=1, le=_MAX_WAIT_SECONDS)]
_Waits = Annotated[tuple[_Wait, ...], Field(min_length=1, max_length=100)]
_TwoWaits = Annotated[tuple[_Wait, ...], Field(min_length=2, max_length=2)]
_BatchSize = Annotated[StrictInt, Field(ge=1, le=500)]
_BatchBytes = Annotated[StrictInt, Field(ge=1, le=1024 * 1024)]
_KeptBytes = Annotated[StrictInt, Field(ge=0, le=2048)]
_Rate = Annotated[float, Field(strict=True, ge=0.1, le=1000)]
_Statuses = Annotated[tuple[Annotated[StrictInt, Field(ge=400, le=499)], ...], Field(max_length=100)]


class PolicyChanges(BaseModel):
    """The values of a policy file. A key that is left out has the value of the preset that `extends` names."""

    model_config = ConfigDict(extra="forbid")

    extends: Preset = Field("ordered", description="The preset to start from")
    ordered: StrictBool = _key("Whether each event waits until the one before it has ended")
    parallel: _Parallel = _key("The most requests on their way at once; 1 if ordered by feed")
    retry_waits_seconds: _Waits = _key("The wait after each failed attempt; the last repeats")
    max_attempts: _Attempts = _key("An event is dead once this many attempts have failed")
    timeout_seconds: _Timeout = _key("For DNS, connecting, TLS and the answer's headers together")
    retry_statuses: _Statuses | Literal["all"] = _key("The 4xx statuses that are retried")
    retry_after_seconds: _TwoWaits | _Off = _key("The least and the most wait that a 429's Retry-After may set")
    pause_after_failures: _Failures | _Off = _key("A pause needs this many failures in a row; off never pauses")
    pause_after_seconds: _Seconds | _Off = _key("A pause also needs this long without a 2xx; off never pauses")
    ping_every_seconds: _Wait = _key("How often a paused integration is pinged")
    supersede: StrictBool = _key("Whether a state event replaces the pending ones that it makes obsolete")
    check_after_refusals: _Failures | _Off = _key(
        "A ping checks the endpoint once this many events in a row have died of a 4xx; off turns every check off"
    )
    order_by: Literal["feed", "resource"] = _key("Whether an ordered feed keeps order as a whole, or for each resource")
    batch_size: _BatchSize = _key("The most events in one request; above 1, every body is a list")
    batch_bytes: _BatchBytes = _key("The most bytes in the body of a batch; a lone event always goes")
    rate_per_second: _Rate | _Off = _key("The most requests that start in a second, evenly spaced")
    pause_after_refusals: _Failures | _Off = _key("Pauses once this many events in a row have died of a 4xx")
    keep_response_bytes: _KeptBytes = _key("How much of a failed attempt's answer to keep")


def read_policy(document: str | Mapping[str, Any] | PolicyChanges) -> Policy:
    changes = read_changes(document)
    values = changes.model_dump(exclude_unset=True, exclude={"extends"})
    if "retry_statuses" in values:
        values.setdefault("check_after_refusals", usual_check(values["retry_statuses"]))
    policy = replace(PRESETS[changes.extends], **values)
    if policy.contradiction:
        raise Invalid(f"policy: {policy.contradiction}")
    if policy.retry_after_seconds and policy.retry_after_seconds[0] > policy.retry_after_seconds[1]:
        raise Invalid("policy: retry_after_seconds must be [least, most]")
    if (policy.pause_after_failures is None) != (policy.pause_after_seconds is None):
        if any(values.get(key) is not None for key in ("pause_after_failures", "pause_after_seconds")):
            raise Invalid("policy: pausing needs both pause_after_failures and pause_after_seconds")
        return replace(policy, pause_after_failures=None, pause_after_seconds=None)
    return policy


def read_changes(document: object) -> PolicyChanges:
    """Returns the changes, with each key checked by itself. `read_policy` also checks keys against each other."""
    given = {"extends": document} if isinstance(document, str) else document
    try:
        return PolicyChanges.model_validate(given)
    except ValidationError as error:
        raise Invalid(f"policy: {_explain(error.errors()[0])}") from None


def shown_schema() -> dict[str, Any]:
    """Returns the schema of a policy as it is read back, with every key."""
    keys = {key: schema for key, schema in _schemas().items() if key != "extends"}
    return {"type": "object", "properties": keys, "required": list(keys)}


@cache
def _schemas() -> dict[str, Any]:
    return dict(PolicyChanges.model_json_schema()["properties"])


def _explain(error: Mapping[str, Any]) -> str:
    """Returns a message with the key's whole range and forms, since pydantic names only the bound that was crossed."""
    if not error["loc"]:
        return "must be a preset's name, or an object with a policy's keys"
    key, value = str(error["loc"][0]), error["input"]
    if key not in _schemas():
        return f"unknown key {quoted(key)}"
    form, *others = _schemas()[key].get("anyOf", [_schemas()[key]])
    otherwise = f" (or {others[0].get('const', OFF)!r})" if others else ""
    if form["type"] == "boolean":
        return f"{key} must be true or false"
    if "enum" in form:
        return f"{key} must be {' or '.join(map(repr, form['enum']))}, not {quoted(str(value))}"
    if form["type"] == "array" and not isinstance(error["loc"][-1], int):
        fewest, most = form.get("minItems", 0), form["maxItems"]
        return f"{key} must be a list of {most if fewest == most else f'{fewest} to {most}'} numbers{otherwise}"
    number = form.get("items", form)
    given = f"the text {quoted(value)}" if isinstance(value, str) else quoted(str(value))
    kind = "whole numbers" if number["type"] == "integer" else "numbers"
    return f"{key} takes {kind} from {number['minimum']} to {number['maximum']}{otherwise}, not {given}"
