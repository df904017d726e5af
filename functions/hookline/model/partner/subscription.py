"""Which events an integration takes: by their type, and by a filter on their content."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from hookline.model.errors import Invalid, quoted
from hookline.model.event import Content
from hookline.model.partner.filters import read_filter

ANY = "*"
Types = tuple[str, ...]
"""A list of event types. A final `*` in a type matches any rest."""
EVERY_TYPE: Types = (ANY,)


@dataclass(frozen=True, slots=True)
class Subscription:
    """The events that a feed takes. Staff's fields are apart from the partner's, so that IAM can protect them."""

    given: Types = EVERY_TYPE
    """The types that staff last gave."""
    filter: str | None = None
    """An EventBridge pattern, in JSON."""
    limit: Types | None = None
    """The allowed types, if staff have set them."""
    chosen: Types | None = None
    """The types that the partner chose, if they have chosen since staff last gave any."""

    @property
    def types(self) -> Types:
        return self.given if self.chosen is None else self.chosen

    @property
    def allowed(self) -> Types:
        return self.given if self.limit is None else self.limit

    def takes(self, content: Content, main: "Subscription | None" = None) -> bool:
        """Returns whether the feed takes the event. A further endpoint is also limited by its partner's `main`."""
        return self.takes_type(content.type, main) and self.passes(content) and (main is None or main.passes(content))

    def takes_type(self, event_type: str, main: "Subscription | None" = None) -> bool:
        return covers(self.types, event_type) and covers((main or self).allowed, event_type)

    def in_another_case(self, event_type: str, main: "Subscription | None" = None) -> str | None:
        """Returns the subscribed type that would take this one, if only letter case keeps it from doing so."""
        lower = event_type.lower()
        if self.takes_type(event_type, main) or not covers(map(str.lower, (main or self).allowed), lower):
            return None
        listed = (*self.types, *(main or self).allowed) if covers(map(str.lower, self.types), lower) else ()
        return next((each for each in listed if covers([each.lower()], lower) and not covers([each], event_type)), None)

    def passes(self, content: Content) -> bool:
        return self.filter is None or read_filter(self.filter).matches(content)


def covers(types: Iterable[str], event_type: str) -> bool:
    return any(each == event_type or (each.endswith(ANY) and event_type.startswith(each[:-1])) for each in types)


def in_both(types: Collection[str], others: Collection[str]) -> Types:
    """Returns the types that both lists match. Of two patterns that overlap, the narrower stands for both."""
    within = {each for each in types if covers(others, each)}
    return tuple(sorted(within | {each for each in others if covers(set(types) - within, each)}))


def read_types(given: Collection[str], had: Types) -> Types:
    """Returns the checked types, sorted. Those in `had` go unchecked, so that any exported line can be imported."""
    for each in (each for each in given if each not in had):
        if ANY in each[:-1]:
            raise Invalid(f"the event type {quoted(each)} has a '*' that is not at its end, where it matches any rest")
        if "," in each:
            raise Invalid(f"the event type {quoted(each)} holds a comma; give each type by itself")
    return EVERY_TYPE if ANY in given else tuple(sorted(set(given)))


def check_allowed(types: Types, allowed: Types, had: Types = ()) -> None:
    """Refuses a type outside `allowed`, unless it is in `had`: staff may have allowed less since that was chosen."""
    if outside := [each for each in types if each not in had and not covers(allowed, each)]:
        some = ", ".join(allowed[:10]) + ", and others" * (len(allowed) > 10)
        raise Invalid(f"the event type {quoted(outside[0])} is outside allowed_types ({some or 'none'})")


def check_cataloged(types: Iterable[str], cataloged: Collection[str]) -> None:
    """Refuses a type or a wildcard that matches none of the `cataloged` types, and names the nearest of those."""
    for each in types:
        if each != ANY and not any(covers([each], known) for known in cataloged):
            by_lower = {known.lower(): known for known in cataloged}
            nearest = get_close_matches(each.lower(), by_lower, n=1, cutoff=0)
            hint = f"; the nearest is {quoted(by_lower[nearest[0]])}" if nearest else ""
            raise Invalid(f"the event type {quoted(each)} matches nothing in the catalog{hint}")
