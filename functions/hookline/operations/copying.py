"""Gets the transactions of a replay, a sync or a redelivery into a feed that producers keep busy."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from hookline.events.append import Append
from hookline.model.errors import Unavailable
from hookline.runtime import Runtime
from hookline.store import units
from hookline.store.dynamo import Refused
from hookline.store.table import Write

_RESERVED_MS = 1000
_CLEARING_MS = 60
"""About how long an append takes that was decided just before a reservation."""

T = TypeVar("T")


class Copying:
    """One command's appends. Each reads too much to fit between a busy feed's events.

    So once one has been refused, each *reserves* the counter first, and producers' events wait until it has committed.
    No promise rests on that wait. The appends are also paced, which leaves producers their turns and their write units.
    """

    def __init__(self, rt: Runtime, integration: str) -> None:
        self._rt = rt
        self._integration = integration
        self._is_contested = False
        self._began_ms = self._next_ms = 0

    def run(self, step: Callable[[], T]) -> T:
        """Runs a step that reads the feed and may `commit`, again after each refusal."""
        clock = self._rt.clock
        if self._next_ms > clock.now_ms():
            clock.sleep_ms(self._next_ms - clock.now_ms())
        self._began_ms = clock.now_ms()
        return self._rt.optimistically(lambda: self._with_reservation(step) if self._is_contested else self._try(step))

    def commit(self, append: Append, *also: Write) -> None:
        append.commit(*also)
        self._next_ms = self._began_ms + int(units.copying_ms(append.contents))

    def _try(self, step: Callable[[], T]) -> T:
        try:
            return step()
        except Refused:
            self._is_contested = True
            raise

    def _with_reservation(self, step: Callable[[], T]) -> T:
        rt = self._rt
        rt.integrations.reserve(self._integration, rt.clock.now_ms() + _RESERVED_MS)
        rt.clock.sleep_ms(_CLEARING_MS)
        try:
            return step()
        finally:
            with suppress(Unavailable):  # The reservation runs out by itself.
                rt.integrations.reserve(self._integration, None)
