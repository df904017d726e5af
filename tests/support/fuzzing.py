"""Hypothesis strategies for JSON that is almost right: a good value with one part replaced."""

import json

from hypothesis import strategies as st

any_text = st.text(st.characters(exclude_categories=()))
"""Half surrogates included."""

AWKWARD_TEXT = [
    *("", " ", "\0", "\n", "a/b", "..", "%", "#", ",", "*", "é", "😀", "٣", "x" * 300, "é" * 5000, "null", "true"),
    *("0", "-1", "1.5", "1e999", "nan", str(2**53), str(2**64), "9" * 40, "9" * 5000),
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-10:00"),
]
AWKWARD_JSON = [
    *("null", "true", "[]", "{}", "[null]", '{"":null}', "0", "-1", "1.5", "1e308", "1e999", "NaN", "-Infinity"),
    *(str(2**53), str(2**64), "9" * 40, "9" * 5000, r'"\ud800"', r'{"\udc00":1}', '{"a":1,"a":2}'),
    *("[" * depth + "]" * depth for depth in (60, 900, 5000)),
]
awkward_text = st.sampled_from(AWKWARD_TEXT) | any_text
awkward_json = st.sampled_from(AWKWARD_JSON) | awkward_text.map(json.dumps)


@st.composite
def damaged(draw, value):
    """`value` as JSON text, with one value in it replaced by an awkward one, or with a member added or removed."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 9)) == 9:
        return draw(awkward_json)
    if isinstance(value, list):
        at = draw(st.integers(0, len(value) - 1))
        return f"[{','.join(draw(damaged(each)) if n == at else json.dumps(each) for n, each in enumerate(value))}]"
    members = {name: json.dumps(each) for name, each in value.items()}
    name = draw(st.sampled_from([*value, None]))
    if name is None:
        members[draw(awkward_text)] = "1"
    elif draw(st.integers(0, 9)) == 9:
        del members[name]
    else:
        members[name] = draw(damaged(value[name]))
    return f"{{{','.join(f'{json.dumps(name)}:{raw}' for name, raw in members.items())}}}"
