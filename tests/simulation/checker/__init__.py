"""Judges a run by the promises in docs/guarantees.md. It shares no code with Hookline but the receivers' `verify`."""

from tests.simulation.checker.accounting import AccountingJudge
from tests.simulation.checker.arrival import ArrivalJudge
from tests.simulation.checker.checks import CheckJudge
from tests.simulation.checker.copies import CopyJudge
from tests.simulation.checker.cursors import CursorJudge
from tests.simulation.checker.endpoints import EndpointJudge, unauthorised_changes
from tests.simulation.checker.excuses import Tally
from tests.simulation.checker.fitting import FittingJudge
from tests.simulation.checker.fleet import FleetJudge
from tests.simulation.checker.modes import ModeJudge
from tests.simulation.checker.posting import broken_requests
from tests.simulation.checker.promises import Judge
from tests.simulation.checker.rejected import broken_rejections
from tests.simulation.checker.signatures import SignatureJudge
from tests.simulation.checker.syncing import SyncJudge, left_outside_the_feeds
from tests.simulation.checker.totals import TotalsJudge
from tests.simulation.checker.truth import TruthJudge

CHECKS = (
    *("accounting", "endings", "requests", "order", "waits", "stops"),
    *("erasure", "deletion", "truth", "catching_up", "bounds", "batches", "brake", "rate"),
    *("leases", "fitting", "tokens", "following", "newness", "replays", "refusals", "dead_count"),
    *("dead_alerts", "signatures", "checks", "mistakes", "widening", "overtaking", "old_states", "imports"),
    *("arrival", "succession", "release", "adoption", "syncs", "totals", "quiet"),
)


class _Judge(
    AccountingJudge,
    Judge,
    TruthJudge,
    CursorJudge,
    ModeJudge,
    FittingJudge,
    EndpointJudge,
    FleetJudge,
    SignatureJudge,
    CheckJudge,
    CopyJudge,
    ArrivalJudge,
    SyncJudge,
    TotalsJudge,
):
    pass


def violations(history, tally=None):
    """Each use of an excuse is added to `tally`."""
    tally = Tally() if tally is None else tally
    found = [f"the handlers, errors: {error!r}" for error in history.surprises]
    found += [f"the audit, false_alarm: {finding}" for finding in history.findings]
    if not history.came_to_rest:
        # Such a run has failed already, and judging its tens of thousands of requests would take hours.
        return [*found, "the system, endings: it never came to rest"]
    outside = *broken_rejections(history, tally), *left_outside_the_feeds(history)
    found += [f"outside the feeds, {problem}" for problem in outside]
    found += [f"the table, deletion: {key} was left" for key in history.litter]
    found += [*broken_requests(history, tally), *unauthorised_changes(history)]
    for feed in history.feeds:
        judge = _Judge(feed, history, tally)
        found += [f"{feed.id}, {check}: {problem}" for check in CHECKS for problem in getattr(judge, check)()]
    return found
