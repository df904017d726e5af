import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hookline.verify
from hookline.model.http.dialects import Dialect, signature
from hookline.verify import VerificationError, verify

# From a public ChatBeds receiver's tests.
SECRET, AT = "whsec_test_secret_for_docs", 1791608987
BODY = b'{"id":"c8839bfe-aa2f-4ac4-9847-d30e112516d6","type":"reservation.created"}'
SIGNED = f"t={AT},v1=6a3e3fbc70884d929d4e1aa13728bd3df7d6d1369d41214bed413987e8bc3085"

# From the tests of the Standard Webhooks reference libraries.
STANDARD_SECRET, STANDARD_BODY = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
STANDARD = {
    "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
    "webhook-timestamp": "1614265330",
    "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
}


def refusal(*arguments, **options):
    try:
        verify(*arguments, **options)
    except VerificationError as error:
        return str(error)
    return None


def test_the_published_vectors_hold():
    assert (
        signature(Dialect.FULL, [SECRET], "", AT, BODY) == signature(Dialect.COMPACT, [SECRET], "", AT, BODY) == SIGNED
    )
    signed = signature(Dialect.STANDARD, [STANDARD_SECRET], STANDARD["webhook-id"], 1614265330, STANDARD_BODY)
    assert signed == STANDARD["webhook-signature"]


@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_verify_takes_any_brand_header_case_and_number_of_secrets(case):
    for name in ("X-ChatBeds-Signature", "Hookline-Signature", "Webhook-Signature"):
        assert refusal(BODY, {case(name): SIGNED}, ["another", SECRET], now=AT) is None
    headers = {case(name): value for name, value in STANDARD.items()}
    assert refusal(STANDARD_BODY, headers, ["not base64!", STANDARD_SECRET], now=1614265330) is None
    assert refusal(STANDARD_BODY + b" ", headers, STANDARD_SECRET, now=1614265330) == "no signature matches"


@pytest.mark.parametrize(("offset", "fresh"), [(-301, False), (-300, True), (300, True), (301, False)])
def test_the_tolerance_holds_both_ways(offset, fresh):
    assert (refusal(BODY, {"Hookline-Signature": SIGNED}, SECRET, now=AT + offset) is None) == fresh


@pytest.mark.parametrize("secrets", ["", [], ["", SECRET]])
def test_an_empty_secret_is_the_receivers_mistake(secrets):
    with pytest.raises(ValueError, match="empty"):
        verify(BODY, {"Hookline-Signature": SIGNED}, secrets, now=AT)


noise = st.text(st.characters(exclude_categories=())) | st.text("tv1=, 09é")


@given(st.dictionaries(st.sampled_from([*STANDARD, "x-a-signature"]), noise | noise.map(f"t={AT},v1=".__add__)))
def test_no_made_up_header_passes_or_crashes(headers):
    assert refusal(BODY, headers, [SECRET, STANDARD_SECRET], now=AT)


@given(st.binary(), st.lists(st.binary(min_size=32, max_size=32), min_size=1, max_size=2), st.sampled_from(Dialect))
def test_whatever_is_signed_verifies_with_each_secret_until_it_is_changed(body, keys, dialect):
    secrets = ["whsec_" + key.hex() for key in keys]
    signed = signature(dialect, secrets, "id", AT, body)
    standard = {"webhook-id": "id", "webhook-timestamp": str(AT), "webhook-signature": signed}
    headers = standard if dialect is Dialect.STANDARD else {"X-Hookline-Signature": signed}
    for secret in secrets:
        assert (refusal(body, headers, secret, now=AT), refusal(body + b"x", headers, secret, now=AT)) == (
            None,
            "no signature matches",
        )


def test_verify_needs_only_the_standard_library():
    assert subprocess.run([sys.executable, "-I", "-S", hookline.verify.__file__]).returncode == 0
