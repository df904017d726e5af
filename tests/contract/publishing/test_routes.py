"""A company's own events reach partners through `routes`."""

import pytest

from hookline.model.errors import Invalid
from hookline.model.intake.routes import Routes
from tests.support.stored import stored_text
from tests.support.world import World

ROUTE = {
    "source": "pms.bookings",
    "detail_type": "BookingCreated",
    "type": "booking.created",
    "audience": "tenant-{detail.tenantId}",
    "resource": "booking-{detail.booking.id}",
    "data": "detail.booking",
}
CHANGED = {
    "source": "pms.bookings",
    "detail_type": "Booking Changed",
    "integration": "{detail.partner}",
    "key": "{detail.id}:{detail.version}",
    "after": "{detail.id}:{detail.previous}",
    "occurred_at": "{detail.at}",
    "subjects": ["guest-{detail.guests.0}", "{source}"],
}


@pytest.fixture
def world():
    with World(routes=[ROUTE, CHANGED]) as running:
        running.create(audiences=["tenant-7"])
        yield running
    assert not running.errors


def put(world, detail, type="BookingCreated"):
    text = world.put_on_bus(detail, type, source="pms.bookings")
    world.settle()
    return text


def changed(version, previous, **more):
    fields = {"partner": "acme", "id": "B1", "version": version, "previous": previous, "guests": [41]}
    return fields | {"at": "2026-12-31T09:00:00.5Z"} | more


def test_the_partner_gets_the_payload_as_it_was_spelt(world):
    put(world, '{"tenantId": 7, "booking": {"id": "B1", "total": 1.10, "guest": 1152921506151679042}}')
    (request,) = world.events
    assert (request.event["type"], request.event["resource"]) == ("booking.created", "booking-B1")
    assert request.body.endswith(b'"data":{"id": "B1", "total": 1.10, "guest": 1152921506151679042}}')


def test_the_defaults_are_the_detail_type_and_the_whole_detail_and_after_keeps_order(world):
    put(world, changed(2, 1), "Booking Changed")
    put(world, changed(1, None), "Booking Changed")
    assert [(each.event["type"], each.event["data"]) for each in world.events] == [
        ("Booking Changed", changed(1, None)),
        ("Booking Changed", changed(2, 1)),
    ]
    shown = world.admin.event("acme", 2)
    assert (shown["key"], shown["subjects"]) == ("B1:2", ["guest-41", "pms.bookings"])
    assert world.events[0].event["occurred_at"] == "2026-12-31T09:00:00.500000Z"


def test_what_a_path_holds_stays_text(world):
    booking = {"id": '{detail.secret}\\1"', "note": "{detail.tenantId}"}
    put(world, {"tenantId": "7", "secret": "hidden", "booking": booking})
    (request,) = world.events
    assert (request.event["resource"], request.event["data"]) == (f"booking-{booking['id']}", booking)


@pytest.mark.parametrize(
    ("detail", "reason"),
    [
        ({"booking": {"id": 1}}, "its route needs detail.tenantId, which the event lacks"),
        ({"tenantId": 7, "booking": "B1"}, "its route needs detail.booking.id, which the event lacks"),
        ({"tenantId": "", "booking": {"id": 1}}, "its route needs detail.tenantId, which is empty"),
        *(
            ({"tenantId": value, "booking": {"id": 1}}, "its route needs detail.tenantId to be text or a whole number")
            for value in (None, True, 7.5, [7], {"id": 7})
        ),
        ({"tenantId": "7 ", "booking": {"id": 1}}, "an audience is 1 to 128 letters"),
        ({"tenantId": 7, "booking": {"id": "\ud800"}}, "the body holds half of a surrogate pair"),
    ],
    ids=str,
)
def test_an_event_that_does_not_fit_is_kept_whole_and_delays_no_other(world, detail, reason):
    text = put(world, detail)
    put(world, {"tenantId": 7, "booking": {"id": 2}})
    (rejected,) = world.admin.rejected()
    assert (rejected["event"], len(world.events)) == (text, 1)
    assert rejected["reason"].startswith(reason)


def test_a_retry_uses_the_mended_route(world):
    put(world, {"tenant": 7, "booking": {"id": 1}})
    world.rt.routes = Routes([ROUTE | {"audience": "tenant-{detail.tenant}"}])
    assert [each["reason"] for each in world.admin.retry_rejected()] == [None]
    world.settle()
    assert len(world.events) == 1


def test_a_rejected_predecessor_lets_its_successor_go(world):
    put(world, changed(2, 1), "Booking Changed")
    put(world, changed(1, None, guests=[]), "Booking Changed")
    assert [each.event["data"]["version"] for each in world.events] == [2]


def test_an_erasure_reaches_a_rejected_event_even_after_its_route_is_gone(world):
    put(world, {"booking": {"id": 1, "name": "Sensitive"}})
    world.rt.routes = Routes()
    assert (world.admin.erase("booking-1"), "Sensitive" in stored_text(world)) == (1, False)


def test_a_routed_sources_other_events_are_never_read(world):
    put(world, {"integration": "acme", "data": 1}, "BookingViewed")
    assert (world.events, list(world.admin.rejected())) == ([], [])


@pytest.mark.parametrize(
    ("routes", "reason"),
    [
        (ROUTE, "routes must be a list"),
        (["x"], "route 1: it must be an object"),
        ([ROUTE, ROUTE], "route 2: an earlier route has the same source and detail_type"),
        ([ROUTE | {"detail-type": "x"}], "unknown field 'detail-type'; did you mean detail_type"),
        ([{"source": "s", "audience": "a"}], "detail_type is missing"),
        ([ROUTE | {"integration": "acme"}], "exactly one of integration and audience"),
        ([ROUTE | {"audience": "tenant-{tenantId}"}], "audience has 'tenantId', which is no path"),
        ([ROUTE | {"audience": "tenant-{detail.id"}], "audience has a brace"),
        ([ROUTE | {"audience": "tenant {detail.id}"}], "an audience is 1 to 128"),
        ([ROUTE | {"audience": ["a", "b"]}], "audience must be text"),
        ([ROUTE | {"resource": "detail.id"}], "put a path in braces"),
        ([ROUTE | {"key": "booking"}], "key would be 'booking' for every event"),
        ([ROUTE | {"data": "{detail.booking}"}], "data has '{detail.booking}', which is no path"),
        ([ROUTE | {"data": "$.detail"}], "which is no path"),
        ([ROUTE | {"type": "{detail.type}"}], "type is plain text"),
        ([ROUTE | {"type": "ping"}], "type is plain text and not 'ping'"),
        ([ROUTE | {"subjects": "{detail.guest}"}], "subjects must be a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_route_is_refused(routes, reason):
    with pytest.raises(Invalid) as refusal:
        Routes(routes)
    assert reason in str(refusal.value)
