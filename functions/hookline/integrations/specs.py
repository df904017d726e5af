"""The models of an integration's settings, for the bodies of the staff routes and the lines of an import."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
)

from hookline.integrations.policies import PolicyChanges, Preset, read_changes
from hookline.model import names, rawjson
from hookline.model.errors import Invalid, explain, quoted
from hookline.model.http.dialects import Dialect
from hookline.model.http.templates import Template
from hookline.model.partner.shape import Body, IdFormat

MAX_AUDIENCES = 5000
MAX_SEQUENCE = 2**52  # This leaves room below 2**53, past which JavaScript receivers would misread a sequence.


def _as_text(value: object) -> object:
    return value if value is None or isinstance(value, str) else rawjson.dump(value)


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise Invalid("contact: it holds a line break or a control character")
    return text


_Contact = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500), AfterValidator(_one_line)
]
_JsonText = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=dict[str, Any] | str)]
"""A JSON object, or a string that holds one. Numbers in the string keep their spelling."""
_Name = Annotated[str, Field(min_length=1, max_length=200)]
Audiences = Annotated[list[Annotated[str, AfterValidator(names.audience)]], Field(max_length=MAX_AUDIENCES)]
EventTypes = Annotated[list[Annotated[str, AfterValidator(names.event_type)]], Field(max_length=200)]
Url = Annotated[str, AfterValidator(str.strip)]
_Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1024)]
_Policy = Annotated[
    PolicyChanges,
    BeforeValidator(read_changes, json_schema_input_type=Preset | PolicyChanges),
    Field(description="A preset's name, or the values of a policy file"),
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class CustomDialect(Strict):
    """A custom signature. Its templates may use {timestamp}, {id}, {type}, {sequence}, {attempt} and {integration}."""

    signed: str = Field("{body}", description="What the HMAC-SHA256 covers. It must include {body}")
    encoding: Literal["hex", "base64"] = "hex"
    headers: dict[str, str] = Field(description="One of them must include {signature}")
    key: Literal["text", "base64"] = Field("text", description="`base64` decodes the secret, less any `whsec_`")

    @property
    def template(self) -> Template:
        return Template(self.signed, self.encoding, self.headers, self.key)


def read_dialect(given: object) -> Dialect | CustomDialect:
    if isinstance(given, str) and given in list(Dialect):
        return Dialect(given)
    if not isinstance(given, Mapping | CustomDialect):
        raise Invalid(f"dialect: must be {', '.join(Dialect)} or a dialect file's values, not {quoted(str(given))}")
    try:
        custom = CustomDialect.model_validate(given)
        custom.template.check()
    except (ValidationError, Invalid) as error:
        raise Invalid(f"dialect: {error if isinstance(error, Invalid) else explain(error.errors())}") from None
    return custom


_FieldName = Annotated[str, Field(pattern=r"^[!-~]{1,100}$")]


class OAuth(Strict):
    """The values of an OAuth file, for the client credentials grant."""

    token_url: Url
    client_id: _Line
    client_secret: _Line | None = Field(None, repr=False, description="Never read back. Left out, the stored one stays")
    scope: _Line | None = Field(None, description="Several are separated by spaces")
    audience: _Line | None = None
    client_auth: Literal["basic", "post"] = "basic"
    form: dict[_FieldName, _Line] = Field({}, max_length=20, description="Further fields of the token request")

    @field_validator("form")
    @classmethod
    def _adds_only(cls, form: dict[str, str]) -> dict[str, str]:
        if ours := sorted(form.keys() & {"grant_type", "client_id", "client_secret", "scope", "audience"}):
            raise Invalid(f"it cannot replace {ours[0]}")
        return form


def read_oauth(given: object) -> OAuth:
    try:
        return OAuth.model_validate(given)
    except ValidationError as error:
        raise Invalid(f"oauth: {explain(error.errors())}") from None


class Changes(Strict):
    """Changes to an integration's settings. A field that is left out stays as it is."""

    name: _Name | None = None
    contact: _Contact | None = Field(None, description="Whom to tell of trouble. Alerts carry it; null removes it")
    url: Url | None = Field(None, description="null removes the URL, which disconnects the integration")
    url_set_by: Literal["staff", "partner"] | None = Field(
        None, description="A partner's URL cannot reach allow_networks. Left out, a new URL is staff's"
    )
    policy: _Policy | None = None
    dialect: Annotated[Dialect | CustomDialect, BeforeValidator(read_dialect)] | None = None
    event_types: EventTypes | None = Field(None, description='A trailing * matches any rest; ["*"] is every type')
    allowed_types: EventTypes | None = Field(
        None, description="The most that the partner may choose; null makes it the event types that staff last gave"
    )
    filter: _JsonText | None = Field(None, description="An EventBridge pattern that events must match; null removes it")
    audiences: Audiences | None = None
    headers: dict[str, str] | None = Field(None, repr=False, description="Replaces all staff headers")
    id_format: IdFormat | None = None
    body: Body | None = Field(None, description="`data` sends each event's data alone")
    extra: _JsonText | None = Field(None, description="Constant members of every body; null removes them")
    oauth: OAuth | None = Field(None, description="null removes it")
    ca: str | None = Field(
        None, description="PEM text: the authorities to trust instead of the public ones; null removes them"
    )
    client_cert: str | None = Field(None, description="PEM text, with any intermediates; null removes it and its key")
    client_key: str | None = Field(None, repr=False, description="PEM text, never read back")

    @property
    def given_dialect(self) -> Dialect | Template | None:
        return self.dialect.template if isinstance(self.dialect, CustomDialect) else self.dialect

    def gives(self, field: str) -> bool:
        """Returns whether the request gave this field, even as null."""
        return field in self.model_fields_set


class Update(Changes):
    force: bool = Field(False, description="Goes ahead with a change that looks like a slip")


class NewIntegration(Changes):
    """The settings of a new integration. Its secret and API key are generated unless you give them."""

    id: Annotated[str, AfterValidator(names.integration_id)]
    url: Url | None = Field(description="null makes a disconnected integration")
    secret: str | None = Field(None, repr=False)
    api_key: str | None = Field(None, repr=False)
    next_sequence: int = Field(1, ge=1, le=MAX_SEQUENCE, description="Left out, an id that was deleted continues")
    held: bool = False
