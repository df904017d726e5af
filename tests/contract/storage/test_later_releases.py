"""What a later release stored is refused clearly, and nothing is lost meanwhile."""

import pytest

from hookline.client import ApiError
from hookline.store.table import FORMAT, Update


def set_format(world, number):
    world.rt.table.write(Update(("INTEGRATION#acme", "SETTINGS"), {"v": number}, {"sk": "SETTINGS"}))


def test_a_newer_format_is_refused_and_its_events_wait(world):
    world.create(audiences=["all"])
    set_format(world, FORMAT + 1)
    with pytest.raises(ApiError, match="stored by a later release of Hookline; deploy that release again"):
        world.admin.show("acme")
    world.put_on_bus({"integration": "acme", "data": 1})
    world.put_on_bus({"audience": "all", "data": 2})
    world.settle()
    assert (world.received, {"later release" in str(error) for error in world.errors}) == ([], {True})
    world.errors.clear()
    set_format(world, FORMAT)
    world.run_for(60)
    assert world.statuses() == ["delivered"] * 2
