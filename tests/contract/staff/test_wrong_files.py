"""Files that staff give by mistake. Each gets one error that says what to do."""

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from tests.support import command_line, tls

hookline, save = command_line.hookline, command_line.save


@pytest.fixture(scope="module")
def binary():
    """One certificate and its key in each binary form, by the openssl command that converts it."""
    pair = tls.client_pair(trustme.CA())
    certificate = x509.load_pem_x509_certificate(pair.cert.encode())
    key = serialization.load_pem_private_key(pair.key.encode(), None)
    der, locked = serialization.Encoding.DER, serialization.BestAvailableEncryption(b"password")
    return {
        "pkcs12": pkcs12.serialize_key_and_certificates(b"client", key, certificate, None, locked),
        "x509": certificate.public_bytes(der),
        "pkey": key.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }


@pytest.mark.parametrize("form", ["pkcs12", "x509", "pkey"])
@pytest.mark.parametrize("option", ["--client-cert", "--client-key", "--ca-file"])
def test_a_binary_certificate_or_key_is_refused_with_the_command_that_converts_it(hookline, save, binary, option, form):
    ran = hookline("integration", "update", "acme", option, file := save(binary[form]))
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert ran.err.startswith(f"error: {file} must be PEM text")
    assert (f"openssl {form} " in ran.err, "save it as" in ran.err) == (True, False)


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b" \r\n\r\n\t\n"])
@pytest.mark.parametrize("command", ["integration import", "integration import --dry-run", "publish --file"])
def test_an_empty_file_is_refused(hookline, save, command, content):
    ran = hookline(*command.split(), file := save(content))
    assert (ran.code, ran.out, ran.err) == (1, "", f"error: {file} holds nothing\n")


@pytest.mark.parametrize("sheet", ["id,url", "id;name;url\r\n;;\r\n\r\n", "id,url\nid,url\n"])
def test_a_sheet_with_only_its_header_is_refused(hookline, save, sheet):
    ran = hookline("integration", "import", file := save(sheet))
    assert (ran.code, ran.err.splitlines()[0]) == (1, f"{file}, row 1: the sheet holds nothing below this header")
