"""Judges a run by the promises in docs/guarantees.md. It shares no code with Hookline but the receivers' `verify`."""

from math import inf

from tests.simulation.checker.accounting import AccountingJudge
from tests.simulation.checker.endpoints import EndpointJudge, unauthorised_changes
from tests.simulation.checker.excuses import Tally
from tests.simulation.checker.fitting import FittingJudge
from tests.simulation.checker.fleet import FleetJudge
from tests.simulation.checker.modes import ModeJudge
from tests.simulation.checker.posting import broken_requests
from tests.simulation.checker.promises import Judge
from tests.simulation.checker.truth import TruthJudge

CHECKS = (
    *("accounting", "endings", "requests", "order", "waits", "stops"),
    *("erasure", "deletion", "truth", "catching_up", "bounds", "batches", "brake", "rate"),
    *("leases", "fitting", "tokens", "following", "newness", "replays", "refusals", "dead_count"),
)


class _Judge(AccountingJudge, Judge, TruthJudge, ModeJudge, FittingJudge, EndpointJudge, FleetJudge):
    pass


def violations(history, tally=None):
    """Each use of an excuse is added to `tally`."""
    tally = Tally() if tally is None else tally
    tally.stands(history.needed_a_sweep, swept=history.swept)
    found = [f"the handlers, errors: {error!r}" for error in history.surprises]
    found += [f"the audit, false_alarm: {finding}" for finding in history.findings]
    if not history.came_to_rest:
        found.append("the system, endings: it never came to rest")
    found += [f"outside the feeds, {problem}" for problem in _outside_the_feeds(history, tally)]
    found += [f"the table, deletion: {key} was left" for key in history.litter]
    found += [*broken_requests(history, tally), *unauthorised_changes(history)]
    for feed in history.feeds:
        judge = _Judge(feed, history, tally)
        found += [f"{feed.id}, {check}: {problem}" for check in CHECKS for problem in getattr(judge, check)()]
    return found


def _outside_the_feeds(history, tally):
    """A bad event is kept unless staff removed it; an erased one is not; and no fan-out is left unfinished."""
    for published in history.published:
        actions = [action for target in published.targets for action in history.actions[target]]
        erasures = [a for a in actions if a.erases(published)]
        deletions = [a for a in actions if a.name == "delete" and not published.audiences]
        gone = (f for f in history.feeds if deletions and f.id in published.targets and f.removed_ms < inf)
        removable = any(a.end_ms >= published.at_ms for a in erasures) or any(
            f.removed_ms >= published.at_ms for f in gone
        )
        if not published.valid and tally.stands(published.text not in history.rejected, removed_by_staff=removable):
            yield f"accounting: {published.key} is invalid but was not kept"
        reaching = [a for a in erasures if a.confirmed and not (a.argument.integration and published.audiences)]
        if published.text in history.rejected and any(published.last_ms < a.start_ms for a in reaching):
            yield f"erasure: {published.key} is still among the rejected events"
    for stored in history.stored:
        if stored.feed is None and stored.until_ms == inf:
            yield f"endings: the fan-out of key-{stored.data} never finished"
