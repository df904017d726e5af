"""`hookline demo`: events flow, the partner fails, and the feed blocks, pauses, is pinged and catches up."""

import time
from collections.abc import Callable
from itertools import pairwise
from threading import Lock
from typing import Any

from hookline.client import Admin, HooklineError, Publisher
from hookline.console.receiver import Received, Receiver
from hookline.console.terminal import Terminal
from hookline.local.stack import LocalStack, local_stack
from hookline.model.outputs import Output
from hookline.verify import VerificationError, verify

_PARTNER = "acme"
_BOOKINGS, _CALENDARS, _UPDATES = 3, 10, 30
_FIRST_EVENTS = 2 * _BOOKINGS
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.1
# The default ladder takes hours to reach a pause.
_POLICY = {"retry_waits_seconds": [1], "pause_after_failures": 3, "pause_after_seconds": 0, "ping_every_seconds": 1}


def run(out: Terminal) -> None:
    out.say("Deploying the real template to a local emulator...", "dim")
    # There is one feed, so more instances of a function would only start cold and contend for it.
    with local_stack(max_senders=2) as stack:
        stack.warm_up()
        story = _Story(out, stack)
        with Receiver(story.answer) as receiver:
            story.tell(receiver.url)
    checks = story.checks()
    if out.as_json:
        out.json({"ok": all(checks.values()), "checks": checks, "timeline": story.timeline})
    out.say()
    for claim, holds in checks.items():
        out.say(f"{'ok    ' if holds else 'FAILED'}  {claim}", "green" if holds else "red")
    if not all(checks.values()):
        raise HooklineError("the receiver saw something wrong")


class _Story:
    def __init__(self, out: Terminal, stack: LocalStack) -> None:
        self._out = out
        self._admin = Admin(stack.name, session=stack.session)
        self._publisher = Publisher(stack.outputs[Output.BUS], session=stack.session)
        self._started = time.monotonic()
        self._lock = Lock()
        self._up = True
        self._secret = ""
        self._seen: list[tuple[Received, int]] = []
        self.timeline: list[dict[str, object]] = []

    def answer(self, request: Received) -> int:
        status, event = 200 if self._up else 503, request.event
        self._seen.append((request, status))
        what = " ".join(f"{name} {value}" for name, value in event["data"].items())
        number = f"#{event['sequence']}" if event["sequence"] else ""
        line = f"  {number:>4} {event['type']:<17} {what:<26} -> {status}"
        self._say(line, "green" if self._up else "red")
        return status

    def tell(self, url: str) -> None:
        self._secret = self._admin.create(_PARTNER, url=url, policy=_POLICY)["secret"]
        self._say(f"{_BOOKINGS} bookings go on the bus, and each is cancelled at once. All arrive signed, in order.")
        for number in range(1, _BOOKINGS + 1):
            self._book(number, "booking.created", "booking.cancelled")
        self._until("the first bookings", lambda: len(self._accepted()) == _FIRST_EVENTS)

        self._say("The partner goes down. The next booking is retried, and the one behind it waits.")
        self._up = False
        for number in (_BOOKINGS + 1, _BOOKINGS + 2):
            self._book(number, "booking.created")
        self._until("the pause", lambda: self._feed()["status"] == "paused")

        self._say(f"The feed has paused, and only pings go. {_CALENDARS} calendars change {_UPDATES} times each.")
        self._publisher.publish_many(
            {"type": "calendar.updated", "integration": _PARTNER, "resource": f"room-{room}", "window": "all"}
            | {"data": {"room": room, "version": version}}
            for version in range(1, _UPDATES + 1)
            for room in range(1, _CALENDARS + 1)
        )
        published = _FIRST_EVENTS + 2 + _CALENDARS * _UPDATES
        self._until("the updates", lambda: self._feed()["last_sequence"] == published and self._pings() > 0)

        backlog = self._admin.show(_PARTNER)["backlog"]
        self._say(
            f"{published - _FIRST_EVENTS} events came during the outage; {backlog} still matter. The partner is back."
        )
        self._up = True
        self._until("the backlog to drain", lambda: self._feed()["backlog"] == 0)

    def checks(self) -> dict[str, bool]:
        events = [request.event for request, _ in self._seen if request.event["sequence"]]
        accepted = [request.event for request in self._accepted()]
        calendars = [event["data"] for event in events if event["type"] == "calendar.updated"]
        latest = [{"room": room, "version": _UPDATES} for room in range(1, _CALENDARS + 1)]
        bookings = [event["data"]["booking"] for event in accepted if event["type"] == "booking.created"]
        lives = [[e["type"] for e in accepted if e["data"] == {"booking": n}] for n in range(1, _BOOKINGS + 1)]
        bodies = {request.body for request, _ in self._seen if request.event["sequence"]}
        return {
            f"all {len(self._seen)} requests carry a valid signature": all(self._signed(r) for r, _ in self._seen),
            "each booking was created before it was cancelled": all(
                life == ["booking.created", "booking.cancelled"] for life in lives
            ),
            "no sequence came after a higher one": all(a["sequence"] <= b["sequence"] for a, b in pairwise(events)),
            "every retry had the same bytes": len(bodies) == len({event["sequence"] for event in events}) < len(events),
            "each booking was accepted exactly once": sorted(bookings) == list(range(1, _BOOKINGS + 3)),
            "a ping found the partner again": any(r.event["type"] == "ping" and s == 200 for r, s in self._seen),
            f"{_CALENDARS * _UPDATES} calendar updates took {len(calendars)} requests": len(calendars) == _CALENDARS,
            "the partner has the latest version of every calendar": sorted(calendars, key=lambda c: c["room"])
            == latest,
        }

    def _book(self, number: int, *types: str) -> None:
        about = {"integration": _PARTNER, "resource": f"booking-{number}", "data": {"booking": number}}
        self._publisher.publish_many({"type": each, **about} for each in types)

    def _feed(self) -> dict[str, Any]:
        """Returns the feed's row of the listing, which is cheaper to poll than `show`."""
        (feed,) = self._admin.integrations()
        return feed

    def _accepted(self) -> list[Received]:
        return [request for request, status in self._seen if status == 200 and request.event["sequence"]]

    def _pings(self) -> int:
        return sum(request.event["type"] == "ping" for request, _ in self._seen)

    def _signed(self, request: Received) -> bool:
        try:
            verify(request.body, request.headers, self._secret)
        except VerificationError:
            return False
        return True

    def _say(self, text: str, style: str = "bold") -> None:
        with self._lock:
            seconds = round(time.monotonic() - self._started, 1)
            self.timeline.append({"seconds": seconds, "text": " ".join(text.split())})
            self._out.say(f"{seconds:5.1f}s  {text}", style)

    def _until(self, what: str, done: Callable[[], bool]) -> None:
        until = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if time.monotonic() > until:
                raise HooklineError(f"waited {_PATIENCE_SECONDS} s for {what}")
            time.sleep(_POLL_SECONDS)
