"""The per-feed ceiling and the conflicts in docs/performance.md follow from the calls that ingest really makes."""

from pathlib import Path

import pytest

from tests.benchmarks import cost

PAGE = (Path(__file__).parents[3] / "docs/performance.md").read_text()


def ceiling(batch):
    with cost.MeteredWorld() as world:
        world.create()
        with world.metering():
            for number in range(batch):
                world.emit("acme", number)
            world.run_ingest()
    return batch * cost.MEMORY_GB[cost.ingest] / world.recording["GB-seconds"]


def test_the_documented_ceiling_of_one_feed_is_the_modelled_one():
    assert f"from {ceiling(1):.0f} to {ceiling(10):.0f} events a second" in PAGE


def test_at_half_its_ceiling_a_feed_pays_for_each_transaction_twice():
    used = cost.per_million(feeds=1, burst=10, total=10, per_second=ceiling(10) / 2)
    # An event of 1 KB and its key are a unit each, and so is the counter that ten share. A transaction doubles them.
    assert used["write units lost to conflicts"] == pytest.approx(2 * 2.1e6)


@pytest.mark.parametrize("per_second", [10, 100, 200])
def test_the_documented_price_of_conflicts_is_the_modelled_one(per_second):
    dollars = cost.dollars(cost.per_million(feeds=1, burst=10, total=10, per_second=per_second))
    added = sum(amount for name, amount in dollars.items() if name.endswith("conflicts"))
    assert f"| {per_second} | ${added:.2f} |" in PAGE
