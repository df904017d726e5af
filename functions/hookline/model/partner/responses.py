"""What is kept of the answer to a failed attempt. Error pages often quote the request, credentials and all."""

from base64 import b64decode
from codecs import getincrementaldecoder
from dataclasses import replace

from hookline.model.event import Outcome
from hookline.model.partner.request import Destination, Request

_SHORTEST_SECRET = 8
"""A header's shorter value, such as `v2`, is no credential, and would be found all over the text."""


def asking_for_it(request: Request, to: Destination) -> Request:
    """Returns the request, set to read the answer. It reads past the limit, to find a credential that spans it."""
    if not to.keep_bytes:
        return request
    return replace(request, read_bytes=to.keep_bytes + max(map(len, _credentials(to)), default=0), reads_success=False)


def kept(outcome: Outcome, to: Destination) -> Outcome:
    """Returns the outcome with the text to store, in which credentials are blotted out."""
    if not to.keep_bytes or outcome.status is None or outcome.ok:
        return outcome
    body = outcome.body
    for credential in _credentials(to):
        body = body.replace(credential, b"*" * len(credential))
    # This decoder holds back a character that the cut has split.
    return replace(outcome, body=b"", response=getincrementaldecoder("utf-8")("replace").decode(body[: to.keep_bytes]))


def _credentials(to: Destination) -> list[bytes]:
    basic = (to.endpoint.basic_auth or "").removeprefix("Basic ")
    # After a scheme such as `Bearer`, the credential is the last word.
    words = (value.rpartition(" ")[2] for value in to.headers.values())
    texts = [*to.secrets, *to.headers.values(), *words, to.token or "", basic]
    found = [*(text.encode() for text in texts), b64decode(basic).partition(b":")[2]]
    return [each for each in found if len(each) >= _SHORTEST_SECRET]
