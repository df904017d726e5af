import pytest

from hookline.api.openapi import describe
from hookline.integrations.policies import read_policy
from hookline.model.errors import Invalid
from hookline.model.event import Outcome
from hookline.model.partner.policy import ORDERED, PRESETS, UNORDERED, Policy


def test_the_presets_give_up_after_the_documented_times():
    def hours(policy):
        return sum(policy.wait_ms(made, Outcome(status=503), 0) for made in range(1, policy.max_attempts)) / 3_600_000

    assert (hours(ORDERED), hours(UNORDERED)) == (13.85, 44.6)


@pytest.mark.parametrize(("header", "seconds"), [("239.5", 240), ("239.0", 239), ("0.001", 60), ("300.1", 300)])
def test_a_fraction_in_retry_after_is_rounded_up(header, seconds):
    assert ORDERED.wait_ms(4, Outcome(status=429, retry_after=header), 0) == seconds * 1000


@pytest.mark.parametrize(
    "policy", [ORDERED, UNORDERED, read_policy({"retry_statuses": [], "retry_after_seconds": False})]
)
def test_a_policy_reads_back_from_its_document(policy):
    assert read_policy(policy.as_document()) == Policy.from_document(policy.as_document()) == policy


@pytest.mark.parametrize(
    "option", [{"rate_per_second": 0.5}, {"rate_per_second": 2}, {"batch_size": 100}, {"order_by": "resource"}]
)
def test_a_policy_that_was_stored_without_its_unused_options_opens(option):
    unused = ("order_by", "batch_size", "batch_bytes", "rate_per_second", "pause_after_refusals", "keep_response_bytes")
    stored = {key: value for key, value in ORDERED.as_document().items() if key not in unused} | option
    assert Policy.from_document(stored) == read_policy(option)


@pytest.mark.parametrize("off", ["off", False, None])
def test_off_has_three_spellings(off):
    assert read_policy({"retry_after_seconds": off}).retry_after_seconds is None


def test_zero_is_not_off():
    assert read_policy({"pause_after_seconds": 0}).pauses(5, 0)


def test_openapi_describes_every_key_of_a_policy_as_it_is_given_and_as_it_is_shown():
    schemas = describe("Hookline", "2026-09")["components"]["schemas"]
    given, shown = schemas["PolicyChanges"], schemas["IntegrationView"]["properties"]["policy"]
    assert list(given["properties"]) == ["extends", *shown["properties"]] == ["extends", *ORDERED.as_document()]
    assert given["properties"]["extends"]["enum"] == list(PRESETS)
    assert all(key["description"] for key in given["properties"].values())
    assert given["properties"]["max_attempts"].items() >= {"type": "integer", "minimum": 1, "maximum": 100}.items()
    assert given["additionalProperties"] is False


def test_turning_off_either_pause_value_turns_off_pausing():
    assert not read_policy({"pause_after_seconds": "off"}).pauses(10**6, 10**12)


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ({"extends": "fifo"}, "extends must be"),
        ({"jitter": "off"}, "unknown key 'jitter'"),
        ({"unknown": True}, "unknown key 'unknown'"),
        ({"parallel": 2}, "ordered needs parallel = 1"),
        ({"extends": "per-resource", "parallel": 129}, "parallel takes whole numbers from 1 to 128"),
        ({"extends": "unordered", "order_by": "resource"}, "needs ordered = true, since"),
        ({"order_by": "guest"}, "order_by must be 'feed' or 'resource', not 'guest'"),
        ({"extends": "unordered", "batch_size": 2}, "batch_size above 1 needs ordered = true and order_by = 'feed'"),
        ({"extends": "per-resource", "batch_size": 2}, "batch_size above 1 needs"),
        ({"batch_size": 501}, "batch_size takes whole numbers from 1 to 500"),
        ({"batch_bytes": 1024 * 1024 + 1}, "batch_bytes takes whole numbers from 1 to 1048576"),
        ({"rate_per_second": 0.09}, r"rate_per_second takes numbers from 0.1 to 1000 \(or 'off'\), not '0.09'"),
        ({"rate_per_second": 0}, "rate_per_second takes numbers"),
        ({"rate_per_second": True}, "rate_per_second takes numbers"),
        ({"rate_per_second": "2"}, "not the text '2'"),
        ({"rate_per_second": float("nan")}, "rate_per_second takes numbers"),
        ({"max_attempts": 0}, "max_attempts takes whole numbers from 1 to 100"),
        ({"max_attempts": True}, "max_attempts"),
        ({"max_attempts": "5"}, "not the text '5'"),
        ({"timeout_seconds": 31}, "timeout_seconds"),
        ({"retry_waits_seconds": []}, "retry_waits_seconds must be a list"),
        ({"retry_statuses": [500]}, "from 400 to 499"),
        ({"retry_after_seconds": [300, 60]}, "least, most"),
        ({"max_attempts": 5.0}, "max_attempts takes whole numbers from 1 to 100"),
        ({"max_attempts": None}, "max_attempts takes whole numbers from 1 to 100"),
        ({"pause_after_failures": 0}, r"pause_after_failures takes whole numbers from 1 to 1000000 \(or 'off'\)"),
        ({"retry_statuses": "off"}, r"retry_statuses must be a list of 0 to 100 numbers \(or 'all'\)"),
        ({"ordered": 1}, "ordered must be true or false"),
        ([], "must be a preset's name, or an object"),
        ({"supersede": "yes"}, "true or false"),
        ({"extends": "unordered", "pause_after_failures": 3}, "needs both"),
    ],
)
def test_a_mistake_names_its_key(document, reason):
    with pytest.raises(Invalid, match=reason):
        read_policy(document)
