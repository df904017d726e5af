"""Seeded property tests for the parsers that Hookline wrote itself. Bad input may raise `Invalid`, and nothing else."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import format_datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hookline.model import rawjson
from hookline.model.errors import Invalid
from hookline.model.event import Event
from hookline.model.http.addresses import parse_url
from hookline.model.intake import publication
from hookline.model.partner.policy import retry_after_ms
from hookline.model.times import format_us, parse_us, to_us
from tests.support.doubles import bus_event
from tests.support.fuzzing import any_text

NOW_MS = 1_798_761_600_000

space = st.text(" \t\r\n", max_size=2)
numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?", fullmatch=True)
strings = st.builds(json.dumps, st.text() | st.text('"\\{}[],:'), ensure_ascii=st.booleans())


def spelled_object(pairs, gap):
    return (
        "{"
        + gap
        + f"{gap},{gap}".join(f"{json.dumps(name)}{gap}:{gap}{raw}" for name, raw in pairs.items())
        + gap
        + "}"
    )


def spelled_list(items, gap):
    return "[" + gap + f"{gap},{gap}".join(items) + gap + "]"


json_text = st.recursive(
    numbers | strings | st.sampled_from(["true", "false", "null"]),
    lambda inner: (
        st.builds(spelled_list, st.lists(inner, max_size=4), space)
        | st.builds(spelled_object, st.dictionaries(st.text(max_size=4), inner, max_size=4), space)
    ),
    max_leaves=8,
)


def read(detail):
    return publication.from_bus(bus_event("id", "t", detail, NOW_MS), NOW_MS)


def body_of(detail):
    return Event("acme", 1, "0" * 26, NOW_MS, read(detail).content).body()


def depth_of(value):
    inner = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inner), default=0) if isinstance(inner, list) else 0


@given(st.dictionaries(st.text(max_size=6), json_text, max_size=4), space)
def test_members_and_elements_keep_each_values_own_text(pairs, gap):
    assert rawjson.members(gap + spelled_object(pairs, gap) + gap, "it") == pairs
    assert rawjson.elements(spelled_list(pairs.values(), gap), "it") == list(pairs.values())


@given(json_text)
def test_depth_ignores_brackets_in_strings(text):
    assert rawjson.depth(text) == depth_of(json.loads(text))


@given(json_text, st.integers(0, 200), st.text('"\\{}[],: 0e-', max_size=2))
def test_damaged_json_is_accepted_exactly_when_the_standard_library_accepts_it(text, at, damage):
    at %= len(text) + 1
    damaged = text[:at] + damage + text[at + 1 :]
    try:
        json.loads(damaged)
    except ValueError:
        with pytest.raises(Invalid):
            rawjson.value(damaged, "it")
    else:
        assert rawjson.value(damaged, "it") == damaged.strip(rawjson.WHITESPACE)


@given(st.lists(json_text, max_size=3), st.booleans(), st.integers(0, 200), st.text('"\\{}[],: 0e-', max_size=2))
def test_damaged_json_is_taken_apart_exactly_when_the_standard_library_can(items, named, at, damage):
    text = spelled_object(dict(zip("abc", items, strict=False)), "") if named else spelled_list(items, "")
    at %= len(text) + 1
    damaged = text[:at] + damage + text[at + 1 :]
    expected = found = None
    with suppress(ValueError):
        expected = json.loads(damaged)
    with suppress(Invalid):
        if named:
            found = {name: json.loads(raw) for name, raw in rawjson.members(damaged, "it").items()}
        else:
            found = [json.loads(raw) for raw in rawjson.elements(damaged, "it")]
    assert found == (expected if isinstance(expected, dict if named else list) else None)


def test_a_list_over_its_limit_is_refused_without_reading_the_rest():
    assert rawjson.elements("[1, 2]", "it", limit=2) == ["1", "2"]
    with pytest.raises(Invalid, match="at most 2 elements"):
        rawjson.elements("[1, 2, 3, this is never reached", "it", limit=2)


@given(json_text, st.booleans())
def test_a_payload_reaches_the_body_as_it_was_spelled(text, as_string):
    field = f'"data_json":{json.dumps(text)}' if as_string else f'"data":{text}'
    assert body_of(f'{{"integration":"acme",{field}}}').endswith(f',"data":{text}}}'.encode())


FIELDS = ["audience", "data_json", "key", "occurred_at", "resource", "window", "envelope", "integration", "data"]


@given(st.dictionaries(st.sampled_from(FIELDS), json_text | st.builds(json.dumps, any_text), max_size=2))
def test_any_detail_is_refused_or_makes_a_valid_body(fields):
    with suppress(Invalid):
        body = json.loads(body_of(spelled_object({"integration": '"acme"', "data": "1"} | fields, "")))
        assert (body["sequence"], body["type"], list(body)[-1]) == (1, "t", "data")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"audience": "all"}, "exactly one of integration and audience"),
        ({"data_json": "1"}, "exactly one of data and data_json"),
        ({"resouce": "r"}, "unknown field 'resouce'"),
        ({"resource": 7}, "resource must be a string"),
        ({"key": "k" * 257}, "longer than 256"),
        ({"key": "\ud800"}, "surrogate"),
        ({"envelope": {"sequence": 1}}, "cannot replace 'sequence'"),
        ({"occurred_at": "2027-01-01T00:05:00.000001Z"}, "5 minutes ahead"),
        ({"occurred_at": "2026-01-01T00:00:00"}, "RFC 3339"),
        ({"occurred_at": "0001-01-01T00:00:00+01:00"}, "RFC 3339"),
        ({"window": {"from": "2027-01-02", "to": "2027-01-01"}}, "ends before it begins"),
        ({"window": {"from": "2027-02-30", "to": "2027-03-01"}}, "window.from must be a date"),
    ],
)
def test_a_refusal_names_its_cause(fields, reason):
    with pytest.raises(Invalid, match=reason):
        read({"integration": "acme", "data": 1} | fields)


@pytest.mark.parametrize("event_type", ["ping", "a\r\nb", "é", " a", ""])
def test_a_type_that_is_reserved_or_unsafe_in_a_header_is_refused(event_type):
    with pytest.raises(Invalid, match="type"):
        publication.from_bus(bus_event("id", event_type, {"integration": "acme", "data": 1}, NOW_MS), NOW_MS)


def test_the_limits_are_256_kib_and_64_levels_exactly():
    room = 256 * 1024 - len(body_of({"integration": "acme", "data": ""}))
    assert len(body_of({"integration": "acme", "data": "x" * room})) == 256 * 1024
    assert depth_of(json.loads(body_of({"integration": "acme", "data_json": "[" * 63 + "]" * 63}))) == 64
    for fields, reason in (
        ({"data": "x" * (room + 1)}, "too large"),
        ({"data_json": "[" * 64 + "]" * 64}, "64 levels"),
    ):
        with pytest.raises(Invalid, match=reason):
            read({"integration": "acme", **fields})


ESCAPES = st.sampled_from(
    [r"\ud83d", r"\uDBFF", r"\ude00", r"\uDC00", r"\ud7ff", r"\ue000", r"\\", r"\"", "ud83d", "😀"]
)
PLACES = {
    "data": lambda string: f'"data":{{"note":[{string}]}}',
    "a name in data": lambda string: f'"data":{{{string}:1}}',
    "data_json": lambda string: f'"data_json":{json.dumps(f"[{string}]")}',
    "envelope": lambda string: f'"data":1,"envelope":{{"note":{string}}}',
    "a name in envelope": lambda string: f'"data":1,"envelope":{{{string}:1}}',
    "resource": lambda string: f'"data":1,"resource":{string}',
}


@given(st.lists(ESCAPES, min_size=1, max_size=4).map("".join), st.sampled_from(list(PLACES)))
@example(r"cut \ud83d", "data_json")
@example(r"\ud83d\ude00 \\ud83d", "data")
@example(r"\ud83d\\\ude00", "data")
def test_an_escaped_surrogate_is_refused_exactly_when_it_is_half_of_a_pair(escapes, place):
    string = f'"{escapes}"'
    detail = f'{{"integration":"acme",{PLACES[place](string)}}}'
    if any("\ud800" <= char <= "\udfff" for char in json.loads(string)):
        with pytest.raises(Invalid, match="half of a surrogate pair"):
            read(detail)
    else:
        assert json.dumps(json.loads(string)) in json.dumps(json.loads(body_of(detail)))


def test_a_state_providers_answer_is_held_to_the_same_rule():
    with pytest.raises(Invalid, match="half of a surrogate pair"):
        publication.read_payload(rawjson.members(r'{"data": "cut \ud83d"}', "the answer"), {})


def test_a_number_too_long_for_python_is_still_only_text():
    assert body_of({"integration": "acme", "data_json": "9" * 10_000}).endswith(b"9" * 10_000 + b"}")


@given(st.datetimes(datetime.min.replace(year=2), timezones=st.just(UTC)))  # noqa: DTZ901
def test_times_survive_to_the_microsecond(moment):
    assert parse_us(format_us(to_us(moment)), "it") == parse_us(moment.isoformat(), "it") == to_us(moment)


@given(
    st.sampled_from(["", "https://", "http://a", "https://u:p@h/", "https://["]),
    any_text | st.text("aß.:/@[]%?#_-0 \\"),
)
def test_any_url_is_refused_or_safe_to_put_on_the_wire(start, rest):
    try:
        endpoint = parse_url(start + rest)
    except Invalid:
        return
    on_the_wire = endpoint.host_header + endpoint.target
    assert all("!" <= char <= "~" for char in on_the_wire)
    assert (endpoint.target[0], 0 < endpoint.port < 65536) == ("/", True)
    endpoint.host.encode("idna")


@given(st.integers(0, 10**12), st.datetimes(datetime(1970, 1, 1), timezones=st.just(UTC)), space)  # noqa: DTZ001
def test_retry_after_reads_seconds_and_dates(seconds, moment, gap):
    moment = moment.replace(microsecond=0)
    assert retry_after_ms(f"{gap}{seconds}{gap}", NOW_MS) == seconds * 1000
    assert retry_after_ms(format_datetime(moment, usegmt=True), NOW_MS) == to_us(moment) // 1000 - NOW_MS


@given(
    any_text
    | st.from_regex(r"(Fri, )?[0-9]{1,3} (Jan|Dec) [0-9]{1,20} [0-9:.]{1,9} (GMT|[+-][0-9]{1,20})", fullmatch=True)
)
def test_any_retry_after_is_a_number_or_unreadable(header):
    assert isinstance(retry_after_ms(header, NOW_MS), int | None)


@pytest.mark.parametrize("header", ["-5", "1.", "1e3", "nan", "٣", "", "9" * 5000, "60, 60"])
def test_what_only_looks_like_seconds_is_unreadable(header):
    assert retry_after_ms(header, NOW_MS) is None
