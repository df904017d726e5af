"""The commands of staff that take more than an id, each as the staff API would run it."""

from functools import partial

from hookline.delivery import pings
from hookline.integrations import audiences, importing, registry, rotation
from hookline.integrations.self_service import signing_in
from hookline.integrations.specs import Changes, NewIntegration
from hookline.model.event import Label
from hookline.model.feed.replays import Scope
from hookline.operations import redelivery, redrive, replay, skipping
from hookline.operations.erasure import Erasure
from hookline.operations.sync import Sync
from hookline.publishing import intake
from tests.simulation.fittings import url_for

API_TIMEOUT_MS = 29_000


class Commands:
    def __init__(self, run, portal):
        self._clock, self._rt, self._portal = run.clock, run.rt, portal

    def create(self, integration, row):
        registry.create(self._rt, _spec(integration, row))
        if "." not in integration:
            self._portal.make_link(integration)

    def import_row(self, integration, row):
        importing.import_integration(self._rt, _spec(integration, row), force=row.force)

    def make_link(self, partner, _):
        self._portal.make_link(partner)

    def revoke_links(self, partner, _):
        signing_in.revoke_links(self._rt, partner)

    def change_policy(self, integration, policy):
        registry.update(self._rt, integration, Changes(policy=policy))

    tune_policy = change_policy

    def change_url(self, integration, number):
        registry.update(self._rt, integration, Changes(url=url_for(integration, number)))

    def refit(self, integration, refit):
        registry.update(self._rt, integration, Changes(**refit.options), force=refit.force)

    def move(self, integration, moves):
        audiences.change(self._rt, self._rt.existing(integration).integration, join=moves[0], leave=moves[1])

    def rotate_secret(self, integration, how):
        rotation.rotate_secret(self._rt, integration, f"staff's secret number {how.number}", how.overlap_seconds)

    def skip(self, integration, sequence):
        skipping.skip(self._rt, integration, sequence)

    def redeliver(self, integration, how):
        redelivery.redeliver(self._rt, integration, how.sequence, same_data=how.same_data, force=how.force)

    def redeliver_dead(self, integration, how):
        options = {"since_ms": None, "same_data": how.same_data, "force": how.force}
        page, after = partial(redelivery.redeliver_dead, self._rt, integration, **options), 0
        while (after := page(after=after)[1]) is not None:
            self._next_request()

    def replay(self, integration, stretch):
        scope = Scope(stretch.since_ms, stretch.until_ms, stretch.type, stretch.resource, stretch.skip_overtaking)
        caller = self._clock.token()
        while not replay.replay(self._rt, integration, scope, stretch.name, caller, force=stretch.force).done:
            self._next_request()

    def sync(self, integration, _):
        after = None
        while (after := Sync(self._rt, integration, after, dry_run=False).run().next_after) is not None:
            self._next_request()

    def ping(self, integration, _):
        pings.ask(self._rt, integration, limited=False)

    def example(self, integration, _):
        self._rt.table.write(self._rt.partners.save_catalog('[{"type":"sample","description":"","example":1}]'))
        pings.ask(self._rt, integration, limited=False, example="sample")

    def erase(self, _, what):
        label, after = Label(what.label, what.is_subject), None
        while (after := Erasure(self._rt, label, what.integration).run(after)[1]) is not None:
            self._next_request()

    def retry_rejected(self, *_):
        for rejected in self._rt.rejected.each(None):
            intake.retry_rejected(self._rt, rejected)
            self._next_request()

    def redrive(self, *_):
        redrive.redrive(self._rt)

    def _next_request(self):
        self._clock.task.deadline_ms = self._clock.now_ms() + API_TIMEOUT_MS


def _spec(integration, row):
    return NewIntegration(id=integration, url=url_for(integration, row.number), **row.options)
