"""Staff hear of every dead event, and of each feed that falls behind."""

import re


def counted(world):
    texts = (message["Message"] for message in world.aws.sns.published)
    return [int(match[1]) for text in texts if (match := re.search(r"counts (\d+) dead event", text))]


def sweep_for(world, minutes):
    for _ in range(0, minutes, 5):
        world.run_for(300)
        world.sweep()


def test_deaths_between_alerts_are_counted_in_the_next(world):
    world.create()
    world.answer = lambda request: 200 if request.event["type"] == "ping" else 400
    world.publish(5)
    sweep_for(world, 10)
    assert counted(world) == [1]
    sweep_for(world, 60)
    assert counted(world) == [1, 4]
    world.publish(2)
    world.settle()
    world.admin.disconnect("acme")
    sweep_for(world, 20)
    assert counted(world) == [1, 4, 1, 1]


def test_a_death_just_as_the_sweeper_alerts_is_left_for_the_next_alert(world):
    def another_dies():
        world.publish()
        world.settle()

    world.create(policy={"check_after_refusals": "off"})
    world.answer = lambda request: 400
    world.publish(3)
    world.run_for(900)
    world.when(["UpdateItem", "deaths_told"], another_dies)
    world.sweep()
    sweep_for(world, 20)
    assert sum(counted(world)) >= 4


def test_each_outage_gets_an_alert_of_its_own_and_a_hold_none(world):
    def behind():
        return [alert for alert in world.alerts if alert.endswith("is behind")]

    world.answer = lambda request: 503
    for integration in ("acme", "globex", "held"):
        world.create(integration, held=integration == "held")
        world.publish(1, integration)
        sweep_for(world, 35)
    assert behind() == ["acme is behind", "globex is behind"]
    assert world.aws.sns.published[0]["MessageAttributes"]["kind"]["StringValue"] == "behind"
    world.answer = lambda request: 200
    world.admin.retry_now("acme")
    sweep_for(world, 5)
    world.answer = lambda request: 503
    world.publish()
    sweep_for(world, 35)
    assert behind()[2:] == ["acme is behind"]
