"""The synthesised rules put each event in a lane, by moto's matcher and by ministack's."""

import json
import random
import string
from unittest.mock import DEFAULT, patch

import pytest
from moto.events.models import EventPattern

from hookline.model.errors import Invalid
from hookline.model.intake.lanes import lane_of
from hookline.model.intake.sources import DEFAULT_SOURCE, may_take
from tests.contract.publishing.test_routes import ROUTE
from tests.infra.conftest import synthesise
from tests.support import emulated

pytestmark = pytest.mark.xdist_group("infra")

ODD_VALUES = (None, True, False, 0, -7, 42, 1.5, 2**62, "", " ", "a ", "é", "a\n", [], [7], [None], {}, {"id": "a"})


def rules_of(synthesised):
    rules = (rule for rule in synthesised.of_type("Events::Rule").values() if "EventPattern" in rule)
    return {rule["Targets"][0]["SqsParameters"]["MessageGroupId"]: rule for rule in rules}


def lanes_taking(rules, detail, source="any", detail_type="t"):
    event = {"source": source, "detail-type": detail_type, "detail": detail}
    return [lane for lane, rule in rules.items() if EventPattern.load(rule["EventPattern"]).matches_event(event)]


def routed(tmp_path, **context):
    with patch.multiple("hookline.cdk.bundling", _install_wheels=DEFAULT, _compile=DEFAULT):  # They take seconds.
        return synthesise(tmp_path, {"routes": json.dumps([ROUTE])} | context)


def test_a_target_has_exactly_one_lane_however_its_producer_spells_the_other_field(default):
    rules = rules_of(default)
    for name in (f"a{ending}" for ending in string.ascii_letters + string.digits + "_.:/-"):
        for detail in (
            *({"integration": name}, {"integration": name, "audience": None}),
            *({"audience": name}, {"audience": [name], "integration": None}),
        ):
            assert lanes_taking(rules, detail) == [lane_of(name)]
    assert len({lane_of(f"hotel-{n}") for n in range(10)}) == 10


def test_every_event_however_malformed_is_taken_by_some_rule(default):
    rules, rng, events = rules_of(default), random.Random(0), emulated.session().client("events")
    head = {"id": "1", "account": "1", "source": "any", "detail-type": "t", "region": "r", "time": "t", "resources": []}
    for _ in range(200):
        names = ["".join(rng.choices(string.printable, k=2)) for _ in range(3)]
        fields = rng.sample(["integration", "audience", "Integration"], rng.randint(0, 3))
        detail = {field: rng.choice([*ODD_VALUES, *names, names]) for field in fields}
        # moto takes an empty list or object for a value that exists. AWS documents that only a leaf does.
        assert lanes_taking(rules, detail) or [] in detail.values() or {} in detail.values(), detail
        answers = (
            events.test_event_pattern(EventPattern=rule["EventPattern"], Event=json.dumps(head | {"detail": detail}))
            for rule in reversed(rules.values())
        )
        assert any(answer["Result"] for answer in answers), detail


def test_the_lanes_queue_takes_what_a_rule_sends_and_may_do_so_before_any_rule_exists(default):
    resources = default.template["Resources"]
    (name,) = {rule["Targets"][0]["Arn"]["Fn::GetAtt"][0] for rule in rules_of(default).values()}
    queue = resources[name]["Properties"]
    assert (queue["ContentBasedDeduplication"], queue["FifoThroughputLimit"]) == (True, "perMessageGroupId")
    policies = {id for id, policy in default.of_type("SQS::QueuePolicy").items() if "events.amazon" in str(policy)}
    assert len(policies) == 3
    for rule in (each for each in resources.values() if "EventPattern" in each.get("Properties", {})):
        assert policies <= set(rule["DependsOn"])
        assert "IntakeDead" in str(rule["Properties"]["Targets"][0]["DeadLetterConfig"])


@pytest.mark.parametrize(
    ("context", "takes_others", "takes_publisher"),
    [
        ({}, False, True),
        ({"sources": "shop"}, False, True),
        ({"sources": "shop,pms.bookings"}, True, True),
        ({"event_bus": "company"}, False, False),
    ],
    ids=str,
)
def test_a_routed_source_has_one_lane_of_its_own(tmp_path, context, takes_others, takes_publisher):
    synthesised = routed(tmp_path, **context)
    rules, detail = rules_of(synthesised), {"integration": "acme"}
    (lane,) = lanes_taking(rules, detail, "pms.bookings", "BookingCreated")
    assert lanes_taking(rules, {}, "pms.bookings", "BookingCreated") == [lane]
    assert lanes_taking(rules, detail, "pms.bookings", "BookingViewed") == [lane] * takes_others
    assert lanes_taking(rules, detail, DEFAULT_SOURCE) == [lane_of("acme")] * takes_publisher
    assert [name for name, rule in rules.items() if may_take(rule, "pms.bookings")] == [lane]
    (bundled,) = synthesised.directory.glob("asset.*/hookline/handlers/routes.json")
    assert json.loads(bundled.read_text()) == [ROUTE]


@pytest.mark.parametrize(
    ("context", "reason"),
    [
        ({"routes": "[{"}, "routes is not valid JSON"),
        ({"routes": [ROUTE | {"audience": "{tenant}"}]}, "route 1: audience has 'tenant', which is no path"),
        ({"sources": [f"com.example.service-{n}" for n in range(60)]}, "more than one of the bus's rules can hold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_setting_fails_at_synth(tmp_path, context, reason):
    with pytest.raises(Invalid, match=reason):
        routed(tmp_path, **context)
