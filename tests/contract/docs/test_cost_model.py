"""The model by which docs/guarantees.md prices Hookline."""

import pytest

from tests.support import cost


def test_calls_side_by_side_are_billed_for_the_time_that_they_take_together(monkeypatch):
    monkeypatch.setitem(cost.CPU_SECONDS, "call", 0)

    def seconds(work):
        with world.metering() as used, world.billing(cost.staff_api):
            work()
        return used["GB-seconds"] / cost.MEMORY_GB[cost.staff_api]

    def read():
        world.rt.integrations.feed_version("acme")

    with cost.MeteredWorld() as world:
        together = world.rt.threads.together
        assert seconds(lambda: together(read, lambda: (read(), together(read, read)))) == pytest.approx(0.016)
        assert seconds(lambda: together(*[read] * (cost.MAX_CALLS + 1))) == pytest.approx(0.016)


@pytest.mark.parametrize(("keyed", "units"), [(False, 3), (True, 5)])
def test_a_posted_event_in_a_batch_is_written_once_and_stamped_once(keyed, units):
    used = cost.posted_per_million(keyed=keyed, size=40, total=40, policy=cost.BATCHED)
    assert units < used["write units"] / 1e6 < units + 0.4
    assert used["API requests"] == 1e6 / 40
