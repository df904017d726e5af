"""The files in examples/, and the example on the page about testing, are run as the docs show them."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from hookline.model.http.dialects import Dialect, signature
from tests.support.waiting import eventually

SECRET = "whsec_c2VjcmV0c2VjcmV0"


@pytest.fixture
def receiver(world, tmp_path):
    # The receiver is another process, on the real clock.
    world.clock.move_to_real_time()
    database = tmp_path / "webhooks.db"
    command = [sys.executable, Path(__file__).parents[3] / "examples/receiver.py", "0", database]
    environment = os.environ | {"WEBHOOK_SECRET": SECRET}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with closing(sqlite3.connect(database)) as db:
                yield SimpleNamespace(url=url, rows=lambda query: db.execute(query).fetchall())
        finally:
            process.kill()


def publish_two_versions(world, **settings):
    world.create(secret=SECRET, policy={"supersede": False}, **settings)
    for version in (1, 2):
        world.publish(resource="room-1", window="all", data=f"version {version}")


def test_the_receiver_takes_what_is_signed_with_its_secret_and_a_repeat_after_a_crash(world, receiver):
    world.create("stranger", url=receiver.url)
    world.publish(integration="stranger")
    publish_two_versions(world, url=receiver.url)
    world.crash_when("UpdateItem", "LOG#acme")
    world.run_for(280)
    assert (world.statuses(), world.statuses("stranger")) == (["delivered"] * 2, ["dead"])
    assert world.admin.ping("acme")["ok"]
    eventually(lambda: receiver.rows("SELECT sequence, done FROM inbox ORDER BY 1") == [(1, 1), (2, 1)])


@pytest.mark.parametrize("order", [(1, 2, 1), (2, 1, 2)])
def test_the_receiver_drops_repeats_and_keeps_the_newest_state_in_whatever_order_it_comes(world, receiver, order):
    publish_two_versions(world)
    world.settle()
    for sequence in order:
        sent = world.events[sequence - 1]
        assert requests.post(receiver.url, sent.body, headers=dict(sent.headers), timeout=5).status_code == 200
        # Applied one by one, or the receiver would sort them.
        eventually(lambda: not receiver.rows("SELECT id FROM inbox WHERE NOT done"))
    assert receiver.rows("SELECT body FROM latest") == [(world.events[1].body,)]
    assert receiver.rows("SELECT rowid, sequence FROM inbox ORDER BY 1") == [(1, order[0]), (2, order[1])]


def event(sequence, data='{"price": 1.10, "name": "Zoë}]"}', kind="booking.created"):
    return f'{{"id":"e{sequence}","type":"{kind}","sequence":{sequence},"data":{data}}}'.encode()


def batch(*members):
    return b'{"data": [' + b", ".join(members) + b"]}"


def post(receiver, body):
    headers = {"X-Hookline-Signature": signature(Dialect.COMPACT, [SECRET], "", int(time.time()), body)}
    return requests.post(receiver.url, body, headers=headers, timeout=10).status_code


def stored(receiver):
    return [body for (body,) in receiver.rows("SELECT body FROM inbox ORDER BY rowid")]


def test_the_receiver_keeps_each_member_of_a_batch_once_and_as_it_was_spelled(receiver):
    first, second, third, with_a_list = event(1), event(2), event(3), event(4, f"[{event(5).decode()}]")
    for body in (batch(first, second), batch(event(0, "{}", "ping")), batch(second, third), third, with_a_list):
        assert post(receiver, body) == 200
    assert stored(receiver) == [first, second, third, with_a_list]


def test_the_receiver_stores_all_of_a_batch_or_none(receiver):
    receiver.rows("CREATE TRIGGER full BEFORE INSERT ON inbox WHEN new.id = 'e2' BEGIN SELECT raise(FAIL, 'full'); END")
    assert (post(receiver, batch(event(1), event(2))), stored(receiver)) == (503, [])


def test_the_receiver_takes_a_mebibyte_and_refuses_more_unread(receiver):
    room = 1024 * 1024 - len(batch(event(1), event(2, '""')))
    assert post(receiver, batch(event(1), event(2, f'"{"x" * room}"'))) == 200
    assert len(stored(receiver)) == 2
    with closing(HTTPConnection(receiver.url.removeprefix("http://"), timeout=10)) as connection:
        connection.request("POST", "/", headers={"Content-Length": 1024 * 1024 + 1})
        answer = connection.getresponse()
    assert (answer.status, answer.will_close) == (413, True)


def test_the_tests_on_the_page_about_testing_pass():
    page = (Path(__file__).parents[3] / "docs/publishing.md").read_text().split("## Testing a producer\n")[1]
    namespace = {}
    exec(page.split("```python\n")[1].split("```")[0], namespace)
    kept, refused = (each for name, each in namespace.items() if name.startswith("test_"))
    kept()
    refused()
