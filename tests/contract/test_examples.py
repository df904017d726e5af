"""The files in examples/ are the ones that the docs show."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path

from tests.support.waiting import eventually


def test_the_receiver_verifies_drops_repeats_and_keeps_the_newest_state(world, tmp_path):
    # The receiver is another process, on the real clock.
    world.clock.move_to_real_time()
    database = tmp_path / "webhooks.db"
    command = [sys.executable, Path(__file__).parents[2] / "examples/receiver.py", "0", database]
    with subprocess.Popen(
        command, env=os.environ | {"WEBHOOK_SECRET": "whsec_c2VjcmV0c2VjcmV0"}, stdout=subprocess.PIPE, text=True
    ) as receiver:
        try:
            url = receiver.stdout.readline().split()[-1]
            world.create(url=url, secret="whsec_c2VjcmV0c2VjcmV0", policy={"supersede": False})
            world.create("stranger", url=url)
            world.publish(integration="stranger")
            for version in (1, 2):
                world.publish(resource="room-1", window="all", data=f"version {version}")
            world.crash_when("UpdateItem", "LOG#acme")
            world.run_for(280)
            assert (world.statuses(), world.statuses("stranger")) == (["delivered"] * 2, ["dead"])
            assert world.admin.ping("acme")["ok"]
            rows = sqlite3.connect(database).execute
            eventually(lambda: rows("SELECT sequence, done FROM inbox ORDER BY 1").fetchall() == [(1, 1), (2, 1)])
            assert rows("SELECT body FROM latest").fetchone()[0].endswith(b'"version 2"}')
        finally:
            receiver.kill()
