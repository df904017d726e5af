"""Cooperative tasks on a virtual clock. With one seed, every interleaving repeats exactly."""

import heapq
from collections import deque
from concurrent.futures import Future
from itertools import count

from greenlet import getcurrent, greenlet

from hookline.aws import threads
from hookline.aws.clock import Clock
from tests.support.doubles import Crash


class Task:
    """One invocation, one staff action or one request. At `deadline_ms` it is killed, as by Lambda."""

    def __init__(self, scheduler, work, deadline_ms=None, parent=None):
        self.deadline_ms = deadline_ms
        self.invocation = parent.invocation if parent else self
        self.handler = self.role = None
        self.action = None
        self.dies_with_invocation = False
        self.held_back_ms = 0
        self.slowest_ms = None
        """The longest that one of its calls usually takes, each way."""
        self.crashed = False
        self.calls_given_up = 0
        self.doomed = False
        """Whether every try of its present call is to fail."""
        self.writing_until_ms = 0
        self.ended_ms = 0
        self.turn = 0
        self.cpu_free_ms = 0
        """Where CPU is charged, when the invocation's work so far will have been done."""
        self.greenlet = greenlet(work, scheduler.main)
        self.greenlet.task = self

    def makes_calls_for(self, caller):
        self.dies_with_invocation, self.slowest_ms = True, caller.slowest_ms

    @property
    def helpless(self):
        """Whether it may be forgiven for losing an outcome. One failed call is no excuse."""
        return self.crashed or self.calls_given_up > 1


class Scheduler(Clock):
    def __init__(self, rng, start_ms):
        self._rng = rng
        self._now_ms = start_ms
        self._agenda = []
        self._order = count()
        self._until_ms, self._steps_left = start_ms, 0
        self.main = getcurrent()

    def now_ms(self):
        return self._now_ms

    def random(self, size):
        return self._rng.randbytes(size)

    @property
    def task(self):
        return getattr(getcurrent(), "task", None)

    def at(self, at_ms, action):
        heapq.heappush(self._agenda, (max(at_ms, self._now_ms), next(self._order), action))

    def spawn(self, work, **options):
        task = Task(self, work, **options)
        self.at(self._now_ms, task.greenlet.switch)
        return task

    def sleep_ms(self, duration_ms):
        task = self.task
        if task is None:
            return
        until_ms = self._now_ms + max(duration_ms, 0)
        until_ms = max(min(until_ms, task.deadline_ms or until_ms), self._now_ms)
        task.turn += 1
        if (
            self._steps_left > 0
            and until_ms <= self._until_ms
            and not (self._agenda and self._agenda[0][0] <= until_ms)
        ):
            self._now_ms = until_ms  # Nothing else is due first, so there is no need to switch.
            self._steps_left -= 1
        else:
            self.resume_at(task, until_ms)
            self.main.switch()
        timed_out = task.deadline_ms and self._now_ms >= task.deadline_ms
        if timed_out or (task.dies_with_invocation and task.invocation.crashed):
            raise Crash

    def suspend(self):
        """Until `resume_at`."""
        self.task.turn += 1
        self.main.switch()

    def resume_at(self, task, at_ms):
        """Ends the task's present sleep, unless something else has ended it by then."""
        turn = task.turn
        self.at(at_ms, lambda: task.turn == turn and not task.greenlet.dead and task.greenlet.switch())

    def run(self, until_ms, max_steps=200_000):
        """True if it ran out of things to do before `until_ms`."""
        self._until_ms, self._steps_left = until_ms, max_steps
        while self._steps_left > 0:
            self._steps_left -= 1
            if not self._agenda:
                return True
            if self._agenda[0][0] > until_ms:
                self._now_ms = until_ms
                return False
            self._now_ms, _, action = heapq.heappop(self._agenda)
            action()
        return False


class Threads(threads.Threads):
    """Requests run beside their sender, and go on if it dies. Calls to AWS die with it."""

    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._waiting = set()

    def start(self, request):
        scheduler, future, sender = self._scheduler, Future(), self._scheduler.task

        def fly():
            future.set_result(request())
            if sender in self._waiting:
                scheduler.resume_at(sender, scheduler.now_ms())

        scheduler.spawn(fly, parent=sender)
        return future

    def wait_for_any(self, started, timeout_ms):
        if not any(future.done() for future in started):
            self._waiting.add(self._scheduler.task)
            self._scheduler.sleep_ms(timeout_ms)
            self._waiting.discard(self._scheduler.task)

    def together(self, *works):
        scheduler, caller = self._scheduler, self._scheduler.task
        if caller is None or len(works) <= 1:
            return [work() for work in works]
        futures = [Future() for _ in works]
        unbegun = deque(zip(works, futures, strict=True))

        def take_works():
            while unbegun:
                work, future = unbegun.popleft()
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
                    caller.invocation.crashed |= isinstance(error, Crash)
            if all(future.done() for future in futures):
                scheduler.resume_at(caller, scheduler.now_ms())

        for _ in works[: threads.MAX_CALLS]:
            scheduler.spawn(take_works, deadline_ms=caller.deadline_ms, parent=caller).makes_calls_for(caller)
        scheduler.suspend()
        if caller.invocation.crashed:
            raise Crash
        return [future.result() for future in futures]
