"""Each mode in each situation, with what the API must then say. The API's and the portal's tests share the table."""

from typing import NamedTuple

MODES = {
    "ordered": {},
    "batches": {"batch_size": 10},
    "by resource": {"extends": "per-resource"},
    "unordered": {"extends": "unordered"},
    "paced": {"rate_per_second": 50},
}


class Told(NamedTuple):
    label: str
    stories: tuple[str, ...]
    """Of each event, in sequence."""


def answering(world, failing):
    """`failing` gives the status of any request that holds that sequence."""

    def answer(request):
        world.clock.sleep_ms(5)
        return next((failing[each["sequence"]] for each in request.events if each["sequence"] in failing), 200)

    world.answer = answer


def _three(world):
    """They are sent together. The first two are about one resource."""
    world.admin.pause("acme")
    world.publish(2, resource="a")
    world.publish(resource="b")
    world.admin.resume("acme")
    world.run_for(2)


def _by_mode(mode, usual, **others):
    return others.get(mode.replace(" ", "_"), usual)


_FAILED = "The last attempt failed with HTTP 500."
_RETRIED = f"{_FAILED} It will be tried again."
_IN_BATCH = "It went in a batch of 3, which failed with HTTP 500. Any event of the batch may be the cause."
_BEHIND = "It waits behind event 1."
_DELIVERED = "Delivered."
_NEWER = "because a later event carries the truth about the same resource and dates."


def nothing_yet(world, mode):
    return Told("Nothing delivered yet", ())


def all_well(world, mode):
    _three(world)
    return Told("Healthy", (_DELIVERED,) * 3)


def one_fails(world, mode):
    answering(world, {1: 500})
    _three(world)
    world.publish(resource="c")  # A later 2xx must not hide the failure.
    world.run_for(2)
    return _by_mode(
        mode,
        Told("Failing", (_RETRIED, _BEHIND, _BEHIND, _BEHIND)),
        batches=Told("Failing", (f"{_IN_BATCH} It will be tried again.", *[f"{_IN_BATCH} {_BEHIND}"] * 2, _BEHIND)),
        by_resource=Told("Partly failing", (_RETRIED, _BEHIND, _DELIVERED, _DELIVERED)),
        unordered=Told("Partly failing", (_RETRIED, _DELIVERED, _DELIVERED, _DELIVERED)),
    )


def one_fails_for_long(world, mode):
    one_fails(world, mode)
    world.run_for(70)
    world.publish(resource="d")
    world.run_for(2)
    return Told(_by_mode(mode, "Failing", by_resource="Partly failing", unordered="Partly failing"), ())


def it_recovers(world, mode):
    one_fails(world, mode)
    answering(world, {})
    world.run_for(70)
    in_batch = "Delivered, after 1 request that held it had failed."
    usual = Told("Healthy", ("Delivered at attempt 2.", _DELIVERED, _DELIVERED, _DELIVERED))
    return _by_mode(mode, usual, batches=Told("Healthy", (*[in_batch] * 3, _DELIVERED)))


def one_is_refused(world, mode):
    answering(world, {2: 422})
    _three(world)
    world.publish(resource="c")
    world.run_for(2)
    refused = "Given up, because your endpoint refused it with HTTP 422."
    halved = [f"Delivered, after {count} that held it had failed." for count in ("1 request", "2 requests")]
    return _by_mode(
        mode,
        Told("Missed events", (_DELIVERED, refused, _DELIVERED, _DELIVERED)),
        batches=Told("Missed events", (halved[0], refused, halved[1], _DELIVERED)),
        unordered=Told("Partly failing", (_DELIVERED, _RETRIED.replace("500", "422"), _DELIVERED, _DELIVERED)),
    )


def all_are_refused(world, mode):
    answering(world, dict.fromkeys((1, 2, 3), 422))
    _three(world)
    return Told(_by_mode(mode, "Refusing events", unordered="Failing"), ())


def attempts_run_out(world, mode):
    world.admin.update("acme", policy=MODES[mode] | {"max_attempts": 2})
    answering(world, {1: 500})
    world.publish()
    world.run_for(70)
    return Told("Failing", ("Given up after 2 attempts. The last failed with HTTP 500.",))


def skipped_and_sent_again(world, mode):
    answering(world, {1: 500})
    world.publish()
    world.run_for(2)
    world.admin.skip("acme", 1)
    world.admin.redeliver("acme", 1, same_data=True)
    world.run_for(2)
    skipped = "The staff of Acme Stays skipped it, so that later events could go."
    return Told("Healthy", (f"{skipped} It was sent again as event 2.", _DELIVERED))


def superseded(world, mode):
    world.admin.update("acme", policy=MODES[mode] | {"supersede": True})
    answering(world, {1: 500})
    for at in (1, 2, 3):
        world.publish_state(at, at=at)
        world.run_for(1)
        world.admin.pause("acme")
    held = "Nothing is sent until Acme Stays resumes this endpoint."
    return Told("On hold", (f"{_FAILED} It is not sent again, {_NEWER}", f"Not sent, {_NEWER}", held))


def erased(world, mode):
    answering(world, {1: 500})
    world.publish(resource="a")
    world.run_for(2)
    world.admin.erase("a")
    world.run_for(2)
    return Told("Failing", (f"Cancelled when Acme Stays erased its data. {_FAILED}",))


def disconnected(world, mode):
    world.admin.pause("acme")
    world.publish()
    world.admin.disconnect("acme")
    return Told("Disconnected", ("Cancelled when Acme Stays disconnected this endpoint.",))


def gone(world, mode):
    answering(world, {1: 410})
    world.publish()
    world.run_for(2)
    failed = "The last attempt failed with HTTP 410."
    paused = Told("Paused", (f"{failed} Nothing is sent until a ping is answered with 2xx.",))
    return _by_mode(mode, paused, unordered=Told("Failing", (f"{failed} It will be tried again.",)))


def no_sender_has_come(world, mode):
    world.publish()
    world.clock.sleep_ms(120_000)
    return Told("Behind", ("It is waiting for its turn.",))


def a_ping_fails(world, mode):
    all_well(world, mode)
    answering(world, {0: 500})
    world.admin.ping("acme")
    return Told("Ping failed", ())


def a_ping_succeeds_after_the_last_event_died(world, mode):
    attempts_run_out(world, mode)
    world.admin.ping("acme")
    return Told("Ping answered", ())


def the_url_is_new(world, mode):
    all_well(world, mode)
    world.admin.update("acme", url=f"{world.url}/new")
    world.settle()
    return Told(_by_mode(mode, "Not checked yet", unordered="Healthy"), ())


SITUATIONS = (
    *(nothing_yet, all_well, one_fails, one_fails_for_long, it_recovers, one_is_refused, all_are_refused),
    *(attempts_run_out, skipped_and_sent_again, superseded, erased, disconnected, gone, no_sender_has_come),
    *(a_ping_fails, a_ping_succeeds_after_the_last_event_died, the_url_is_new),
)
