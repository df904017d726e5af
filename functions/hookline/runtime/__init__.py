"""Gathers the stores and adapters into the one object that the packages above work through."""

from collections.abc import Callable
from functools import cached_property
from itertools import count, takewhile
from typing import TYPE_CHECKING, TypeVar

from hookline.aws.clients import Aws
from hookline.aws.clock import Budget, Clock
from hookline.aws.dispatch import Dispatcher
from hookline.aws.provider import StateProvider
from hookline.aws.queues import Queues
from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import Threads
from hookline.aws.vault import Vault
from hookline.egress.guard import Guard
from hookline.model import names
from hookline.model.errors import NotFound, Unavailable, quoted
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.oauth import Token
from hookline.model.infrastructure import Infrastructure
from hookline.model.intake.routes import Routes
from hookline.model.settings import Settings
from hookline.store.audiences import AudienceStore
from hookline.store.audits import AuditStore
from hookline.store.deferred import DeferredStore
from hookline.store.dynamo import Dynamo, Refused, Transport
from hookline.store.erasures import ErasureStore
from hookline.store.integrations import IntegrationStore
from hookline.store.jobs import JobStore
from hookline.store.keys import KeyStore
from hookline.store.lines import LineStore
from hookline.store.log import LogStore
from hookline.store.migrations import Migrations
from hookline.store.notes import NoteStore
from hookline.store.partners import PartnerStore
from hookline.store.rejected import RejectedStore
from hookline.store.replays import ReplayStore
from hookline.store.states import StateStore
from hookline.store.subjects import SubjectStore
from hookline.store.table import Table
from hookline.store.totals import TotalsStore

if TYPE_CHECKING:
    from hookline.egress.courier import Courier

_MAX_ROUNDS = 12

T = TypeVar("T")


class Runtime:
    def __init__(
        self,
        settings: Settings,
        infrastructure: Infrastructure,
        *,
        aws: Aws,
        transport: Transport,
        clock: Clock,
        threads: Threads,
        guard: Guard,
        telemetry: Telemetry,
        routes: Routes | None = None,
    ) -> None:
        self.settings = settings
        self.infrastructure = infrastructure
        self.routes = routes or Routes()
        self.clock = clock
        self.threads = threads
        self.guard = guard
        self.telemetry = telemetry
        self.table = Table(Dynamo(transport, clock), infrastructure.table, clock, threads, telemetry)
        self.integrations = IntegrationStore(self.table)
        self.audiences = AudienceStore(self.table)
        self.partners = PartnerStore(self.table)
        self.log = LogStore(self.table)
        self.keys = KeyStore(self.table, threads)
        self.lines = LineStore(self.table)
        self.states = StateStore(self.table)
        self.subjects = SubjectStore(self.table)
        self.erasures = ErasureStore(self.table)
        self.replays = ReplayStore(self.table)
        self.audits = AuditStore(self.table)
        self.totals = TotalsStore(self.table)
        self.notes = NoteStore(self.table)
        self.deferred = DeferredStore(self.table)
        self.jobs = JobStore(self.table)
        self.vault = Vault(aws, infrastructure.key_arn)
        self.migrations = Migrations(self.table, self.vault, clock)
        self.tokens: dict[str, tuple[str, Token]] = {}
        """By integration, oldest first: the OAuth tokens that a warm sender has, each with its terms."""
        self.rejected = RejectedStore(aws, infrastructure.rejected_bucket)
        self.dispatcher = Dispatcher(aws, infrastructure, settings.stack)
        self.queues = Queues(aws)
        provider_arn = infrastructure.state_provider_arn
        self.provider = StateProvider(aws, provider_arn) if provider_arn else None

    @cached_property
    def courier(self) -> "Courier":
        from hookline.egress.courier import Courier  # Its HTTP library would slow the start of every other function.

        return Courier(self.guard)

    def existing(self, integration: str) -> Snapshot:
        snapshot = self.integrations.snapshot(names.integration_id(integration))
        if snapshot is None:
            raise NotFound(f"there is no integration {quoted(integration)}")
        return snapshot

    def optimistically(self, read_and_write: Callable[[], T], budget: Budget | None = None) -> T:
        """Runs a read, a decision and a conditional write, all again if someone else wrote in between.

        It gives up after a few rounds, or if there is a `budget`, once that is spent.
        """
        for rounds in takewhile(lambda _: not budget.spent, count()) if budget else range(_MAX_ROUNDS):
            try:
                return read_and_write()
            except Refused:
                self.clock.back_off(rounds)
        raise Unavailable("the feed is too busy to be changed; try again")

    def expiry_ms(self) -> int:
        return self.settings.expiry_ms(self.clock.now_ms())
