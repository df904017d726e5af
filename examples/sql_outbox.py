"""Publishes the rows of an outbox table, in order. Run one copy: `python sql_outbox.py DATABASE`.

The application inserts a row in the same transaction as the change that it describes. That transaction must lock the
resource before it inserts, so that each resource's rows commit in the order of their ids.
"""

import sqlite3
import sys
import time

from hookline.client import Publisher

SCHEMA = """
CREATE TABLE IF NOT EXISTS outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    type TEXT NOT NULL, partner TEXT NOT NULL, resource TEXT NOT NULL, payload TEXT NOT NULL, published_at TEXT
);
CREATE INDEX IF NOT EXISTS outbox_line ON outbox (partner, resource, id);
CREATE INDEX IF NOT EXISTS outbox_published ON outbox (published_at);
"""
# The query names each row's predecessor, because `Publisher` forgets its events when this process restarts.
UNPUBLISHED = """
SELECT id, type, partner, resource, payload,
    (SELECT max(id) FROM outbox WHERE partner = o.partner AND resource = o.resource AND id < o.id)
FROM outbox AS o WHERE published_at IS NULL ORDER BY id LIMIT 100
"""


def publish_some(db: sqlite3.Connection, publisher: Publisher) -> int:
    """Publishes the oldest rows, and returns their number. After a crash they go again, under the same keys."""
    with db:
        # A row is kept for a day, which is long after it has arrived and well before Hookline forgets its key.
        db.execute("DELETE FROM outbox WHERE published_at < datetime('now', '-1 day')")
    rows = db.execute(UNPUBLISHED).fetchall()
    publisher.publish_many(
        {"type": event_type, "integration": partner, "resource": resource, "data_json": payload}
        | {"key": f"outbox-{row_id}", "after": previous and f"outbox-{previous}"}
        for row_id, event_type, partner, resource, payload, previous in rows
    )
    with db:
        db.executemany("UPDATE outbox SET published_at = datetime('now') WHERE id = ?", [row[:1] for row in rows])
    return len(rows)


if __name__ == "__main__":
    database, to_hookline = sqlite3.connect(sys.argv[1]), Publisher()
    database.executescript(SCHEMA)
    while True:
        if not publish_some(database, to_hookline):
            time.sleep(1)
