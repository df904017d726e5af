"""Seeded property tests for what staff and receivers give: each input is read rightly, or refused with a reason."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookline.cli import inputs
from hookline.cli.inputs import since
from hookline.integrations.access import encode_staff_headers
from hookline.integrations.policies import read_policy
from hookline.model import names, rawjson
from hookline.model.errors import Invalid
from hookline.model.event import Event, Outcome
from hookline.model.http.dialects import Dialect, signature, signing_key
from hookline.model.intake import publication
from hookline.model.partner.policy import ORDERED, UNORDERED, Policy
from hookline.model.times import format_us, parse_us, to_us
from hookline.verify import VerificationError, verify
from tests.support.fuzzing import awkward_json, awkward_text, damaged

NOW = 1_798_761_600
SECRET = "whsec_c2VjcmV0c2VjcmV0"
EVENT = {
    "type": "t",
    "integration": "acme",
    "key": "k",
    "resource": "r",
    "occurred_at": "2026-12-31T00:00:00Z",
    "window": {"from": "2027-01-01", "to": "2027-01-31"},
    "envelope": {"a": [1]},
    "data": {"b": ["c"]},
}

documents = st.sampled_from([ORDERED.as_document(), UNORDERED.as_document() | {"extends": "unordered"}])
times = st.builds(
    "{}T{}{}{}".format,
    st.sampled_from(["0000-01-01", "0001-01-01", "9999-12-31", "2027-02-29"]) | st.dates(),
    st.sampled_from(["00:00:00", "23:59:59", "23:59:60", "24:00:00"]),
    st.sampled_from(["", ".5", ".999999999", "."]),
    st.sampled_from(["Z", "z", "", "+00:00", "-10:00", "+23:59", "+24:00", "-00:99"]),
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed") / "input"


def unless_refused(read, *arguments):
    with suppress(Invalid):
        return read(*arguments)


def assert_usable(policy):
    assert read_policy(policy.as_document()) == Policy.from_document(policy.as_document()) == policy
    assert all(policy.wait_ms(made, Outcome(503), 0) >= 1000 for made in (1, policy.max_attempts))


@given(damaged(EVENT))
def test_what_is_loaded_is_what_the_standard_library_reads_and_can_be_written_again(text):
    with suppress(Invalid):
        assert json.loads(rawjson.dump(rawjson.load(text, "it")).encode()) == json.loads(text)


@given(damaged(EVENT))
def test_any_event_is_refused_or_makes_a_body_that_a_strict_parser_reads(text):
    with suppress(Invalid):
        body = Event("acme", 1, "0" * 26, 0, publication.from_request(text, "key", NOW * 1000).content).body()
        read = json.loads(body, parse_int=str, parse_float=str, parse_constant=pytest.fail)
        assert (
            json.loads(rawjson.dump(read).encode())["data"] == json.loads(text, parse_int=str, parse_float=str)["data"]
        )


@given(documents.flatmap(damaged))
def test_any_policy_is_refused_or_usable(text):
    if policy := unless_refused(lambda: read_policy(rawjson.load(text, "it"))):
        assert_usable(policy)


@given(
    st.sampled_from([*ORDERED.as_document(), "extends", "a.b", "[table]\nparallel"]),
    awkward_json | times | st.sampled_from(["inf", "0x" + "f" * 5000, "{a = 1}", "[60, 300]", '"off"', "1"]),
)
def test_any_policy_file_is_refused_or_usable(file, key, value):
    file.write_text(f"{key} = {value}\n")
    if document := unless_refused(inputs.policy, str(file)):
        assert_usable(read_policy(json.loads(json.dumps(document))))


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b" ", b"a", b"\xff", b"\0", "é\u2028é".encode()])).map(b"".join))
def test_any_file_is_refused_or_read_with_an_editors_line_numbers(file, content):
    file.write_bytes(content)
    if b"\xff" in content:
        with pytest.raises(Invalid, match="not UTF-8"):
            list(inputs.numbered_lines(file))
    else:
        lines = enumerate(content.decode().split("\n"), 1)
        assert list(inputs.numbered_lines(file)) == [(n, line.strip()) for n, line in lines if line.strip()]


@given(times | awkward_text)
def test_any_time_is_refused_or_can_be_written_again(text):
    if at_us := unless_refused(parse_us, text, "it"):
        assert at_us == parse_us(format_us(at_us), "it") == to_us(datetime.fromisoformat(text.upper()))


@given(times | awkward_text | st.builds("{}{}".format, st.integers(-1, 200_000), st.sampled_from("smhdw")))
def test_any_since_is_refused_or_is_a_time_that_the_api_reads(text):
    if moment := unless_refused(since, text):
        assert parse_us(moment.astimezone(UTC).isoformat(), "since") == to_us(moment)


@given(st.lists(st.builds("{}:{}".format, st.just("X-A") | awkward_text, st.just(" b") | awkward_text), min_size=1))
def test_any_headers_are_refused_or_safe_to_put_on_the_wire(lines):
    with suppress(Invalid):
        for name, value in json.loads(encode_staff_headers(inputs.headers(lines), "Hookline")).items():
            assert re.fullmatch(r"[!-9;-~]+: [ -~]+", f"{name}: {value}")


@given(awkward_text, st.sampled_from([names.integration_id, names.audience, names.event_type]))
def test_any_name_is_refused_or_is_short_printable_ascii(text, read):
    with suppress(Invalid):
        assert re.fullmatch("[ -~]{1,128}", read(text))


def signed(dialect, secret=SECRET):
    header = signature(dialect, [secret], "id", NOW, b"body")
    if dialect is Dialect.STANDARD:
        return {"webhook-id": "id", "webhook-timestamp": str(NOW), "webhook-signature": header}
    return {"Hookline-Signature": header}


@given(awkward_text | st.text("whsec_AQ=+/", min_size=8), st.sampled_from(Dialect))
def test_any_secret_is_refused_or_signs_what_verify_accepts(secret, dialect):
    with suppress(Invalid):
        signing_key(secret, dialect)
        verify(b"body", signed(dialect, secret), secret, now=NOW)
        with pytest.raises(VerificationError):
            verify(b"other", signed(dialect, secret), secret, now=NOW)


@given(st.sampled_from(Dialect), st.integers(0, 2), st.integers(0, 80), st.integers(0, 3), awkward_text)
def test_no_damage_to_the_headers_makes_verify_crash_or_pass_another_body(dialect, which, at, cut, damage):
    headers = signed(dialect)
    name = list(headers)[which % len(headers)]
    headers[name] = headers[name][:at] + damage + headers[name][at + cut :]
    with pytest.raises(VerificationError):
        verify(b"other", headers, SECRET, now=NOW)
