import pytest

from hookline.background.relay import relay
from hookline.model.signals import Due
from tests.support.modelled import OTHER_AWS_MS, Modelled


@pytest.mark.parametrize("feeds", [1, 32])
def test_the_feeds_of_a_batch_are_woken_side_by_side(feeds):
    model = Modelled()
    signals = [Due(f"p{n}", "v1", 0) for n in range(feeds)]
    assert model.run(lambda: relay(model.rt, signals)) == [OTHER_AWS_MS]
    assert len(model.cloud.queues["wakeups"].handled) == feeds
