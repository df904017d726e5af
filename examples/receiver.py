"""A webhook receiver that follows the partner guide: verify, store, acknowledge, and do the work afterwards.

It takes single events and batches.

Run it with: WEBHOOK_SECRET=whsec_... python receiver.py [PORT] [DATABASE]
"""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from hookline.verify import VerificationError, verify

SCHEMA = """
CREATE TABLE IF NOT EXISTS inbox (id TEXT PRIMARY KEY, sequence INTEGER, body BLOB, done INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS latest (type TEXT, resource TEXT, sequence INTEGER, body BLOB, PRIMARY KEY (type, resource));
"""
MAX_BODY_BYTES = 1024 * 1024


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # Keeps the connection, which is what lets a backlog drain quickly.
    secrets: list[str]
    database: str

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            self.send_error(413)  # Closes the connection, where the unread body would pass for the next request.
            return
        self.send_response(self.accept(self.rfile.read(length)))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def accept(self, body: bytes) -> int:
        try:
            verify(body, dict(self.headers), self.secrets)
        except VerificationError:
            return 401
        # Pings and examples have sequence 0, and are no part of the feed.
        rows = [(event["id"], event["sequence"], text) for event, text in events(body) if event["sequence"]]
        try:
            with closing(sqlite3.connect(self.database)) as db, db:
                # A 2xx answers for the whole batch, so one transaction stores it. A repeated id is ignored.
                db.executemany("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?, 0)", rows)
        except sqlite3.Error:
            return 503  # The fault is ours, and a 4xx would make the sender give the event up.
        return 200


def events(body: bytes) -> Iterator[tuple[dict[str, Any], bytes]]:
    """Yields each event with its own bytes. Writing it as JSON again would turn `1.10` into `1.1`."""
    whole = json.loads(body)
    if "id" in whole:  # A batch has only `data`. An event has that too, and it may be a list.
        yield whole, body
        return
    text = body.decode()
    end = text.index("[")
    for _ in whole["data"]:
        start = text.index("{", end)
        event, end = json.JSONDecoder().raw_decode(text, start)
        yield event, text[start:end].encode()


def work(database: str) -> None:
    db = sqlite3.connect(database)
    while True:
        for event_id, body in db.execute("SELECT id, body FROM inbox WHERE NOT done ORDER BY sequence").fetchall():
            with db:
                apply(db, body)
                db.execute("UPDATE inbox SET done = 1 WHERE id = ?", (event_id,))
        time.sleep(0.2)


def apply(db: sqlite3.Connection, body: bytes) -> None:
    """Your own work goes here. This keeps the newest whole state of each resource."""
    event = json.loads(body)
    if event.get("window") == "all" and "resource" in event:
        db.execute(
            "INSERT INTO latest VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET sequence = excluded.sequence, body = excluded.body WHERE excluded.sequence > latest.sequence",
            (event["type"], event["resource"], event["sequence"], body),
        )


def main(port: str = "8900", database: str = "webhooks.db") -> None:
    Receiver.secrets, Receiver.database = os.environ["WEBHOOK_SECRET"].split(), database
    with closing(sqlite3.connect(database)) as db:
        db.executescript(SCHEMA)
    Thread(target=work, args=(database,), daemon=True).start()
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Receiver)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
