"""Brings what earlier formats stored for an integration up to date, in numbered steps.

A job does the steps in order, a page at a time, and the directory counts those that are finished. Every page may be
repeated, and may run beside traffic. Until a step is done, the store that owns its items reads them as today's, so
nothing outside this package knows that there was another format.

To add a step, append it to `_steps` and raise `schema.MIGRATIONS`.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from hookline.aws.clock import Clock
from hookline.aws.vault import Vault
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.http.addresses import password_of
from hookline.model.jobs import Migrate, Repair
from hookline.model.state import plan
from hookline.model.times import MINUTE_MS
from hookline.store.audiences import AudienceStore
from hookline.store.dynamo import Refused
from hookline.store.integrations import IntegrationStore
from hookline.store.jobs import JobStore
from hookline.store.log import LogStore
from hookline.store.schema import MIGRATIONS, Partition
from hookline.store.states import StateStore
from hookline.store.table import Table, Update

_DELAY_MS = 3 * MINUTE_MS
"""A migration's delay. With the sweeper's two minutes, it outlasts any running function of the earlier release."""
_EVENTS_PER_PAGE = 2000

_Step = Callable[[Snapshot, str | None], str | None]
"""A step does the page after a place, and returns the next place, or None when it is finished."""


class Migrations:
    def __init__(self, table: Table, vault: Vault, clock: Clock) -> None:
        self._table = table
        self._vault = vault
        self._clock = clock
        self._integrations, self._audiences = IntegrationStore(table), AudienceStore(table)
        self._log, self._states, self._jobs = LogStore(table), StateStore(table), JobStore(table)
        self._steps: list[_Step] = [self._seal_password, self._itemise, self._list_dead, self._outline_topics]
        assert len(self._steps) == MIGRATIONS

    def schedule(self, job: Migrate) -> None:
        self._table.write(self._jobs.leave_to_sweeper(job, self._clock.now_ms() + _DELAY_MS))

    def step(self, job: Migrate) -> Migrate | None:
        """Does one page, and returns what is left of the job. After `Refused`, call it again."""
        key = Partition.DIRECTORY.value, job.integration
        entry, snapshot = self._table.get(key), self._integrations.snapshot(job.integration)
        if entry is None or snapshot is None or (done := entry.get("migrated", 0)) >= MIGRATIONS:
            return None
        # A place names its step, since a crash may come between finishing that step and saving the job.
        number, _, place = (job.after or "").partition("/")
        if reached := self._steps[done](snapshot, place if number == str(done) else None):
            return replace(job, after=f"{done}/{reached}")
        self._table.write(Update(key, {"migrated": done + 1}, {"sk": job.integration, "migrated": done or None}))
        return replace(job, after=None)

    def _seal_password(self, old: Snapshot, after: str | None) -> None:
        """Step 1 encrypts a URL's password, which format 1 kept in the clear."""
        plain = old.integration
        if plain.url and not plain.sealed_password and (password := password_of(plain.url)):
            sealed = replace(plain, url=plain.shown_url, sealed_password=self._vault.seal(plain.id, password))
            new = replace(old, integration=sealed, feed=transitions.touch(old.feed))
            self._table.write(*self._integrations.revise(old, new))

    def _itemise(self, snapshot: Snapshot, after: str | None) -> None:
        """Step 2 gives each audience an item. Formats 1 and 2 kept up to 40 of them in the settings."""
        self._audiences.itemise(snapshot.feed.id)

    def _list_dead(self, snapshot: Snapshot, after: str | None) -> str | None:
        """Step 3 lists the dead events, of which format 1 kept no list."""
        low, last = int(after or snapshot.counter.first_sequence - 1) + 1, snapshot.counter.last_sequence
        events = next(self._log.pages(snapshot.feed.id, low, last, _EVENTS_PER_PAGE, payloads=False), [])
        for listing in self._log.list_dead(events):
            with suppress(Refused):  # A redelivery or an erasure has listed it since.
                self._table.write(listing)
        return str(events[-1].sequence) if events else None

    def _outline_topics(self, snapshot: Snapshot, after: str | None) -> str | None:
        """Step 4 outlines the topics. Format 1 kept no outline, and its writers left any later one out of date."""
        integration = snapshot.feed.id
        names, reached = self._states.not_outlined(integration, after)
        for topic in filter(None, (self._states.landed_topic(integration, name) for name in names)):
            outline = plan.outline_of(self._states.entries(integration, topic))
            head = replace(topic, outline=outline, token=self._clock.token())
            repairs = [self._jobs.start(Repair(integration, topic.id), self._clock.now_ms())] if outline.doubted else []
            self._table.write(self._states.save_topic(integration, topic, head), *repairs)
        return reached
