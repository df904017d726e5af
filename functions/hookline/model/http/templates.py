"""A custom dialect: another sender's signature and headers, as staff describe them."""

import hmac
import unicodedata
from base64 import b64encode
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from hookline.model import rawjson
from hookline.model.errors import Invalid, quoted
from hookline.model.http.headers import check_headers

CUSTOM = "custom"
MAX_BYTES = 4096
_FACTS = ("timestamp", "id", "type", "sequence", "attempt", "integration")
_BODY = "\0"
"""Marks the body's place in the signed text. Neither a template nor a fact can hold it."""


@dataclass(frozen=True)
class Template:
    signed: str
    encoding: str
    headers: Mapping[str, str]
    key: str = "text"

    def as_document(self) -> dict[str, Any]:
        unusual = {} if self.key == "text" else {"key": self.key}
        return {"signed": self.signed, "encoding": self.encoding, "headers": dict(self.headers), **unusual}

    def check(self) -> None:
        if len(rawjson.dump(self.as_document()).encode(errors="replace")) > MAX_BYTES:
            raise Invalid(f"it is larger than {MAX_BYTES:,} bytes")
        if "body" not in _fields(self.signed, "signed", ("body", *_FACTS)):
            raise Invalid("signed must include {body}, or anyone could change the body")
        used = [
            _fields(text, f"the header {quoted(name)}", ("signature", *_FACTS)) for name, text in self.headers.items()
        ]
        if not any("signature" in fields for fields in used):
            raise Invalid("no header holds {signature}")
        check_headers(self.headers)

    def fill(self, key: bytes, facts: Mapping[str, object], body: bytes) -> dict[str, str]:
        """Returns the signed headers. The body is never formatted, and a fact only once, so their braces stay text."""
        signed = self.signed.format(body=_BODY, **facts).encode().replace(_BODY.encode(), body)
        digest = hmac.digest(key, signed, "sha256")
        signature = digest.hex() if self.encoding == "hex" else b64encode(digest).decode()
        return {name: text.format(signature=signature, **facts) for name, text in self.headers.items()}


def _fields(text: str, where: str, known: Collection[str]) -> set[str]:
    if hidden := next((character for character in text if not character.isprintable()), None):
        what = "a line break" if hidden in "\r\n" else f"a {unicodedata.name(hidden, 'control character').lower()}"
        raise Invalid(f"{where} holds {what} (U+{ord(hidden):04X}), which a dialect cannot have")
    try:
        parts = [part[1:] for part in Formatter().parse(text) if part[1] is not None]
    except ValueError:
        raise Invalid(f"{where} has an unmatched brace; {{{{ and }}}} stand for braces that are text") from None
    for name, spec, conversion in parts:
        if name not in known or spec or conversion:
            field = f"{{{name}{'!' + conversion if conversion else ''}{':' + spec if spec else ''}}}"
            raise Invalid(f"{where} has the unknown field {quoted(field)}; it may have {', '.join(known)}")
    return {str(name) for name, _, _ in parts}
