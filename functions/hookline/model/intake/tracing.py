"""W3C Trace Context, by which a producer's trace goes on in Hookline's log and in the partner's request."""

import re

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def traceparent_in(text: str) -> str | None:
    """Returns the text without surrounding space, if it is a well-formed `traceparent`."""
    return text.strip() if _TRACEPARENT.fullmatch(text.strip()) else None
