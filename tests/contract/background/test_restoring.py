"""What docs/runbook.md relies on."""

import pytest


@pytest.mark.parametrize("policy", ["ordered", "unordered", "per-resource"])
def test_erased_fillers_move_the_sequence_and_a_wait_without_its_timer_is_kept(world, policy):
    world.create(policy={"extends": policy, "retry_waits_seconds": [3600]})
    world.answer = lambda request: 503
    world.publish()
    world.settle()
    world.aws.stepfunctions.timers.clear()
    world.answer = lambda request: 200
    world.publish(3, type="filler", resource="restore-filler")
    assert world.admin.erase("restore-filler") == 3

    for seconds in (1900, 1690):  # Long enough for an idle feed to come to rest.
        world.run_for(seconds)
        world.sweep()
    assert world.sequences == [1]
    world.run_for(130)
    world.sweep()
    assert world.sequences == [1, 1]
    world.publish()
    world.settle()
    assert world.sequences == [1, 1, 5]
