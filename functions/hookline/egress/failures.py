"""Why a request got no answer, in our own words: a library's message may quote the URL, or what the peer sent."""

import os
import ssl

from requests import RequestException
from urllib3.exceptions import HTTPError

from hookline.egress.wire import MAX_HEAD_BYTES, HeadTooLong
from hookline.model.event import Outcome, Timeout
from hookline.model.partner.request import Request

_REFUSALS = {
    "UNKNOWN_CA": "unknown authority",
    "CERTIFICATE_EXPIRED": "expired",
    "CERTIFICATE_REVOKED": "revoked",
    **dict.fromkeys(("UNSUPPORTED_CERTIFICATE", "CERTIFICATE_REQUIRED"), "wrong kind"),
    **dict.fromkeys(("BAD_CERTIFICATE", "CERTIFICATE_UNKNOWN"), "no reason given"),
    "DECRYPT_ERROR": "bad signature",
}
"""The alerts with which a server turns a client away."""


def outcome_of(error: BaseException | None, request: Request) -> Outcome:
    while isinstance(error, RequestException | HTTPError):
        error = error.__context__
    if isinstance(error, TimeoutError):
        return Outcome(error=f"timeout: no answer within {request.timeout_seconds:g} s", timeout=Timeout.ENDPOINT)
    return Outcome(error=_describe(error, request))


def _describe(error: BaseException | None, request: Request) -> str:
    has_certificate = bool(request.endpoint.tls and request.trust and request.trust.certificate)
    match error:
        case ssl.SSLCertVerificationError():
            return f"TLS error: {error.verify_message}"
        case ConnectionResetError() | BrokenPipeError() | ssl.SSLEOFError() if has_certificate:
            # Some servers send no alert, and in TLS 1.3 a reset can overtake one.
            return "TLS error: the endpoint hung up without an answer, and may have refused the client certificate"
        case ssl.SSLError():
            return f"TLS error: {_tls_cause(error.reason, has_certificate)}"
        case OSError(errno=int(number)):
            return f"connection error: {os.strerror(number).lower()}"
        case OSError():
            return "connection error: closed without an answer"
        case HeadTooLong():
            return f"protocol error: the answer's headers are longer than {MAX_HEAD_BYTES // 1024} KiB"
    return "protocol error: the answer is not HTTP"


def _tls_cause(reason: str | None, has_certificate: bool) -> str:
    alert = (reason or "").partition("_ALERT_")[2]
    if alert in _REFUSALS and has_certificate:
        return f"the endpoint refused the client certificate ({_REFUSALS[alert]})"
    if alert in _REFUSALS and alert != "DECRYPT_ERROR":
        return "the endpoint demands a client certificate"
    if alert == "HANDSHAKE_FAILURE":  # TLS 1.2 has no alert of its own for a missing certificate.
        wanted = "another" if has_certificate else "a"
        return f"the endpoint refused the handshake: it demands {wanted} client certificate, or shares no cipher"
    return reason or "the handshake failed"
