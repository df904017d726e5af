"""What `hookline dev` prints for the functions' log lines."""

import io
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookline.console.terminal import Terminal
from hookline.local import dev, log_lines
from hookline.model.observability import LogMessage
from tests.support import every_line

fresh_logger, written = every_line.fresh_logger, every_line.written


def printed(texts, *, as_json=False, encoding="utf-8"):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", screen := io.TextIOWrapper(io.BytesIO(), encoding))
        dev.show(Terminal(as_json=as_json), map(log_lines.read, texts))
    screen.flush()
    lines = screen.buffer.getvalue().decode(encoding).splitlines()
    return [json.loads(line) if as_json else line.partition("  ")[2] for line in lines]


def test_every_kind_of_line_that_the_handlers_write_passes(written):
    assert {json.loads(text).get("message") for text in written} == {*LogMessage, None}
    shown = printed(written)
    assert {
        "batched #1 to #4: HTTP 413 in 0 ms, pending",
        "batched #1 to #2 attempt 1: HTTP 200 in 0 ms, delivered",
        "guarded #2: HTTP 401 in 0 ms, pending",
        "guarded #2 attempt 1: HTTP 200 in 0 ms, delivered",
        "acme #1 superseded",
        "acme ping: HTTP 503",
        f"ignored {every_line.MARKUP}: empty audience",
        "ignored: erased",
        "error: ZeroDivisionError: division by zero",
    } <= set(shown)
    for beginning in ("acme is paused: ", "rejected: "):
        assert any(line.startswith(beginning) for line in shown)
    assert len(printed(written, as_json=True)) == len(shown)


@pytest.mark.parametrize("text", ['{"message": "attempt", "integ', "{'python': 1}", "{}{}", '{"a":' * 5000], ids=len)
def test_a_line_that_is_not_json_is_shown_as_an_error(text):
    assert printed([text]) == [f"error: a log line is not JSON: {text}"]


@pytest.mark.parametrize(("encoding", "accent"), [("utf-8", "é"), ("ascii", r"\xe9")])
def test_users_text_stays_text_on_any_terminal(encoding, accent):
    line = json.dumps({"message": "rejected", "reason": "é\x1b[2J\r\n[red]{0}:smile:\u202e\ud800"})
    assert printed([line], encoding=encoding) == [rf"rejected: {accent}\x1b[2J\r\n[red]{{0}}:smile:\u202e\ud800"]


values = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)
fields = st.sampled_from(["integration", "sequence", "attempt", "outcome", "status", "reason", "error", "timestamp"])


@given(st.sampled_from(LogMessage) | values, st.dictionaries(fields, values, max_size=4))
def test_a_line_with_any_fields_takes_at_most_one_line(message, others):
    texts = [json.dumps({"message": message} | others)]
    assert len(printed(texts)) == len(printed(texts, as_json=True)) <= 1
