"""Filters against AWS's documented behaviour, and against moto's matcher on random patterns and events."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from moto.events.models import EventPattern

from hookline.model.errors import Invalid
from hookline.model.event import Content
from hookline.model.intake.publication import read_payload
from hookline.model.partner.filters import read_filter


def spelled(value):
    return value if isinstance(value, str) else json.dumps(value)


def matches(pattern, data, type="booking.created", resource=None, **envelope):
    """A pattern or data that is a `str` is JSON already. The payload is one that publishing accepts."""
    payload = read_payload({"data": spelled(data)}, {name: json.dumps(value) for name, value in envelope.items()})
    return read_filter(spelled(pattern)).matches(Content(type, 0, payload, resource))


ABSENT = {"exists": False}

# From "Comparison operators", "Arrays" and "Matching null values and empty strings" in EventBridge's user guide, and
# the README of AWS's matcher, event-ruler. A row is a field's list, values that match, and values that do not.
OPERATORS = [
    (["Alice"], ["Alice", ["Bob", "Alice"], [["Bob"], [["Alice"]]]], ["alice", "Alice ", ["Bob"], [], {"a": "Alice"}]),
    (["Credit", "Debit"], ["Credit", "Debit"], ["Cash"]),
    ([""], [""], [None, " "]),
    ([None], [None, [None]], ["", "null", 0, False, [], {}]),
    ([True], [True], ["true", 1, False]),
    ([0, 1], [0, 1], ["1", True, False]),
    ([{"prefix": "us-"}], ["us-east-1", "us-", ["eu-west-1", "us-west-2"]], ["US-east-1", "aus-", None]),
    ([{"prefix": "2017"}], ["2017-10-02"], [2017]),
    ([{"suffix": ".png"}], ["a.png"], ["a.png.txt", "apng", 5]),
    ([{"numeric": [">", 0, "<=", 5]}], [5, 0.001, [9, 3]], [0, 5.001, "3", True, None, [-1, 9]]),
    ([{"numeric": ["<", 10]}], [9.99, -11], [10]),
    ([{"numeric": ["=", 3.018e2]}], [301.8], [301.81]),
    ([{"numeric": [">=", 5, "<=", 5]}], [5], [4, 6]),
    ([{"exists": True}], ["", 0, False, None, [1]], [{"c1": 100}, {}, [], [{"c1": 100}]]),
    ([ABSENT], [{"c1": 100}, []], ["", None, [1]]),
    ([{"anything-but": "initializing"}], ["running", 5, None, ["initializing", "x"]], ["initializing", [], {"a": 1}]),
    ([{"anything-but": 123}], [124, "123"], [123, [123]]),
    ([{"anything-but": ["stopped", "overloaded"]}], ["running"], ["stopped", ["overloaded", "stopped"]]),
    ([{"anything-but": [100, 200, 300]}], [150], [200]),
    ([{"anything-but": {"prefix": "init"}}], ["running"], ["initializing"]),
    ([{"anything-but": {"prefix": ["init", "stop"]}}], ["running"], ["initializing", "stopped"]),
    ([{"anything-but": {"suffix": [".txt", ".rtf"]}}], ["a.png"], ["a.txt", "a.rtf"]),
    (["a", {"prefix": "b"}, {"numeric": [">", 1]}], ["a", "bc", 2], ["ab", 1]),
]


@pytest.mark.parametrize(("allowed", "hits", "misses"), OPERATORS, ids=[json.dumps(row[0]) for row in OPERATORS])
def test_an_operator_matches_what_aws_says(allowed, hits, misses):
    pattern = {"data": {"x": allowed}}
    assert [value for value in hits + misses if matches(pattern, {"x": value})] == hits
    assert not any(matches(pattern, {"x": value}) for value in misses)
    for without in ({}, {"y": 1}, [], 7, None):
        assert matches(pattern, without) == (ABSENT in allowed)


STAFF = [[{"first": "John", "last": "Doe"}, {"first": "Anna", "last": "Smith"}], [{"first": "Peter"}]]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ({"data": {"first": ["Anna"]}}, True),
        ({"data": {"first": ["Anna"], "last": ["Smith"]}}, True),
        ({"data": {"first": ["Anna"], "last": ["Doe"]}}, False),
        ({"data.first": ["Anna"], "data.last": ["Doe"]}, False),
        ({"data.first": ["Anna"], "$or": [{"data.last": ["Doe"]}, {"type": ["other"]}]}, False),
        ({"data.first": ["Anna"], "$or": [{"data.last": ["Doe"]}, {"data.last": ["Smith"]}]}, True),
        ({"data": {"last": [ABSENT]}}, False),
        ({"data": {"middle": [ABSENT]}}, True),
        ({"data": {"first": ["Peter"], "last": [ABSENT]}}, True),
        ({"data": {"first": ["Anna"], "last": [ABSENT]}}, False),
        ({"data": {"last": ["Doe", ABSENT]}}, True),
        ({"data": {"last": ["Jones", ABSENT]}}, False),
    ],
    ids=spelled,
)
def test_conditions_on_a_list_of_objects_hold_in_one_element(pattern, expected):
    assert matches(pattern, STAFF) == expected


@pytest.mark.parametrize("pattern", [{"data": {"a": {"b": [1], "c": [2]}}}, {"data.a.b": [1], "data": {"a.c": [2]}}])
def test_a_dotted_name_is_the_same_as_nesting(pattern):
    for data in (
        {"a": {"b": 1, "c": 2}},
        {"a.b": 1, "a.c": 2},
        {"a.b": 1, "a": {"c": 2}},
        {"a": 0, "a.b": 1, "a.c": 2},
    ):
        assert matches(pattern, data)
    assert not matches(pattern, {"a.b": 1, "a.c.d": 2})


def test_a_filter_sees_the_type_the_resource_the_envelope_and_data_of_any_shape():
    pattern = {"type": ["a"], "resource": ["room-1"], "source": ["web"], "detail": {"id": [7]}, "data": [5]}
    event = {"type": "a", "resource": "room-1", "source": "web", "detail": {"id": 7}, "data": 5}
    assert matches(pattern, **event)
    assert matches(pattern, **event | {"data": [4, 5]})
    assert not any(matches(pattern, **event | {name: '"other"'}) for name in event)
    assert matches({"resource": [ABSENT]}, {})
    assert not matches({"resource": [None]}, {})


def test_the_payload_is_not_read_for_type_and_resource_alone():
    pattern = '{"$or": [{"type": ["a"]}, {"resource": ["b"]}]}'
    assert read_filter(pattern).matches(Content("a", 0, b"not JSON"))


def test_an_erased_event_has_no_data():
    assert not read_filter('{"data": [{"exists": true}]}').matches(Content("a", 0, b""))


@pytest.mark.parametrize(
    ("allowed", "hit", "miss"),
    [
        ("300", "3.000e2", "300.0000000000000000000000000000000001"),
        ("0", "-0.0e99999999999999999999", "1e-99999999999999999999"),
        ("9007199254740993123", "9007199254740993123", "9007199254740993124"),
        ('{"anything-but": 9007199254740993123}', "9007199254740993124", "9007199254740993123.0"),
        ('{"numeric": [">", 9007199254740993123]}', "9007199254740993124", "9007199254740993123"),
        ('{"numeric": [">", 1e400]}', "9" * 200_000, "9" * 400),
        ('{"numeric": [">", 1e999998]}', "1e999999", "-1E+" + "9" * 5000),
        ('{"numeric": [">", 0, "<", 1e-999999]}', "1e-" + "9" * 5000, "1e" + "9" * 5000),
        ('"caf\\u00e9 \\ud83d\\ude00"', '"caf\u00e9 \U0001f600"', '"cafe\u0301 \U0001f600"'),
    ],
    ids=lambda text: text[:24],
)
def test_values_compare_exactly_however_they_are_spelled(allowed, hit, miss):
    assert matches(f'{{"data": [{allowed}]}}', hit)
    assert not matches(f'{{"data": [{allowed}]}}', miss)


def either(count):
    return {"$or": [{f"f{number}": [number]} for number in range(count)]}


def test_the_largest_patterns_and_events_are_matched():
    assert matches({"data" + ".a" * 63: [1]}, '{"a":' * 63 + "1" + "}" * 63)
    assert matches({"data": [1]}, "[" * 63 + "1" + "]" * 63)
    assert not matches({"data" + ".a" * 63: [1]}, {"a." * 100_000: 1})
    assert matches('{"data": [1]}'.ljust(4096), 1)
    thousand = {"data": {name: either(10) for name in "abc"}}
    near_misses = [{"a": {"f1": 1}, "b": {"f2": 2}}, {"c": {"f3": 3}}] * 4000
    assert not matches(thousand, near_misses)
    assert matches(thousand, [*near_misses, near_misses[0] | near_misses[1]])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "the pattern is not valid JSON"),
        ('{"a": [NaN]}', "NaN is not a JSON number"),
        ("[" * 4000, "nested too many levels"),
        ('{"a":' * 65 + "[1]" + "}" * 65, "nested more than 64 levels"),
        ({"a." * 1000: [1]}, "nested more than 64 levels"),
        ('{"a": ["\ud83d"]}', "half of a surrogate pair"),
        ("\u00e9" * 2049, "the pattern is 4,098 bytes, and may be at most 4,096"),
        ([], "the pattern must be an object"),
        ({}, "the pattern has an empty object"),
        ({"data": {"a": {}}}, "'data.a' has an empty object"),
        ({"data": {"a": []}}, "'data.a' has an empty list"),
        ({"data": {"a": "x"}}, """'data.a' must be a list of values: write ["x"]"""),
        ({"data": {"a": [[1]]}}, "'data.a' has a list or an object where"),
        ('{"data": {"a": [1], "a": [2]}}', "'data' has 'a' twice"),
        ({"type": {"prefix": "a"}}, """'type' needs a list around its operator: write [{"prefix": ...}]"""),
        ({"a": {"numeric": [">", 5]}}, "'a' needs a list around its operator"),
        ({"a": {"anything-but": ["x"]}}, "'a' needs a list around its operator"),
        ({"resource": {"id": [1]}}, "'resource.id' can never match"),
        ({"a": [{"wildcard": "*"}]}, "'a' has the operator 'wildcard', which is not supported"),
        ({"a": [{"cidr": "10.0.0.0/8"}]}, "the operator 'cidr'"),
        ({"a": [{"equals-ignore-case": "x"}]}, "the operator 'equals-ignore-case'"),
        ({"a": [{"prefix": {"equals-ignore-case": "x"}}]}, "'a': prefix has the operator 'equals-ignore-case'"),
        ({"a": [{"anything-but": {"wildcard": "*"}}]}, "'a': anything-but has the operator 'wildcard'"),
        ({"a": [{"anything-but": {"suffix": {"equals-ignore-case": "x"}}}]}, "the operator 'equals-ignore-case'"),
        ({"a": [{"anything-but": [{"prefix": "x"}]}]}, "anything-but's list has the operator 'prefix'"),
        ({"a": [{"anything-but": []}]}, "anything-but has an empty list"),
        ({"a": [{"prefix": "x", "suffix": "y"}]}, "prefix and suffix in one object"),
        ({"a": [{"suffix": ["x"]}]}, "suffix takes a string"),
        ({"a": [{"exists": "true"}]}, "exists takes true or false"),
        *(
            ({"a": [{"numeric": operand}]}, "'a': numeric takes one of")
            for operand in (5, [], [">"], [">", "5"], [">", True], ["!=", 5], [[], 5], [">", 1, ">", 2])
        ),
        ({"a": [{"numeric": [">", 5, "<", 1]}]}, "no number is > 5 and < 1"),
        ({"a": [{"numeric": [">", 5, "<=", 5]}]}, "no number is > 5 and <= 5"),
        ({"a": [{"numeric": [">=", 5, "<", 5]}]}, "no number is >= 5 and < 5"),
        ({"$or": {"a": [1]}}, "'$or' must be a list"),
        ({"$or": []}, "'$or' has an empty list"),
        ({"data": {"$or": [{"a": [1]}, "b"]}}, "'data.$or' branch 2 must be an object"),
        ({"a": either(7), "b": either(11), "c": either(13)}, "more than 1,000 combinations"),
        *(
            ({name: [1]}, f"'{name}' cannot be filtered")
            for name in ("id", "sequence", "created_at", "occurred_at", "integration", "window.from")
        ),
        ({"$or": [{"type": ["a"]}, {"id": ["b"]}]}, "'id' cannot be filtered"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_mistake_is_refused_with_its_cause_and_place(pattern, message):
    with pytest.raises(Invalid, match=f"^filter: .*{re.escape(message)}"):
        read_filter(spelled(pattern))


def test_a_member_may_have_the_name_of_an_operator_or_of_one_of_ours():
    data = {"prefix": "+44", "numeric": 826, "id": 1}
    assert matches({"data": {name: [value] for name, value in data.items()}}, data)


# moto departs from AWS in these corners, so the generator avoids them and the tables above cover them:
# - it holds true equal to 1 and false to 0, and compares booleans in `numeric`;
# - it looks into neither lists of objects nor nested lists;
# - it takes an empty list or object for a value, in `exists` and `anything-but`.
WORDS = ["", "a", "ab", "abc", "bc", "b", "\u00e9", "2", "null"]
NUMBERS = [-2, 2, 2.0, 2.5, 3, 10, 9007199254740993123, 9007199254740993124]
LEAVES = [*WORDS, *NUMBERS, None]


def random_test(rng, leaves):
    low, high = sorted(rng.sample(sorted(set(NUMBERS)), 2))
    affix = rng.choice(["prefix", "suffix"])
    choices = {
        "value": rng.choice(leaves),
        affix: {affix: rng.choice(WORDS)},
        "comparison": {"numeric": [rng.choice(["=", "<", "<=", ">", ">="]), low]},
        "range": {"numeric": [rng.choice([">", ">="]), low, rng.choice(["<", "<="]), high]},
        "exists": {"exists": True},
        "absent": ABSENT,
        "but value": {"anything-but": rng.choice(leaves)},
        "but list": {"anything-but": rng.sample(rng.choice([WORDS, NUMBERS]), 4)},
        f"but {affix}": {"anything-but": {affix: rng.choice([rng.choice(WORDS), rng.sample(WORDS, 2)])}},
    }
    # Booleans meet no numeric test.
    return rng.choice([each for each in choices.items() if leaves is LEAVES or each[0] not in ("comparison", "range")])


def leaves_for(name):
    return [True, False, None, "true"] if name == "flag" else LEAVES


def random_pattern(rng, used, depth=0):
    pattern = {}
    for name in rng.sample(["x", "y", "flag", "in", "in.x", "$or"][: 6 if depth < 2 else 3], rng.choice([1, 1, 2])):
        if name == "$or":
            pattern[name] = [random_pattern(rng, used, depth + 1) for _ in range(rng.randint(2, 3))]
        elif name == "in":
            pattern[name] = random_pattern(rng, used, depth + 1)
        else:
            kinds, pattern[name] = zip(
                *(random_test(rng, leaves_for(name)) for _ in range(rng.randint(1, 2))), strict=True
            )
            used.update(kinds)
    used.update(pattern.keys() & {"$or", "in.x"})
    return pattern


def random_object(rng, depth=0):
    made = {}
    for name in rng.sample(["x", "y", "flag"], rng.randint(1, 3)):
        values = rng.sample(leaves_for(name), rng.randint(1, 3))
        made[name] = values if rng.random() < 0.3 else values[0]
    if depth < 2 and rng.random() < 0.8:
        inner = random_object(rng, depth + 1)
        made |= {"in": inner} if rng.random() < 0.7 else {f"in.{name}": value for name, value in inner.items()}
    return made


def test_random_patterns_match_the_events_that_moto_matches():
    rng, outcomes = random.Random(8), Counter()
    events = [random_object(rng) for _ in range(300)]
    for _ in range(1000):
        used = set()
        text = json.dumps({"data": random_pattern(rng, used)})
        theirs = EventPattern.load(text)
        for data in rng.sample(events, 6):
            expected = theirs.matches_event({"data": data})
            assert matches(text, data) == expected, (text, data)
            outcomes.update((kind, expected) for kind in (*used, "any"))
    assert min(outcomes["any", True], outcomes["any", False]) > 2000
    assert len(outcomes) == 2 * 14
    assert min(outcomes.values()) > 100


def test_the_pages_examples_match_as_it_says():
    page = (Path(__file__).parents[2] / "docs/partners.md").read_text()
    rows = re.findall(r"^\| [^|]+ \| `(\{.*?)` \| `(.*?)` \| `(.*?)` \|$", page, re.MULTILINE)
    assert len(rows) == page.count("\n| ") - 1
    for pattern, hit, miss in rows:
        assert matches(f'{{"data": {pattern}}}', hit), pattern
        assert not matches(f'{{"data": {pattern}}}', miss), pattern
