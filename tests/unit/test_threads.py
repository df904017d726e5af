from threading import Barrier, Event

import pytest

from hookline.aws.threads import MAX_CALLS, Threads


def test_works_run_at_the_same_time_and_their_results_keep_their_order():
    all_there = Barrier(MAX_CALLS, timeout=20)
    assert Threads().each(lambda n: (all_there.wait(), n)[1], range(MAX_CALLS)) == list(range(MAX_CALLS))


def test_works_may_start_works_though_every_thread_is_taken():
    threads, all_there = Threads(), Barrier(MAX_CALLS, timeout=20)

    def outer(n):
        all_there.wait()
        return sum(threads.each(lambda m: n * m, range(4)))

    assert threads.each(outer, range(MAX_CALLS)) == [6 * n for n in range(MAX_CALLS)]


def test_an_error_is_raised_only_once_every_work_has_ended():
    begun, ended = Event(), []

    def fail():
        begun.wait(20)
        raise KeyError

    def linger():
        begun.set()
        ended.append(Event().wait(0.05))

    with pytest.raises(KeyError):
        Threads().together(fail, linger)
    assert ended == [False]
