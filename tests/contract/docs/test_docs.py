"""The docs' examples, taken from the pages and run, and the links between the pages."""

import json
import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from hookline.model.intake.routes import Routes

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def blocks(text, language):
    return [code for named, code in FENCED.findall(text) if named == language]


def tables(text):
    """Each table as its rows of cells, the header first."""
    found = [table.splitlines() for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)]
    return [[[cell.strip() for cell in row.split("|")[1:-1]] for row in (head, *rows)] for head, _, *rows in found]


def links(page):
    return re.findall(r"\]\(([^)]+)\)", FENCED.sub("", page.read_text()))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def days(span):
    first, last = map(int, re.findall(r"\d+", span))
    return range(first, last + 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_the_partner_guide_stands_alone():
    page = ROOT / "docs/receiving.md"
    assert [link for link in links(page) if not link.startswith(("#", "https://"))] == []
    assert "hookline." not in page.read_text()


@pytest.fixture
def is_authentic():
    (code,) = blocks(section("receiving.md", "Verifying"), "python")
    namespace = {}
    exec(code, namespace)
    return namespace["is_authentic"]


def deliver(world):
    world.publish(data="caf\u00e9")
    world.settle()
    return world.events[-1]


@pytest.mark.parametrize(("dialect", "header"), [("full", "X-Hookline-Signature"), ("compact", "Hookline-Signature")])
def test_the_partners_snippet_takes_the_secrets_that_sign_through_a_rotation(world, is_authentic, dialect, header):
    old, new = "whsec_b2xkb2xkb2xkb2xk", "whsec_bmV3bmV3bmV3bmV3"

    def accepted():
        sent = deliver(world)
        return [secret for secret in (old, new) if is_authentic(sent.body, sent.headers[header], secret)]

    world.create(dialect=dialect, secret=old)
    assert accepted() == [old]
    world.admin.rotate_secret("acme", secret=new)
    assert accepted() == [old, new]
    world.run_for(86_400)
    assert accepted() == [new]


def test_the_partners_snippet_refuses_what_is_altered_malformed_or_old(world, is_authentic):
    secret = world.create()["secret"]
    sent = deliver(world)
    header = sent.headers["X-Hookline-Signature"]
    assert is_authentic(sent.body, header, secret)
    assert not is_authentic(sent.body + b" ", header, secret)
    for malformed in ("", "t=,v1=", header.split(",")[0], header[:-1] + "\u00e9"):
        assert not is_authentic(sent.body, malformed, secret)
    world.run_for(301)
    assert not is_authentic(sent.body, header, secret)


def test_the_worked_entry_reaches_the_partner_as_the_body_shown(world):
    entries, shown = blocks(section("publishing.md", "From any other language"), "json")
    (entry,) = json.loads(entries)
    world.create()
    world.put_on_bus(entry["Detail"], entry["DetailType"])
    world.settle()
    (sent,) = world.events
    for ours in ("id", "created_at"):
        shown = shown.replace(json.loads(shown)[ours], sent.event[ours])
    assert sent.body.decode() == "".join(line.strip() for line in shown.splitlines())


def test_the_worked_route_takes_the_worked_entry(world):
    routes, (entry,) = map(json.loads, blocks(section("publishing.md", "Routes"), "json"))
    world.rt.routes = Routes(routes)
    world.create(audiences=["tenant-7"])
    world.put_on_bus(entry["Detail"], entry["DetailType"], source=entry["Source"])
    world.settle()
    assert [(sent.event["type"], sent.event["data"]) for sent in world.events] == [("booking.created", {"id": 123})]


def test_the_contributors_example_passes(world):
    (code,) = blocks(section("contributing.md", "The tests"), "python")
    namespace = {}
    exec(code, namespace)
    namespace["test_a_failed_event_is_sent_again_after_a_minute"](world)


def test_the_repair_example_goes_as_its_table_says(world):
    (_, *published), (header, *deliveries) = tables(section("architecture.md", "Repair"))
    windows = {name: days(span) for name, _, span in published}
    seconds = {name: int(time[:2]) * 3600 + int(time[3:]) * 60 for name, time, _ in published}
    world.create()
    for name in (row[1][0] for row in deliveries if "copy" not in row[1]):
        world.publish_state(name, (windows[name][0], windows[name][-1]), at=seconds[name])
        world.settle()
    partner = {}
    for sent, (sequence, event, *cells) in zip(world.events, deliveries, strict=True):
        assert (sent.event["sequence"], sent.event["data"]) == (int(sequence), event[0])
        first, last = (date.fromisoformat(sent.event["window"][end]).day for end in ("from", "to"))
        partner |= dict.fromkeys(range(first, last + 1), sent.event["data"])
        shown = zip(header[2:], cells, strict=True)
        assert partner == {day: cell.strip("*") for span, cell in shown if cell for day in days(span)}
    assert partner == {day: name for name in sorted(seconds, key=seconds.get) for day in windows[name]}


def test_mondays_year_ahead_arriving_after_thursdays_is_followed_by_three_copies(world):
    week = ["Monday", "Tuesday", "Wednesday", "Thursday"]
    world.create()
    for day in (1, 2, 3, 0):
        first = date(2026, 12, 7) + timedelta(day)
        window = {"from": str(first), "to": str(first + timedelta(364))}
        world.publish(resource="room-1", window=window, occurred_at=f"{first}T00:00:00Z", data=week[day])
        world.settle()
    assert [sent.event["data"] for sent in world.events] == [*week[1:], *week]


@pytest.mark.parametrize(
    ("timeline", "sent", "statuses"),
    [
        ("A normal turn", [1, 2], ["delivered", "delivered"]),
        ("A hold in the middle", [1], ["delivered", "pending"]),
    ],
)
def test_a_turn_moves_the_version_as_its_timeline_says(world, timeline, sent, statuses):
    def feed():
        return world.rt.existing("acme").feed

    def answer(request):
        during.append((feed().version - offset, feed().lease.until_ms - world.clock.now_ms()))
        if "hold" in timeline:
            world.admin.pause("acme")
        return 200

    (_, *rows), *_ = tables(section("architecture.md", "The lease and the claim").split(f"### {timeline}\n")[1])
    during = []
    world.create()
    world.answer = answer
    world.publish(2)
    offset = feed().version - 7
    world.settle()
    assert world.sequences == sent
    assert set(during) == {(8, 55_000)}
    assert (feed().version - offset, feed().lease, world.statuses()) == (int(rows[-1][-1]), None, statuses)


def test_the_crash_timeline_repeats_the_same_attempt_after_80_seconds(world):
    world.create()
    world.publish()
    world.crash_when("UpdateItem", "LOG#acme")
    world.run_for(79)
    assert len(world.events) == 1
    world.run_for(2)
    first, repeat = world.events
    assert (repeat.body, repeat.headers["X-Hookline-Delivery-Attempt"]) == (first.body, "1")
