from collections import Counter

from hookline.background.worker import SLICE_MS
from hookline.integrations import registry
from hookline.integrations.specs import NewIntegration


def join(world, count):
    for n in range(count):
        types = ["other.type"] if n % 100 == 99 else None
        spec = NewIntegration(id=f"p{n:04}", url=world.url, audiences=["all"], event_types=types, held=True)
        registry.create(world.rt, spec)


def copies(world):
    return Counter(item["pk"] for item in world.items() if item["pk"].startswith("LOG#"))


def test_each_of_many_members_gets_one_copy_though_the_fan_out_is_killed_half_way(world, size):
    members = size(600, 2000)
    half = members // 2 + 10
    join(world, members)
    world.put_on_bus({"audience": "all", "data": 1})
    world.crash_when("TransactWriteItems", "LOG#", skip=half)
    world.settle()
    assert len(copies(world)) == half
    world.run_for(270)
    assert copies(world) == {f"LOG#p{n:04}": 1 for n in range(members) if n % 100 != 99}
    assert not [item for item in world.items() if item["pk"] == "JOBS"]


def test_a_slow_fan_out_goes_on_in_another_invocation_and_a_repeated_key_adds_nothing(world):
    join(world, 60)
    world.on_call = lambda operation, request: world.clock.sleep_ms(SLICE_MS // 100)
    for _ in range(2):
        (published,) = world.admin.publish([{"type": "t", "audience": "all", "data": 1, "key": "k"}])
        world.settle()
    assert published["result"] == "queued"
    assert list(copies(world).values()) == [1] * 60


def test_members_get_their_own_id_and_sequence_until_they_leave(world):
    world.create("a", audiences=["hotels"])
    world.create("b", audiences=["hotels"], next_sequence=50)
    for _ in range(2):
        world.put_on_bus({"audience": "hotels", "data": 1})
        world.settle()
        world.admin.update("a", audiences=[])
    assert sorted((r.event["integration"], r.event["sequence"]) for r in world.received) == [
        ("a", 1),
        ("b", 50),
        ("b", 51),
    ]
    assert len({request.event["id"] for request in world.received}) == 3
