"""Staff, senders and jobs that overtake each other."""


def stored_statuses(world):
    return [item["status"] for item in world.items() if item["pk"] == "LOG#acme"]


def test_an_event_that_is_redelivered_as_the_sender_passes_it_is_still_stamped(world):
    world.create()
    world.publish_state("old", at=1)
    world.publish_state("new", at=2)
    world.when(["UpdateItem", "superseded"], lambda: world.admin.redeliver("acme", 1))
    world.settle()
    assert stored_statuses(world) == ["superseded", "superseded", "delivered"]
