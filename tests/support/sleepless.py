"""A clock that moves only by the time that it is asked to sleep."""

from hookline.aws.clock import Clock


class Sleepless(Clock):
    slept_ms = 0

    def now_ms(self):
        return self.slept_ms

    def sleep_ms(self, duration_ms):
        self.slept_ms += max(duration_ms, 0)
