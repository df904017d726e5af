"""Why an event ended as it did, in a sentence for its partner."""

from hookline.model.event import Event, EventStatus


def why_ended(event: Event, brand: str) -> str | None:
    tries = len(event.attempts)
    match event.status:
        case EventStatus.PENDING:
            return None
        case EventStatus.DELIVERED:
            return f"Delivered at attempt {tries}." if tries > 1 else "Delivered."
        case EventStatus.SUPERSEDED:
            return "Not sent, because a later event carries the truth about the same resource and dates."
        case EventStatus.CANCELLED:
            return f"Cancelled when {brand} {'erased its data' if event.erased else 'disconnected this endpoint'}."
    again = f" It was sent again as event {event.redelivered_as}." if event.redelivered_as else ""
    return _why_dead(event, brand) + again


def _why_dead(event: Event, brand: str) -> str:
    if event.stranded:
        return f"{brand} lost track of this event, through no fault of your endpoint."
    if event.skipped:
        return f"{brand}'s staff skipped it, so that later events could go."
    outcome, tries = event.attempts[-1].outcome, len(event.attempts)
    if outcome.refuses and tries == 1:
        return f"Given up, because your endpoint refused it with {outcome}."
    return f"Given up after {tries} attempt{'s' * (tries > 1)}. The last failed with {outcome}."
