"""`POST /admin/events` at its largest, and with many publishers to one feed."""

import random
import string
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from hookline.client import Admin
from hookline.local.stack import local_stack
from tests.support.posting import PUBLISHERS, Posting, crowd, file_calls, modelled_crowd, state


def one_request(feeds, events):
    """Through `Admin`. Returns the seconds in all, and those of each request that it made."""
    model, results = Posting(), []
    model.hold_feeds(feeds)
    (took_ms,) = model.run(lambda: results.extend(model.admin().publish(events)))
    assert {each["result"] for each in results} <= {"recorded", "queued"}
    assert len(results) == len(events)
    return took_ms / 1000, [duration_ms / 1000 for _, duration_ms in model.answers]


def local_crowd(stack, size, requests):
    def new_admin():
        admin = Admin(session=stack.session)
        admin.show("acme", quick=True)
        return admin

    def run_all(works):
        began = time.monotonic()
        with ThreadPoolExecutor(len(works)) as pool:
            list(pool.map(lambda work: work(), works))
        return time.monotonic() - began

    return crowd(new_admin, run_all, time.monotonic, size, requests)


def _crowd_row(where, size, measured):
    per_second, failed, waits = measured
    return (
        f"{PUBLISHERS} publishers to one feed through `Admin`, {size} to a request ({where})",
        f"{per_second:.0f} events a second; {failed} of {len(waits)} requests fail",
        f"a request's median {median(waits):.2f} s, longest {max(waits):.1f} s",
    )


def modelled_rows():
    feeds = [f"p{n}" for n in range(500)]
    large = "".join(random.Random(0).choices(string.ascii_letters, k=250_000))
    for measure, names, events in (
        ("500 state events to 500 feeds", feeds, [state(0, integration=name) for name in feeds]),
        ("500 state events about one resource to one feed", ["p0"], [state(n, integration="p0") for n in range(500)]),
        ("500 events to an audience", [], [{"type": "t", "audience": "all", "data": n} for n in range(500)]),
        ("500 state events about one resource to an audience", [], [state(n, audience="all") for n in range(500)]),
        ("5 state events of 250 KB to one feed", ["p0"], [state(0, integration="p0", data=large)] * 5),
    ):
        seconds, requests = one_request(names, events)
        reference = f"{len(requests)} requests, the longest {max(requests):.1f} s" if requests[1:] else "1 request"
        yield f"`Admin.publish` of {measure} (modelled)", f"{seconds:.1f} s", reference
    for size, requests in ((1, 25), (10, 10), (100, 2)):
        yield _crowd_row("modelled", size, modelled_crowd(size, requests))
    yield "A one-line `publish --file` with 500 integrations", f"{file_calls(500)} calls", f"with 5: {file_calls(5)}"


def local_rows():
    with local_stack() as stack:
        Admin(session=stack.session).create("acme", url="http://127.0.0.1:9/", held=True)
        local_crowd(stack, 1, 1)  # Each publisher gets a warm function.
        yield _crowd_row("local stack", 10, local_crowd(stack, 10, 5))
