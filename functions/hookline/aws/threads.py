"""Runs requests and AWS calls side by side, behind one object so that a simulation can supply its own."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

from hookline.model.partner.policy import MAX_PARALLEL

MAX_CALLS = 32
"""The most AWS calls that one function has in flight at once."""

T = TypeVar("T")
Item = TypeVar("Item")


class Threads:
    def __init__(self) -> None:
        self._requests = ThreadPoolExecutor(MAX_PARALLEL)
        self._calls = ThreadPoolExecutor(MAX_CALLS - 1)

    def start(self, request: Callable[[], T]) -> Future[T]:
        return self._requests.submit(request)

    def wait_for_any(self, started: Collection[Future[T]], timeout_ms: int) -> None:
        wait(started, timeout_ms / 1000, FIRST_COMPLETED)

    def together(self, *works: Callable[[], Any]) -> list[Any]:
        """Runs the works side by side until all end. Returns their results in order, or raises the first error."""
        if len(works) <= 1:
            return [work() for work in works]
        submitted = [self._calls.submit(work) for work in works[1:]]
        ended = [_here(works[0])]
        # This thread does whatever no other has begun, so a nested call cannot deadlock on a full pool.
        ended += [_here(work) if future.cancel() else future for work, future in zip(works[1:], submitted, strict=True)]
        wait(ended)
        return [future.result() for future in ended]

    def each(self, work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        return self.together(*(partial(work, item) for item in items))


def _here(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    return future
