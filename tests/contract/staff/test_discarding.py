"""Disconnecting, erasing and deleting."""

import pytest

from hookline.client import ApiError
from tests.support.stored import stored_text


def test_disconnecting_a_long_backlog_takes_one_write_and_nothing_more_is_sent(world, size):
    count = size(1200, 10_000)
    world.create()
    world.answer = lambda request: 500
    world.publish(count)
    world.settle()
    world.calls.clear()
    assert world.admin.disconnect("acme")["status"] == "disconnected"
    assert world.calls == {"Query": 2, "GetItem": 1, "TransactWriteItems": 1}  # The answer lists its audiences.
    assert (world.admin.show("acme")["backlog"], world.admin.event("acme", count)["status"]) == (0, "cancelled")
    world.answer = lambda request: 200
    world.admin.resume("acme")
    world.publish()
    world.run_for(3600)
    assert world.sequences == [1, count + 1]
    assert all("ttl" in item for item in world.items() if item["pk"].startswith("LOG#"))


@pytest.mark.parametrize(
    ("cut", "refusal", "mend"),
    [
        (lambda w: w.admin.revoke_key("acme"), "no API key", lambda w: w.admin.rotate_key("acme")),
        (lambda w: w.admin.update("acme", url=None), "no URL", lambda w: w.admin.update("acme", url=w.url)),
    ],
)
def test_revoking_the_key_or_removing_the_url_disconnects_until_both_are_back(world, cut, refusal, mend):
    world.create(held=True)
    world.publish(2)
    cut(world)
    assert world.publish()[0]["result"] == "disconnected"
    with pytest.raises(ApiError, match=refusal):
        world.admin.resume("acme")
    mend(world)
    world.admin.resume("acme")
    world.publish()
    world.settle()
    assert world.statuses() == ["cancelled", "cancelled", "delivered"]


def test_an_event_that_races_a_disconnect_is_either_cancelled_or_never_recorded(world):
    world.create(held=True)
    world.put_on_bus({"integration": "acme", "data": 1})
    world.when(["TransactWriteItems"], world.run_ingest)
    world.admin.disconnect("acme")
    assert world.statuses() == ["cancelled"]
    world.admin.resume("acme")
    world.put_on_bus({"integration": "acme", "data": 1})
    world.when(["TransactWriteItems"], lambda: world.admin.disconnect("acme"))
    world.settle()
    assert world.statuses() == ["cancelled"]


def test_erase_leaves_no_payload_about_the_resource_and_feeds_go_on(world):
    about = {"resource": "guest-7", "data": "Sensitive", "key": None}
    partner = world.partner(world.create()["api_key"])
    world.create("loose", policy="unordered")
    world.publish(**about | {"key": "Sensitive-key"})
    world.settle()
    world.answer = lambda request: 500 if request.event.get("resource") == "guest-7" else 200
    for integration in ("acme", "loose"):
        world.publish(1, integration, **about)
        world.publish_state("Sensitive", at=1, resource="guest-7", integration=integration)
        world.publish(1, integration, resource="guest-8")
    world.put_on_bus({"integration": "nobody", **about})
    world.put_on_bus('{"resource": "guest-\\u0037", "data": "Sensitive", broken')
    world.put_on_bus({"integration": "nobody", "resource": "guest-77", "data": "kept"})
    world.settle()
    world.admin.publish([{"type": "t", "audience": "all", **about}])
    assert "Sensitive" in stored_text(world)

    assert world.admin.erase("guest-7", dry_run=True) == world.admin.erase("guest-7") == 8
    world.received.clear()
    world.run_for(3600)
    assert "Sensitive" not in stored_text(world)
    assert "'guest-7'" not in stored_text(world)
    assert world.statuses() == ["delivered", "cancelled", "cancelled", "delivered"]
    assert (world.sequences, len(list(world.admin.rejected()))) == ([4], 1)
    page = partner("/events").json()
    assert ([item["event"]["sequence"] for item in page["data"]], page["cursor"]["missed_expired"]) == ([4], False)


def test_erase_can_be_limited_to_one_integration(world):
    for integration in ("acme", "other"):
        world.create(integration)
        world.publish_state(integration.upper(), at=1, integration=integration)
    assert world.admin.erase("room-1", integration="acme") == 1
    assert ("ACME" in stored_text(world), "OTHER" in stored_text(world)) == (False, True)


def test_delete_leaves_only_expiring_hashes_and_the_last_sequence(world):
    world.put_on_bus({"integration": "acme", "data": "Sensitive"})
    world.settle()
    partner = world.partner(world.create(policy="unordered", audiences=["all"])["api_key"])
    world.create("other")
    world.answer = lambda request: 500
    world.publish(key="k", data="Sensitive")
    world.publish_state("Sensitive", at=1)
    world.settle()

    assert not world.admin.delete("acme", wait_seconds=0)
    assert partner("/me").status_code == 401
    with pytest.raises(ApiError, match="being deleted"):
        world.admin.resume("acme")
    world.run_for(1)
    left = [item for item in world.items() if "acme" in repr(item)]
    assert [item for item in left if not (item["pk"].startswith("KEY#") and "ttl" in item)] == [
        {"pk": "INTEGRATION#acme", "sk": "RETIRED", "v": 3, "last": 2}
    ]
    assert "Sensitive" not in stored_text(world)

    world.received.clear()
    world.answer = lambda request: 200
    world.create()
    world.publish(key="k")
    world.publish(integration="other")
    world.run_for(100)
    assert world.sequences == [3, 1]
