"""What staff give as `ca`, `client_cert` and `client_key`."""

import hashlib
import random
import re
import ssl
import textwrap
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from hookline.integrations import certificates
from hookline.integrations.certificates import Described, describe, lock_key, read_authorities, read_chain
from hookline.model.errors import Invalid

STARTS, ENDS = datetime(2026, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)
STARTS_MS, ENDS_MS = (int(moment.timestamp()) * 1000 for moment in (STARTS, ENDS))
PKCS8, TRADITIONAL, PLAIN = PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL, NoEncryption()
EC, RSA = ec.generate_private_key(ec.SECP256R1()), rsa.generate_private_key(65537, 2048)
AUTHORITY = trustme.CA()
ROOT = AUTHORITY.cert_pem.bytes().decode()
ISSUED = AUTHORITY.create_child_ca().issue_cert("client.test")
LEAF, INTERMEDIATE = (blob.bytes().decode() for blob in ISSUED.cert_chain_pems)
KEY = ISSUED.private_key_pem.bytes().decode()
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text.replace("\n-----BEGIN", "\n\ufeff-----BEGIN"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "indented": lambda text: textwrap.indent(text, " \t"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "one line": lambda text: text.replace("\n", " ").strip(),
    "comments": lambda text: text.replace("-----BEGIN", "# Zoë's -----\nBag Attributes\n  localKeyID: 01\n-----BEGIN"),
    "twice": lambda text: text * 2,
}


def pem_of(key, form=PKCS8, encryption=PLAIN):
    return key.private_bytes(Encoding.PEM, form, encryption).decode()


def certificate_for(key):
    name = x509.Name.from_rfc4514_string(r"CN=Zoë,O=Acme\, Inc.")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, STARTS, ENDS)
    return builder.sign(EC, SHA256()).public_bytes(Encoding.PEM).decode()


def unlocked(locked):
    assert locked.startswith("-----BEGIN ENCRYPTED PRIVATE KEY-----\n")
    return pem_of(load_pem_private_key(locked.encode(), b"phrase", unsafe_skip_rsa_key_validation=True))


def without_line(text, index):
    lines = text.splitlines(keepends=True)
    del lines[index]
    return "".join(lines)


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(save):
    assert read_authorities(save(ROOT + INTERMEDIATE)) == ROOT + INTERMEDIATE
    assert read_chain(save(LEAF + KEY + INTERMEDIATE)) == LEAF + INTERMEDIATE
    locked = lock_key(LEAF + INTERMEDIATE, save(LEAF + KEY + INTERMEDIATE), "phrase", STARTS_MS)
    assert unlocked(locked) == pem_of(load_pem_private_key(KEY.encode(), None))


def test_the_clients_own_certificate_comes_first():
    assert read_chain(ROOT + INTERMEDIATE + LEAF) == LEAF + ROOT + INTERMEDIATE


@pytest.mark.parametrize(("read", "field"), [(read_authorities, "ca"), (read_chain, "client_cert")])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no certificate"),
        ("/etc/ssl/partner.pem", "holds no certificate"),
        (ROOT.replace("CERTIFICATE", "CERTIFICATE REQUEST"), "holds no certificate"),
        *((ROOT + without_line(LEAF, index), "holds a damaged certificate") for index in (0, 3, -1)),
        (without_line(LEAF, -1) + ROOT, "holds a damaged certificate"),
        (ROOT.replace("MII", "M\ud800II", 1), "holds a damaged certificate"),
        (KEY.replace("EC PRIVATE KEY", "CERTIFICATE"), "holds a damaged certificate"),
        (ROOT * 60, "is longer than"),
    ],
    ids=lambda value: str(len(value)),
)
def test_text_that_is_not_whole_certificates_is_refused(read, field, text, cause):
    with pytest.raises(Invalid, match=f"^{field} {cause}"):
        read(text)


def test_a_private_key_among_the_authorities_is_refused():
    with pytest.raises(Invalid, match="ca holds a private key"):
        read_authorities(ROOT + KEY)


@pytest.mark.parametrize(
    ("key", "form"),
    [(RSA, TRADITIONAL), (RSA, PKCS8), (EC, TRADITIONAL), (EC, PKCS8), (ed25519.Ed25519PrivateKey.generate(), PKCS8)],
)
def test_each_kind_of_key_is_locked_with_the_passphrase(key, form):
    parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
    assert unlocked(lock_key(certificate_for(key), parameters + pem_of(key, form), "phrase", ENDS_MS)) == pem_of(key)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LEAF, "holds no private key"),
        (without_line(pem_of(EC), 2), "holds a damaged private key"),
        (pem_of(RSA, PrivateFormat.OpenSSH), "holds a damaged private key, or one that is not PKCS #1"),
        (pem_of(EC, PKCS8, BestAvailableEncryption(b"x")), "is encrypted; decrypt it with: openssl pkey"),
        (pem_of(EC, TRADITIONAL, BestAvailableEncryption(b"x")), "is encrypted; decrypt it with: openssl pkey"),
        (pem_of(EC) + KEY, "holds more than one private key"),
        (KEY, "is not the key of the certificate in client_cert"),
        (pem_of(RSA), "is not the key of the certificate in client_cert"),
        (pem_of(ed448.Ed448PrivateKey.generate()), "must be EC, Ed25519, or RSA"),
        (pem_of(EC) + " " * 16_384, "is longer than 16384 characters"),
    ],
    ids=lambda value: str(len(value) // 100) if "-----" in value else value,
)
def test_a_key_that_cannot_be_used_is_refused_without_being_quoted(text, cause):
    with pytest.raises(Invalid, match=f"^client_key {cause}") as refusal:
        lock_key(certificate_for(EC), text, "phrase", STARTS_MS)
    assert not re.search(r"[\w+/]{16}", str(refusal.value))


def test_an_rsa_key_that_is_too_small_too_large_or_inconsistent_is_refused(monkeypatch):
    small, sound = rsa.generate_private_key(65537, 1024), RSA.private_numbers()
    with pytest.raises(Invalid, match="client_key is too weak"):
        lock_key(certificate_for(small), pem_of(small), "phrase", STARTS_MS)
    wrong = rsa.RSAPrivateNumbers(sound.p, sound.q, sound.d + 2, 3, 5, sound.iqmp, sound.public_numbers)
    with pytest.raises(Invalid, match="client_key holds a damaged private key"):
        lock_key(certificate_for(RSA), pem_of(wrong.private_key(unsafe_skip_rsa_key_validation=True)), "p", STARTS_MS)
    monkeypatch.setattr(certificates, "MAX_RSA_BITS", 2047)  # A key above the real limit takes minutes to make.
    with pytest.raises(Invalid, match="RSA of up to 2047 bits"):
        lock_key(certificate_for(RSA), pem_of(RSA), "phrase", STARTS_MS)


@pytest.mark.parametrize(
    ("now_ms", "cause"),
    [(ENDS_MS + 1, "expired at 2028-01-01T00:00:00Z"), (STARTS_MS - 1, "is not valid until 2026-01-01T00:00:00Z")],
)
def test_a_certificate_outside_its_dates_is_refused(now_ms, cause):
    with pytest.raises(Invalid, match=f"^client_cert {cause}$"):
        lock_key(certificate_for(EC), pem_of(EC), "phrase", now_ms)


def test_each_certificate_is_described():
    pem = certificate_for(EC)
    first, _ = describe(pem + ROOT)
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()
    assert first == Described(r"CN=Zoë,O=Acme\, Inc.", ENDS_MS, fingerprint)


@pytest.mark.filterwarnings("ignore")
def test_a_certificate_with_any_byte_changed_is_either_usable_or_refused():
    der, seeded = ssl.PEM_cert_to_DER_cert(certificate_for(EC)), random.Random(0)
    for index in range(len(der)):
        changed = der[:index] + seeded.randbytes(1) + der[index + 1 :]
        pem = f"-----BEGIN CERTIFICATE-----{b64encode(changed).decode()}-----END CERTIFICATE-----"
        with suppress(Invalid):
            describe(read_authorities(pem))[0].subject.encode()
        with suppress(Invalid):
            lock_key(read_chain(pem), pem_of(EC), "phrase", STARTS_MS)
