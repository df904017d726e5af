"""Which headers staff may have a request carry."""

import re
from collections.abc import Iterable, Mapping

from hookline.model.errors import Invalid, quoted

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
_RESERVED = (
    *("accept", "content-type", "host", "content-length", "content-encoding", "transfer-encoding"),
    *("connection", "expect", "te", "trailer", "upgrade"),
)


def check_headers(headers: Mapping[str, str], also_reserved: Iterable[str] = ()) -> None:
    """Raises `Invalid` for a header that may not be sent. No error quotes a value, which may be a secret."""
    taken = {name.lower() for name in (*_RESERVED, *also_reserved)}
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise Invalid("a header's name is empty or holds a character that HTTP does not allow")
        if name.lower() in taken:
            raise Invalid(f"the header {quoted(name)} is set by Hookline, or given twice")
        if not _VALUE.fullmatch(value):
            raise Invalid(f"the value of the header {quoted(name)} must be printable ASCII on one line")
        taken.add(name.lower())
