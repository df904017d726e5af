"""Checks the authorities, certificates and keys that staff give. No error quotes any of their text."""

import re
import ssl
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    load_der_private_key,
)

from hookline.egress.contexts import load_certificate
from hookline.model.errors import Invalid
from hookline.model.times import format_second_after, to_us

MAX_AUTHORITIES_LENGTH = 32_768
MAX_CHAIN_LENGTH = MAX_KEY_LENGTH = 16_384
MAX_RSA_BITS = 8192

_Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
_CERTIFICATE, _PRIVATE_KEY = "CERTIFICATE", "PRIVATE KEY"
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)
_ENCRYPTED = re.compile(r"BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4, *ENCRYPTED")
_TOO_WEAK = {
    "EE_KEY_TOO_SMALL": "client_key is too weak for TLS: RSA needs at least 2048 bits",
    "CA_KEY_TOO_SMALL": "client_cert holds an authority whose key is too weak for TLS",
    "CA_MD_TOO_WEAK": "client_cert is signed with a hash that is too weak for TLS, such as SHA-1",
}


@dataclass(frozen=True, slots=True)
class Described:
    subject: str
    """The subject's name, as RFC 4514 spells it."""
    expires_ms: int
    sha256: str
    """The fingerprint, in lower-case hex."""


def read_authorities(pem: str) -> str:
    """Returns the authorities' certificates as PEM, spelled the same way however the file was saved."""
    _check_length(pem, "ca", MAX_AUTHORITIES_LENGTH)
    if f"{_PRIVATE_KEY}-----" in pem:
        raise Invalid("ca holds a private key; give the authorities' certificates alone")
    authorities = _as_pem(_certificates(pem, "ca"))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=authorities)
    except ssl.SSLError:
        raise _damaged("ca", _CERTIFICATE) from None
    return authorities


def read_chain(pem: str) -> str:
    """Returns the chain as PEM, with the client's own certificate first. A key in the same text is left out."""
    _check_length(pem, "client_cert", MAX_CHAIN_LENGTH)
    chain = _certificates(pem, "client_cert")
    return _as_pem(sorted(chain, key=lambda one: any(other.issuer == one.subject for other in chain if other != one)))


def lock_key(chain: str, key_pem: str, passphrase: str, now_ms: int) -> str:
    """Returns the key as encrypted PKCS #8. Raises `Invalid` unless TLS can use it with `chain` now."""
    leaf = _certificates(chain, "client_cert")[0]
    if now_ms > (expires_ms := _ms(leaf.not_valid_after_utc)):
        raise Invalid(f"client_cert expired at {format_second_after(expires_ms)}")
    if now_ms < (starts_ms := _ms(leaf.not_valid_before_utc)):
        raise Invalid(f"client_cert is not valid until {format_second_after(starts_ms)}")
    encryption = BestAvailableEncryption(passphrase.encode())
    locked = _private_key(key_pem).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption).decode()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        load_certificate(context, chain + locked, passphrase)
    except ssl.SSLError as error:
        raise Invalid(_why_unusable(error)) from None
    return locked


def describe(pem: str) -> list[Described]:
    return [_described(certificate) for certificate in _certificates(pem, "the text")]


def _described(certificate: x509.Certificate) -> Described:
    subject, fingerprint = certificate.subject.rfc4514_string(), certificate.fingerprint(SHA256())
    return Described(subject, _ms(certificate.not_valid_after_utc), fingerprint.hex())


def _certificates(pem: str, field: str) -> list[x509.Certificate]:
    try:
        certificates = [x509.load_der_x509_certificate(der) for der in _blocks(pem, field, _CERTIFICATE)]
        for certificate in certificates:  # The library parses names and dates lazily, so this finds damage now.
            _ = _described(certificate), certificate.issuer, certificate.not_valid_before_utc
    except _UNREADABLE:
        raise _damaged(field, _CERTIFICATE) from None
    return certificates


def _private_key(pem: str) -> _Key:
    _check_length(pem, "client_key", MAX_KEY_LENGTH)
    if _ENCRYPTED.search(pem):
        raise Invalid("client_key is encrypted; decrypt it with: openssl pkey -in KEY.pem -out PLAIN.pem")
    der, *others = _blocks(pem, "client_key", _PRIVATE_KEY)
    if others:
        raise Invalid("client_key holds more than one private key")
    try:
        # The size is checked first, since validating a huge RSA key would outlast the request.
        key = load_der_private_key(der, None, unsafe_skip_rsa_key_validation=True)
        if not isinstance(key, _Key) or (isinstance(key, rsa.RSAPrivateKey) and key.key_size > MAX_RSA_BITS):
            raise Invalid(f"client_key must be EC, Ed25519, or RSA of up to {MAX_RSA_BITS} bits")
        load_der_private_key(der, None)
    except _UNREADABLE:
        raise Invalid("client_key holds a damaged private key, or one that is not PKCS #1, SEC1 or PKCS #8") from None
    return key


def _blocks(pem: str, field: str, kind: str) -> list[bytes]:
    """Returns the distinct PEM blocks of one kind, decoded. Unlike the libraries, it refuses a truncated block."""
    label = f"(?:[A-Z0-9]+ )?{kind}-----"
    bodies = re.findall(f"-----BEGIN {label}([^-]*)-----END {label}", pem)
    if len(re.findall(f"(?:BEGIN|END) {label}", pem)) != 2 * len(bodies):
        raise _damaged(field, kind)
    if not bodies:
        raise Invalid(f"{field} holds no {kind.lower()}: it must be PEM text, with a line -----BEGIN {kind}-----")
    try:
        return list(dict.fromkeys(b64decode("".join(body.split()), validate=True) for body in bodies))
    except ValueError:
        raise _damaged(field, kind) from None


def _why_unusable(error: ssl.SSLError) -> str:
    # OpenSSL has a slot for each type of key, so a key of the wrong type is reported as having no certificate.
    if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
        return "client_key is not the key of the certificate in client_cert"
    return _TOO_WEAK.get(error.reason, "client_cert and client_key cannot be used for TLS")


def _check_length(pem: str, field: str, most: int) -> None:
    if len(pem) > most:
        raise Invalid(f"{field} is longer than {most} characters")


def _damaged(field: str, kind: str) -> Invalid:
    return Invalid(f"{field} holds a damaged {kind.lower()}")


def _as_pem(certificates: Iterable[x509.Certificate]) -> str:
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)


def _ms(moment: datetime) -> int:
    return to_us(moment) // 1000
