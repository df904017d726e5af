"""`report` and `GET /stats` count by the day of recording, from totals that outlive the events."""

import csv
import io
import random
from datetime import timedelta

import pytest

from hookline.aws.clock import Budget
from hookline.client import ApiError
from hookline.model.feed.totals import _rounded
from hookline.model.times import DAY_MS
from hookline.operations import counting
from hookline.store.table import Delete
from tests.support import command_line
from tests.support.reporting import month_of
from tests.support.world import START

hookline = command_line.hookline

COUNTS = ("recorded", "delivered", "first_attempt", "dead", "superseded", "cancelled", "pending", "resent")


def counts(world, since=0, until=None):
    period = {"since": START + timedelta(since), "until": until and START + timedelta(until)}
    (row,) = world.admin.report("acme", **period)
    return {name: row[name] for name in COUNTS if row[name]}


def audit(world, minutes=6):
    world.run_for(60 * minutes)
    world.sweep()


def expire_the_log(world):
    for item in (item for item in world.items() if item["pk"] == "LOG#acme" and "ttl" in item):
        world.rt.table.write(Delete((item["pk"], item["sk"])))


@pytest.fixture
def every_end(world):
    world.create(name="=HYPERLINK(1)", policy={"retry_waits_seconds": [100]})
    answers = iter([200, 400, 500, 200])
    world.answer = lambda request: next(answers, 200)
    world.publish(3, resource="a")
    world.publish_state("old", at=1)
    world.publish_state("new", at=2)
    world.run_for(101)
    world.admin.redeliver("acme", 5)
    world.settle()
    world.admin.pause("acme")
    world.publish(resource="gone")
    world.publish()
    world.admin.erase("gone")
    return dict(zip(COUNTS, (7, 3, 2, 1, 1, 1, 1, 1), strict=True))


def test_the_counts_are_the_same_before_the_audit_after_it_and_after_erasure_and_expiry(world, every_end):
    assert counts(world) == every_end
    world.admin.erase("room-1")
    assert counts(world) == every_end
    world.admin.resume("acme")
    audit(world)
    world.admin.erase("a")
    for _ in range(3):
        audit(world, 24 * 60)
    expire_the_log(world)
    del every_end["pending"]
    assert counts(world) == every_end | {"delivered": 4, "first_attempt": 3}
    assert world.admin.report(since=START)[0]["warnings"] == []


def test_a_month_as_csv_keeps_a_name_as_text(world, every_end, hookline):
    world.create("007")
    run = hookline("report", "--since", "2027-01-01", "--until", "2027-02-01", "--csv")
    empty, row = csv.DictReader(io.StringIO(run.out))
    assert list(row) == ["integration", *COUNTS, "latency_p50_ms", "latency_p95_ms", "name"]
    assert ({name: int(row[name]) for name in COUNTS}, row["name"]) == (every_end, "'=HYPERLINK(1)")
    assert (empty["integration"], empty["recorded"], empty["latency_p95_ms"]) == ("'007", "0", "")
    assert int(row["latency_p95_ms"]) == pytest.approx(100_000, rel=0.1)


def test_an_event_counts_on_the_day_of_its_recording_whenever_it_ends(world):
    world.create(policy={"extends": "unordered", "retry_waits_seconds": [3 * 86_400]})
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    for count in (1, 2, 4, 8):
        world.publish(count)
        audit(world, 12 * 60)
        assert counts(world, 0, 1) == {"recorded": 1} | ({"pending": 1} if count < 8 else {"delivered": 1})
        audit(world, 12 * 60)
    assert [counts(world, *days)["recorded"] for days in ((1, 2), (1.5, 2.5), (1, 3), (2,), (0,))] == [2, 6, 6, 12, 15]


def test_latency_runs_from_the_receipt_on_the_bus(world):
    world.create(audiences=["all"])
    world.put_on_bus({"audience": "all", "data": 1})
    world.clock.sleep_ms(20_000)
    world.settle()
    assert world.admin.report(since=START)[0]["latency_p50_ms"] == pytest.approx(20_000, rel=0.1)
    assert world.telemetry.measures["DeliveryLatency"] == [20_000]


def test_a_rounded_latency_is_at_most_a_tenth_off():
    rng = random.Random(0)
    assert all(abs(_rounded(ms) - ms) <= ms / 10 for ms in (*range(2000), *(rng.randrange(10**11) for _ in range(999))))


def test_a_2xx_that_comes_after_an_audit_has_seen_the_event_cancelled_counts_as_delivered(world):
    def answer(request):
        world.admin.disconnect("acme")
        world.run_relay()
        world.run_worker()
        counting.add_up(world.rt, world.rt.existing("acme"), Budget(world.clock, 1000))
        return 200

    world.create()
    world.answer = answer
    world.publish()
    audit(world)
    assert counts(world) == {"recorded": 1, "delivered": 1, "first_attempt": 1}


def test_an_event_that_ends_and_expires_in_a_feed_that_stands_still_is_counted(world):
    world.create()
    world.admin.pause("acme")
    world.publish()
    world.publish(resource="gone")
    world.admin.erase("gone")
    for _ in range(4 * 30):
        audit(world, minutes=6 * 60)
    expire_the_log(world)
    assert counts(world) == {"recorded": 2, "cancelled": 1, "pending": 1}


def test_a_report_says_when_its_range_begins_before_the_events_that_were_still_kept(world, hookline):
    world.create()
    world.publish(2)
    world.run_for(2 * 86_400)
    expire_the_log(world)
    world.publish()
    audit(world)
    early, late = (hookline("report", "acme", "--since", day, "--json") for day in ("2027-01-01", "2027-01-03"))
    assert [run.json[0]["recorded"] for run in (early, late)] == [1, 1]
    assert ("the totals begin at 2027-01-03T00:00:00" in early.err, late.err) == (True, "")


def test_totals_hold_no_label_and_go_after_400_days_or_with_their_integration(world):
    world.create()
    world.publish(resource="room-7", subjects=["guest-7"], type="secret.type")
    audit(world, 3 * 24 * 60)
    totals = [item for item in world.items() if item["pk"] == "TOTALS#acme"]
    assert (len(totals), [word for word in ("room", "guest", "secret") if word in str(totals)]) == (2, [])
    assert min(item["ttl"] for item in totals) * 1000 == START.timestamp() * 1000 + 401 * DAY_MS
    world.clock.sleep_ms(398 * DAY_MS)
    assert (counts(world), len(world.admin.report(since=START)[0]["warnings"])) == ({}, 1)
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert not [item for item in world.items() if item["pk"] == "TOTALS#acme"]


def test_a_report_says_what_it_had_no_room_to_read(world, monkeypatch):
    monkeypatch.setattr(counting, "_PAGE", 2)
    monkeypatch.setattr(counting, "_UNCOUNTED_PER_REPORT", 4)
    world.create()
    world.publish(9)
    world.settle()
    (row,) = world.admin.report(since=START)
    assert (row["delivered"], row["warnings"][0][:26]) == (4, "the latest 5 events are st")
    audit(world)
    assert counts(world) == dict.fromkeys(("recorded", "delivered", "first_attempt"), 9)


def test_a_report_reads_totals_and_not_logs():
    model, report = month_of(partners=3, days=5, events=4)
    made = len(model.calls)
    model.run(report)
    assert [call for call in model.calls[made:] if "LOG#" in str(call.request)] == []


def test_a_partner_reads_their_own_totals_by_day(world):
    partner = world.partner(world.create()["api_key"])
    world.create("acme.b")
    world.create("other")
    world.publish(5, "other")
    world.publish(2)
    world.run_for(86_400)
    world.publish(1, "acme.b")
    world.settle()
    main, further = partner("/stats", days=3).json(), partner("/stats", endpoint="b").json()
    days = [(each["date"], each["delivered"]) for each in main["data"]]
    assert days == [("2026-12-31", 0), ("2027-01-01", 2), ("2027-01-02", 0)]
    assert (len(further["data"]), further["total"]["delivered"], main["warnings"]) == (30, 3, [])
    assert [partner("/stats", days=days).status_code for days in (0, 401, "x")] == [400] * 3


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["nobody", "--since", "1d"], "there is no integration 'nobody'"),
        (["--since", "2027-01-02", "--until", "2027-01-01"], "until must be later than since"),
        (["--since", "last week"], "--since"),
        (["--since", "1d", "--csv", "--json"], "at most one of --csv and --json"),
    ],
)
def test_a_bad_request_names_its_cause(world, hookline, arguments, error):
    assert error in hookline("report", *arguments).err


def test_events_says_when_each_was_delivered_and_takes_an_end_and_csv(world, hookline):
    world.create()
    for resource in ("=1+1", "b", "c"):
        world.publish(resource=resource)
        world.run_for(3600)
    run = hookline("events", "acme", "--until", "2027-01-01T02:00:00Z", "--csv")
    rows = [(row["resource"], row["delivered_at"]) for row in csv.DictReader(io.StringIO(run.out))]
    assert rows == [("'=1+1", "2027-01-01T00:00:00.000Z"), ("b", "2027-01-01T01:00:00.000Z")]
    assert list(world.admin.events(resource="c", until=START + timedelta(hours=2))) == []
    with pytest.raises(ApiError, match="until must be"):
        world.admin._api.call("GET", "/integrations/acme/events?until=soon")
