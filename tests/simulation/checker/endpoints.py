"""What a further endpoint is promised besides, and what becomes of a partner's own changes."""

from itertools import pairwise

from tests.simulation.checker.facts import Facts

_STOPPED = {"active": 0, "paused": 0, "held": 1, "disconnected": 2}
_ASKS_FOR = {"resume": 0, "hold": 1, "disconnect": 2}


class EndpointJudge(Facts):
    def following(self):
        """It is stopped as far as its main integration is, or as far as staff have stopped it alone."""
        feed, main = self.feed, self.feed.main
        if main is None:
            return
        for (_, before), (at_ms, after) in pairwise(
            [(0, "active"), *((each.from_ms, each.status) for each in feed.statuses)]
        ):
            moved = _STOPPED[before] != _STOPPED[after] and at_ms < feed.deleted_ms
            if moved and _STOPPED[after] not in self._may_be_stopped(at_ms, at_ms):
                yield f"it went from {before} to {after}, which nobody had asked for"
        for command in filter(self._is_inherited, self._confirmed(*_ASKS_FOR)):
            if feed.created_ms < command.end_ms < min(feed.deleted_ms, main.deleted_ms):
                status = feed.statuses_between(command.end_ms, command.end_ms)[-1]
                if _STOPPED[status] not in self._may_be_stopped(command.start_ms, command.end_ms):
                    yield f"it was {status} after a {command.name} of {main.id}"
        if any(each.end_ms < feed.deleted_ms for each in self._confirmed("delete")):
            yield "it outlived a deletion"
        if feed.removed_ms > main.removed_ms:
            yield f"it was left for a namesake of {main.id}"

    def _may_be_stopped(self, from_ms, to_ms):
        """How far, if it followed its main integration at some time between the two."""
        own = [a for a in self._actions(*_ASKS_FOR) if not self._is_inherited(a) and a.start_ms <= to_ms]
        settled_ms = [a.start_ms for a in self._confirmed(*_ASKS_FOR) if a in own and a.end_ms < from_ms]
        standing = {_ASKS_FOR[a.name] for a in own if a.end_ms >= max(settled_ms, default=0)}
        mains = {_STOPPED[status] for status in self.feed.main.statuses_between(from_ms, to_ms)}
        followed = {max(each, main) for each in standing | (set() if settled_ms else {0}) for main in mains}
        return followed | {_ASKS_FOR[a.name] for a in own if a.end_ms >= from_ms}

    def newness(self):
        """What its main integration had recorded before it was added does not reach it by a repeat."""
        main = self.feed.main
        creation = self.feed.settings[0].action
        had = main.last_sequence_at(creation.start_ms) if main and creation else 0
        earlier = (
            {event["data"] for sequence, event in main.events.items() if sequence <= had and event["key"]}
            if had
            else ()
        )
        for published in (each for each in self.published.values() if each.data in earlier):
            reached = any(self.bodies[sequence]["data"] == published.data for sequence in self.original.values())
            repeated = published.last_ms > published.at_ms or reached
            member = any({*published.audiences} & {*each.audiences} for each in self.feed.settings)
            if repeated and self.tally.stands(reached, own_audience=member):
                yield f"key-{published.data} is from before it was added"

    def imports(self):
        """Unless it is forced, an import leaves the URL and the types that the partner has set."""
        settings, creation = self.feed.settings, self.feed.settings[0].action
        theirs = {"url"} if creation and creation.link else set()
        for before, after in pairwise(settings):
            changed = {name for name in ("url", "event_types") if getattr(before, name) != getattr(after, name)}
            action = after.action
            if action and action.name == "import_row" and not action.forced and changed & theirs:
                yield f"an import undid the partner's {min(changed & theirs)}"
            if action and action.link:
                theirs |= changed
            elif action:
                by_name = action.name == "refit" or action.forced
                theirs -= changed | {*action.argument.options} if by_name else changed


def unauthorised_changes(history):
    for at_ms, change in history.changes:
        partner, link = change.integration.partition(".")[0], change.link
        ends = (a for a in history.actions[partner] if a.name in ("revoke_links", "delete") and a.confirmed)
        if any(link.made_ms < end.start_ms and end.end_ms < at_ms for end in ends):
            yield f"{change.integration}, links: a {change.name} was made with a link that had been revoked"
