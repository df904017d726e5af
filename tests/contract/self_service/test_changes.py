"""What a partner can change with a managing link, and what they cannot."""

import json
from contextlib import nullcontext
from dataclasses import replace

import pytest
import trustme

from hookline.client import ApiError
from hookline.integrations import lifecycle
from hookline.integrations.self_service import signing_in
from hookline.model.errors import Invalid
from hookline.model.http.addresses import parse_url
from hookline.store import schema
from hookline.store.settings import settings_values
from hookline.verify import VerificationError, verify
from tests.support import command_line, emulated
from tests.support.oauth import Authority
from tests.support.stored import stored_text
from tests.support.tls import client_pair
from tests.support.world import START, World

hookline, save = command_line.hookline, command_line.save


@pytest.fixture
def partner(world):
    world.create(event_types=["booking.*", "rate"], secret="the first secret")
    return world.manager()


def refusal(answer):
    return answer.status_code, answer.json()["error"]["message"]


def add(world, partner, name="own", **fields):
    return partner("/endpoints", "POST", {"name": name, "url": f"{world.url}/{name}", **fields})


def test_a_partner_adds_changes_and_removes_an_endpoint(world, partner):
    added = add(world, partner, event_types=["booking.made"])
    assert (added.status_code, added.json()["data"]["health"]) == (201, "ok")
    world.publish(type="booking.made")
    world.publish(type="rate")
    world.settle()
    (request,) = (each for each in world.events if each.path == "/own")
    verify(request.body, request.headers, added.json()["data"]["secret"], now=request.at)

    changed = partner("/endpoints/own", "PATCH", {"url": f"{world.url}/moved", "event_types": ["rate"]})
    assert "secret" not in changed.json()["data"]
    world.publish(type="rate")
    world.settle()
    assert [each.event["type"] for each in world.events if each.path == "/moved"] == ["rate"]
    listed = partner("/endpoints").json()["data"]
    assert [(each["name"], each["event_types"]) for each in listed] == [
        ("main", ["booking.*", "rate"]),
        ("own", ["rate"]),
    ]

    assert partner("/endpoints/own", "DELETE").status_code == 200
    assert refusal(partner("/me", endpoint="own")) == (404, "there is no endpoint 'own'")
    world.settle()
    assert [each["id"] for each in world.admin.integrations()] == ["acme"]


def test_a_new_endpoint_has_the_policy_and_the_form_of_requests_and_no_credential(world):
    dialect = {"headers": {"X-Signature": "{signature}"}}
    form = {"policy": "cautious", "dialect": dialect, "id_format": "uuid", "extra": {"hotel": 7}}
    url = world.url.replace("//", "//user:password@")
    world.create(url=url, headers={"X-Key": "staff's", "User-Agent": "Old/1"}, **form)
    add(world, world.manager())
    world.publish()
    world.settle()
    (request,) = (each for each in world.events if each.path == "/own")
    assert (request.headers["User-Agent"], request.event["hotel"], len(request.event["id"])) == ("Old/1", 7, 36)
    assert [name in request.headers for name in ("X-Signature", "X-Key", "Authorization")] == [True, False, False]
    assert world.admin.show("acme.own")["policy_name"] == "cautious"


def test_a_partner_can_narrow_their_types_and_widen_them_again_but_no_further(world, partner):
    for types in (["rate"], ["booking.made"], ["booking.*", "rate"]):
        assert partner("/endpoints/main", "PATCH", {"event_types": types}).json()["data"]["event_types"] == types
    for types in (["*"], ["book*"], ["rate*"], ["rate", "invoice"]):
        assert "outside allowed_types" in refusal(partner("/endpoints/main", "PATCH", {"event_types": types}))[1]
        assert "outside allowed_types" in refusal(add(world, partner, event_types=types))[1]
    assert partner("/me").json()["data"]["allowed_types"] == ["booking.*", "rate"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        *(
            ({field: value}, f"{field}: unknown field")
            for field, value in {
                "allowed_types": ["*"],
                "filter": None,
                "audiences": ["all"],
                "policy": "unordered",
                "held": False,
                "url_set_by": "staff",
                "headers": {},
                "secret": "one of my own",
                "status": "active",
            }.items()
        ),
        ({"url": None}, "url can be changed, but not removed"),
        ({"url": ""}, "must begin with https://"),
        ({"url": "https://user:***@partner.test/"}, "give it whole"),
        ({"event_types": []}, "at least 1 item"),
    ],
)
def test_nothing_else_can_be_changed(world, partner, body, reason):
    before = world.admin.show("acme")
    status, message = refusal(partner("/endpoints/main", "PATCH", body))
    assert (status, reason in message, world.admin.show("acme")) == (400, True, before)


def test_a_hold_cannot_be_got_round(world, partner):
    add(world, partner)
    add(world, partner, "other")
    assert refusal(partner("/endpoints/main", "DELETE"))[0] == 409
    world.admin.pause("acme.own")
    assert partner("/endpoints/own", "DELETE").status_code == 409
    assert partner("/endpoints/own", "PATCH", {"url": f"{world.url}/new"}).json()["data"]["status"] == "held"
    world.admin.pause("acme")
    assert (add(world, partner, "third").status_code, partner("/endpoints/other", "DELETE").status_code) == (409, 409)
    world.admin.disconnect("acme")
    assert (add(world, partner, "third").status_code, partner("/endpoints/own", "DELETE").status_code) == (409, 409)
    assert partner("/endpoints/main", "PATCH", {"url": f"{world.url}/new"}).json()["data"]["status"] == "disconnected"


def test_a_new_url_is_tried_at_once_with_the_backlog(world, partner):
    world.answer = lambda request: 200 if request.path == "/new" else 410
    world.publish(2)
    world.settle()
    partner("/endpoints/main", "PATCH", {"url": f"{world.url}/new"})
    world.settle()
    assert world.statuses() == ["delivered"] * 2


@pytest.mark.parametrize("credential", ["headers", "oauth", "certificate"])
def test_staffs_credentials_lock_the_url(world, credential):
    cert, key = client_pair(trustme.CA(), not_after=START.replace(year=2030))
    settings = {
        "headers": {"headers": {"X-Key": "k"}},
        "oauth": {"oauth": Authority().settings(world.url)},
        "certificate": {"client_cert": cert, "client_key": key},
    }[credential]
    world.create(url="https://127.0.0.1:9/a", **settings)
    partner = world.manager()
    assert partner("/endpoints").json()["data"][0]["url_locked"]
    assert partner("/endpoints/main", "PATCH", {"url": "https://127.0.0.1:9/b"}).status_code == 409
    assert (
        partner("/endpoints/main", "PATCH", {"url": "https://127.0.0.1:9/a", "event_types": ["t"]}).status_code == 200
    )


def test_no_change_decrypts_and_staffs_password_stays_behind(world):
    world.create(url=world.url.replace("//", "//user:of-staff@"), dialect="standard", headers={"User-Agent": "Old/1"})
    partner, opener = world.manager(), world.rt.vault.open
    world.rt.vault.open = None
    answers = [
        partner("/endpoints/main", "PATCH", {"url": f"{world.url}/new"}),
        partner("/endpoints/main/rotate-secret", "POST"),
        add(world, partner, url=world.url.replace("//", "//user:their-own@")),
        partner("/endpoints/own", "DELETE"),
    ]
    world.rt.vault.open = opener
    assert [each.status_code for each in answers] == [200, 200, 201, 200]
    assert "their-own" not in stored_text(world) + answers[2].text
    world.publish()
    world.settle()
    assert [(each.path, each.headers.get("Authorization")) for each in world.events] == [("/new", None)]


@pytest.mark.parametrize(("body", "old_signs"), [(None, True), ({"overlap_seconds": 0}, False)])
def test_a_rolled_secret_overlaps_for_a_day_unless_it_has_leaked(world, partner, body, old_signs):
    rolled = partner("/endpoints/main/rotate-secret", "POST", body).json()["data"]
    assert rolled["old_secret_until"] == ("2027-01-02T00:00:00.000Z" if old_signs else None)
    world.publish()
    world.settle()
    (request,) = world.events
    verify(request.body, request.headers, rolled["secret"], now=request.at)
    with nullcontext() if old_signs else pytest.raises(VerificationError):
        verify(request.body, request.headers, "the first secret", now=request.at)


def test_a_roll_that_commits_after_it_was_given_up_keeps_the_secret_in_use(world, partner, monkeypatch):
    real, late = emulated.dynamo_transport, []

    def transport(operation, body):
        if operation == "TransactWriteItems" and not late:
            late.append(real(operation, body))
            reasons = [{"Code": "TransactionConflict"}]
            return 400, json.dumps({"__type": "#TransactionCanceledException", "CancellationReasons": reasons}).encode()
        return real(operation, body)

    monkeypatch.setattr(emulated, "dynamo_transport", transport)
    rolled = partner("/endpoints/main/rotate-secret", "POST").json()["data"]
    world.publish()
    world.settle()
    (request,) = world.events
    for secret in (rolled["secret"], "the first secret"):
        verify(request.body, request.headers, secret, now=request.at)
    assert world.alerts == ["acme was given a new secret by its partner"]


def test_thirty_changes_fit_in_any_minute_for_each_partner(world, partner):
    def roll(who):
        return who("/endpoints/main/rotate-secret", "POST", {"overlap_seconds": 0}).status_code

    world.create("other")
    assert refusal(partner("/endpoints/nowhere", "DELETE"))[0] == 404
    assert [roll(partner) for _ in range(10)] == [200] * 10
    world.clock.sleep_ms(59_000)
    assert [roll(world.manager()) for _ in range(21)] == [200] * 20 + [429]
    assert roll(world.manager("other")) == 200
    world.clock.sleep_ms(1000)
    assert [roll(partner) for _ in range(11)] == [200] * 10 + [429]


def test_each_change_is_logged_and_alerts_staff_without_a_secret(world, partner):
    world.admin.update("acme", contact="ops")
    url = f"{world.url}/hook?token=Confidential"
    secrets = [add(world, partner, url=url).json()["data"]["secret"]]
    partner("/endpoints/own", "PATCH", {"event_types": ["booking.<b>"]})
    partner("/endpoints/own", "PATCH", {"url": url})
    secrets.append(partner("/endpoints/own/rotate-secret", "POST").json()["data"]["secret"])
    partner("/endpoints/own", "DELETE")
    world.settle()
    actions = ["added", "changed", "given a new secret", "removed"]
    assert world.alerts == [f"acme.own was {action} by its partner" for action in actions]
    assert [line["action"] for line in world.telemetry.lines if line["message"] == "partner"] == actions
    about = world.aws.sns.published[0]["MessageAttributes"]
    assert (about["kind"]["StringValue"], about["contact"]["StringValue"]) == ("change", "ops")
    told = repr([world.aws.sns.published, world.telemetry.lines])
    assert [each for each in (*secrets, "Confidential", "hlp_") if each in told] == []


@pytest.mark.parametrize("meanwhile", [signing_in.revoke_links, lifecycle.hold])
def test_a_change_that_staff_overtake_is_not_made(world, partner, meanwhile):
    add(world, partner)
    world.when(["TransactWriteItems", "CHANGES#"], lambda: meanwhile(world.rt, "acme"))
    assert partner("/endpoints/own", "DELETE").status_code == (409 if meanwhile is lifecycle.hold else 401)
    assert not world.admin.show("acme.own")["deleting"]


def test_every_setting_is_either_staffs_or_a_partners_for_iam(world, partner):
    stored = settings_values(world.rt.existing("acme").integration).keys() | {
        "audiences"
    }  # The last is read until it is migrated.
    assert sorted(stored) == sorted((*schema.STAFF_SETTINGS, *schema.PARTNERS_SETTINGS))


class TestAPartnersUrlIsPublic:
    """The guard is asked through a stubbed resolver, and refuses before any socket is opened."""

    @pytest.fixture
    def world(self):
        with World(allow_networks=("10.0.0.0/8", "127.0.0.0/8", "8.8.8.0/24"), partner_networks=()) as running:
            running.dns |= {"inside.test": ["10.1.2.3"], "both.test": ["9.9.9.9", "10.1.2.3"], "out.test": ["9.9.9.9"]}
            running.dns |= {"2130706433": ["127.0.0.1"], "0x7f.1": ["127.0.0.1"]}
            yield running
        assert not running.errors

    @pytest.mark.parametrize(
        "host",
        [
            *("10.1.2.3", "inside.test", "INSIDE.test", "both.test", "[::ffff:10.1.2.3]", "[::ffff:a01:203]"),
            *("2130706433", "0x7f.1", "\uff11\uff10.1.2.3", "out.test@10.1.2.3", "[64:ff9b::a01:203]", "8.8.8.8"),
        ],
    )
    def test_no_spelling_reaches_staffs_networks(self, world, partner, host):
        for answer in (
            add(world, partner, url=f"https://{host}/"),
            partner("/endpoints/main", "PATCH", {"url": f"https://{host}/"}),
        ):
            status, message = refusal(answer)
            assert (status, message.endswith("is not public, or does not exist")) == (400, True)

    def test_an_internal_name_cannot_be_told_from_one_that_does_not_exist(self, world, partner):
        def told(addresses):
            world.dns["payroll.test"] = addresses
            return refusal(add(world, partner, url="https://payroll.test/"))

        assert told(["10.1.2.3"]) == told([]) == (400, "blocked address: payroll.test is not public, or does not exist")
        with pytest.raises(ApiError, match=r"DNS error: payroll\.test does not resolve"):
            world.admin.update("acme", url="https://payroll.test/")

    @pytest.mark.parametrize("addresses", [["127.0.0.1"], []])
    def test_a_later_change_of_dns_reaches_and_reveals_nothing(self, world, partner, addresses):
        port = parse_url(world.url).port
        assert partner("/endpoints/main", "PATCH", {"url": f"https://out.test:{port}/"}).status_code == 200
        world.admin.update("acme", url=f"https://out.test:{port}/", name="Staff give the same URL again")
        world.dns["out.test"] = addresses
        world.publish()
        world.settle()
        assert world.admin.show("acme")["last_error"] == "blocked address: out.test is not public, or does not exist"
        world.admin.update("acme", url=world.url)
        world.settle()
        assert (world.statuses(), world.admin.show("acme")["url_set_by"]) == (["delivered"], "staff")

    def test_it_needs_https(self, world):
        with pytest.raises(Invalid, match=r"out.test needs https$"):
            world.rt.guard.addresses(replace(parse_url("http://out.test"), by_partner=True), 1)


@pytest.mark.parametrize("form", [[], ["--csv"]])
def test_an_export_widens_nothing_and_changes_nothing(world, partner, hookline, save, form):
    for number in range(30):  # So that a dry run has the partner in one request, and an endpoint in the next.
        world.create(f"acme-{number}")
    add(world, partner, event_types=["rate"])
    partner("/endpoints/main", "PATCH", {"event_types": ["booking.made"]})
    before, file = list(world.admin.export_integrations()), save(hookline("integration", "export", *form).out)
    assert "allowed_types" not in before[1]
    assert "32 unchanged" in hookline("integration", "import", file).out

    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert "2 created" in hookline("integration", "import", file).out
    assert list(world.admin.export_integrations()) == before
    assert (before[0]["allowed_types"], before[-1]["url_set_by"]) == (["booking.*", "rate"], "partner")


def test_a_dry_run_finds_what_is_wrong_with_an_endpoint_whose_partner_is_new(world, hookline, save):
    rows = ["id,url,event_types", f"early.a,{world.url},", f"early,{world.url},a", f"early.b,{world.url},b"]
    faults = hookline("integration", "import", save("\n".join(rows))).err.splitlines()
    assert "row 2: early.a is an endpoint of early, which must exist or have a good line before" in faults[0]
    assert "row 4: column C (event_types): the event type 'b' is outside allowed_types (a)" in faults[1]
    assert list(world.admin.integrations()) == []
