"""Time and randomness, behind one object so that a simulation can supply its own."""

import os
import time

_BACKOFF_BASE_MS = 20
_BACKOFF_CAP_MS = 1000


class Clock:
    _last_us = 0

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def rising_us(self, count: int) -> int:
        """Reserves `count` microseconds, from about now, that no earlier call got. Returns the first of them."""
        first_us = max(self._last_us + 1, self.now_ms() * 1000)
        self._last_us = first_us + count - 1
        return first_us

    def sleep_ms(self, duration_ms: int) -> None:
        time.sleep(max(duration_ms, 0) / 1000)

    def random(self, size: int) -> bytes:
        return os.urandom(size)

    def token(self) -> str:
        return self.random(12).hex()

    def back_off(self, failures: int) -> None:
        """Sleeps for a random part of an exponential step, so that rivals stop colliding."""
        step_ms = min(_BACKOFF_BASE_MS << failures, _BACKOFF_CAP_MS)
        self.sleep_ms(1 + step_ms * self.random(1)[0] // 256)


class Budget:
    """The time allowed for one stretch of resumable work."""

    def __init__(self, clock: Clock, duration_ms: int) -> None:
        self._clock = clock
        self._until_ms = clock.now_ms() + duration_ms

    @property
    def spent(self) -> bool:
        return self._clock.now_ms() >= self._until_ms

    def lasts_until(self, at_ms: int) -> bool:
        return max(at_ms, self._clock.now_ms()) < self._until_ms
