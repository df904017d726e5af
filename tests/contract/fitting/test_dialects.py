"""Custom dialects, a partner's own User-Agent, and rotating a secret for receivers that read one signature."""

import hmac
import re
from base64 import b64encode

import pytest

from hookline.client import ApiError
from tests.support import command_line

hookline, save = command_line.hookline, command_line.save

PLAIN = {"headers": {"X-Signature": "sha256={signature}"}}
FIRST, SECOND, THIRD = "the first secret", "the second secret", "the third secret"


def deliver(world, **fields):
    world.publish(**fields)
    world.settle()
    return world.received[-1]


def signer(world):
    request = deliver(world)
    signatures = {f"sha256={hmac.digest(s.encode(), request.body, 'sha256').hex()}": s for s in (FIRST, SECOND, THIRD)}
    return signatures[request.headers["X-Signature"]]


def test_every_field_is_filled_in_and_braces_in_a_payload_or_a_type_stay_text(world):
    everything = "{timestamp} {id} {type} {sequence} {attempt} {integration} {{literal}}"
    headers = {"X-All": everything, "Authorization": "HMAC {signature}", "X-Constant": "v2"}
    dialect = {"signed": f"é {everything}|{{body}}|{{body}}", "encoding": "base64", "headers": headers}
    world.create(dialect=dialect, secret="whsec_AAAAAAAA", next_sequence=7)
    world.answer = lambda request: 503
    deliver(world, type="{signature}", data="{id} {body} {0} \0")
    world.run_for(60)
    request = world.received[-1]
    told = f"{int(request.at)} {request.event['id']} {{signature}} 7 2 acme {{literal}}"
    digest = hmac.digest(b"whsec_AAAAAAAA", b"|".join([f"é {told}".encode(), request.body, request.body]), "sha256")
    assert {name: request.headers[name] for name in headers} == {
        "X-All": told,
        "Authorization": f"HMAC {b64encode(digest).decode()}",
        "X-Constant": "v2",
    }
    assert request.event["data"] == "{id} {body} {0} \0"
    assert not [name for name in request.headers if "hookline" in name.lower()]


def test_a_dialect_that_is_unsafe_or_unclear_is_refused_with_its_cause(world):
    def header(value, name="X-Other"):
        return {"headers": PLAIN["headers"] | {name: value}}

    for dialect, cause in [
        (PLAIN | {"signed": "{timestamp}"}, "signed must include {body}"),
        (PLAIN | {"signed": "{{body}}"}, "signed must include {body}"),
        (PLAIN | {"signed": "{body}{signature}"}, "signed has the unknown field '{signature}'"),
        (PLAIN | {"signed": "{timestamp}\n{body}"}, "signed holds a line break"),
        (PLAIN | {"signed": "{timestamp}\u00a0{body}"}, "signed holds a no-break space (U+00A0)"),
        (header("a\tb"), "the header 'X-Other' holds a control character (U+0009)"),
        (PLAIN | {"encoding": "base32"}, "encoding: Input should be 'hex' or 'base64'"),
        (PLAIN | {"algorithm": "sha1"}, "algorithm: unknown field"),
        ({"signed": "{body}"}, "headers: Field required"),
        ({"headers": {"X-Id": "{id}"}}, "no header holds {signature}"),
        (header("{body}"), "the header 'X-Other' has the unknown field '{body}'"),
        (header("{secret}"), "unknown field '{secret}'; it may have signature, timestamp"),
        (header("{id.__class__}"), "unknown field"),
        (header("{id:>999999999}"), "unknown field '{id:>999999999}'"),
        (header("{id!r}"), "unknown field '{id!r}'"),
        (header("{}"), "unknown field '{}'"),
        (header("{id"), "unmatched brace"),
        (header("a\r\nX-Forged: 1"), "the header 'X-Other' holds a line break"),
        (header("é"), "must be printable ASCII"),
        (header("1", "content-length"), "is set by Hookline"),
        (header("1", "x-signature"), "given twice"),
        (header("x" * 5000), "larger than 4,096 bytes"),
        ("github", "must be full, compact, standard or a dialect file's values, not 'github'"),
    ]:
        with pytest.raises(ApiError, match=f"^dialect: .*{re.escape(cause)}"):
            world.create(dialect=dialect)


def test_a_header_comes_from_the_dialect_or_from_staff_and_never_both(world):
    world.create(headers={"x-signature": "constant"})
    with pytest.raises(ApiError, match="'X-Signature' is both in the dialect and among the added headers"):
        world.admin.update("acme", dialect=PLAIN)
    world.admin.update("acme", dialect=PLAIN, headers={})
    with pytest.raises(ApiError, match="is both"):
        world.admin.update("acme", headers={"X-SIGNATURE": "constant"})


@pytest.mark.parametrize("name", ["User-Agent", "user-agent"])
def test_a_user_agent_replaces_ours(world, name):
    world.create(headers={name: "Old-Sender/1.0"})
    sent = deliver(world).headers
    assert [value for each, value in sent.items() if each.lower() == "user-agent"] == ["Old-Sender/1.0"]
    assert world.admin.show("acme")["user_agent"] == "Old-Sender/1.0"
    assert world.admin.update("acme", headers={})["user_agent"] is None
    assert deliver(world).headers["User-Agent"] == "Hookline-Webhooks/2026-09"


def test_the_secret_now_signing_goes_on_until_the_overlap_ends_even_through_another_rotation(world):
    partner = world.partner(world.create(dialect=PLAIN, secret=FIRST)["api_key"])
    assert world.admin.rotate_secret("acme", secret=SECOND)["signs_from"] == "2027-01-02T00:00:00.000Z"
    world.run_for(3600)
    assert world.admin.rotate_secret("acme", secret=SECOND)["signs_from"] == "2027-01-02T00:00:00.000Z"
    assert world.admin.rotate_secret("acme", secret=THIRD)["signs_from"] == "2027-01-02T01:00:00.000Z"
    world.run_for(86399)
    assert (signer(world), partner("/me").json()["data"]["webhook"]["signs_from"]) == (
        FIRST,
        "2027-01-02T01:00:00.000Z",
    )
    world.run_for(1)
    assert (signer(world), partner("/me").json()["data"]["webhook"]["signs_from"]) == (THIRD, None)


@pytest.mark.parametrize(("secret", "overlap"), [(SECOND, 0), (THIRD, 0), (FIRST, 60)])
def test_an_overlap_of_zero_or_a_return_to_the_signing_secret_takes_effect_at_once(world, secret, overlap):
    world.create(dialect=PLAIN, secret=FIRST)
    world.admin.rotate_secret("acme", secret=SECOND)
    rotated = world.admin.rotate_secret("acme", secret=secret, overlap_seconds=overlap)
    assert (rotated["signs_from"], signer(world)) == ("2027-01-01T00:00:00.000Z", secret)
    world.run_for(86400)
    assert signer(world) == secret


def test_a_secret_that_waits_must_suit_a_new_dialect_too(world):
    world.create(dialect=PLAIN, secret="whsec_AAAAAAAA")
    world.admin.rotate_secret("acme", secret="not base64!")
    with pytest.raises(ApiError, match="whsec_<base64>"):
        world.admin.update("acme", dialect="standard")


def test_the_command_says_to_accept_both_secrets_only_where_one_signs(world, hookline, save):
    file = save('[headers]\nX-Signature = "sha256={signature}"\n', "theirs.toml")
    world.create()
    assert [line.split()[0] for line in hookline("integration", "rotate-secret", "acme").out.splitlines()] == [
        "id",
        "secret",
    ]
    assert hookline("integration", "update", "acme", "--dialect", file).code == 0
    assert "accept both secrets until 2027-01-02T00:00:00" in hookline("integration", "rotate-secret", "acme").out
    refused = hookline("integration", "update", "acme", "--dialect", save('[headers]\nA = "{sig}"', "bad.toml"))
    assert "bad.toml: the header 'A' has the unknown field '{sig}'" in refused.err


@pytest.mark.parametrize("read", [0, -1], ids=["only the first v1", "only the last v1"])
def test_the_rotation_recipe_loses_nothing_for_a_receiver_with_one_secret(world, read):
    installed = FIRST

    def answer(request):
        stamp, *signatures = request.headers["X-Hookline-Signature"].removeprefix("t=").split(",v1=")
        expected = hmac.digest(installed.encode(), f"{stamp}.".encode() + request.body, "sha256").hex()
        return 200 if signatures[read] == expected else 401

    world.answer = answer
    world.create(secret=FIRST)
    deliver(world)
    world.admin.pause("acme")
    world.admin.rotate_secret("acme", secret=SECOND, overlap_seconds=0)
    deliver(world)
    installed = SECOND
    deliver(world)
    world.admin.resume("acme")
    world.run_for(86400)
    deliver(world)
    assert world.statuses() == ["delivered"] * 4

    # The usual rotation would fail it: at once, or when the overlap ends.
    world.admin.rotate_secret("acme", secret=THIRD)
    deliver(world)
    world.run_for(86400)
    deliver(world)
    assert world.statuses()[4:] == (["dead", "dead"] if read == 0 else ["delivered", "dead"])


def test_a_dialect_may_key_the_hmac_with_the_decoded_secret(world):
    dialect = {"headers": {"X-Proof": "{signature}"}, "key": "base64"}
    world.create(dialect=dialect, secret="whsec_/wABAgMEBQY=")
    world.publish()
    world.settle()
    (request,) = world.events
    assert request.headers["X-Proof"] == hmac.digest(bytes([255, *range(7)]), request.body, "sha256").hex()
    assert world.admin.show("acme")["custom_dialect"]["key"] == "base64"
    with pytest.raises(ApiError, match='key = "base64" needs a secret of the form'):
        world.create("other", dialect=dialect, secret="this is not base64!")
