"""Every partner's route, with every kind of credential."""

import pytest

from hookline.api.openapi import describe
from hookline.client import ApiError
from tests.support import command_line
from tests.support.stored import stored_text

hookline = command_line.hookline

OURS = {"endpoint": "ours"}
READS = {
    "GET /me": ("/me", OURS),
    "GET /events": ("/events", OURS),
    "GET /deliveries": ("/deliveries", OURS),
    "GET /deliveries/{sequence}": ("/deliveries/1", OURS),
    "GET /stats": ("/stats", OURS),
    "GET /examples": ("/examples", OURS | {"type": "t"}),
    "POST /ping": ("/ping", OURS),
    "GET /endpoints": ("/endpoints", {}),
    "GET /event-types": ("/event-types", {}),
}
CHANGES = {
    "POST /examples": ("/examples", OURS | {"json": {"type": "t"}}),
    "POST /endpoints": ("/endpoints", {"json": {"name": "new", "url": "https://partner.test/"}}),
    "PATCH /endpoints/{name}": ("/endpoints/ours", {"json": {"event_types": ["t"]}}),
    "POST /endpoints/{name}/rotate-secret": ("/endpoints/ours/rotate-secret", {}),
    "DELETE /endpoints/{name}": ("/endpoints/ours", {}),
}


def link(world, integration="acme", **options):
    return world.admin.portal_link(integration, **{"manage": True} | options)["token"]


def expired(world, key):
    token = link(world, expires_seconds=60)
    world.clock.sleep_ms(60_000)
    return token


def ended_by(action, *, of_key=False):
    def make(world, key):
        token = key if of_key else link(world)
        action(world)
        return token

    return make


def recreate(world):
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    set_up(world)


def set_up(world):
    key = world.create()["api_key"]
    world.create("acme.ours")
    world.admin.set_catalog([{"type": "t", "description": "", "example": 1}])
    world.publish(data="Confidential")
    world.settle()
    return key


SHUT_OUT = [401] * 14
CREDENTIALS = {
    "none": (lambda world, key: "", SHUT_OUT),
    "a guess": (lambda world, key: link(world)[:-1] + "!", SHUT_OUT),
    "key": (lambda world, key: key, [200] * 9 + [403] * 5),
    "link": (lambda world, key: link(world, manage=False), [200] * 9 + [403] * 5),
    "managing link": (lambda world, key: link(world), [200] * 9 + [429, 201, 200, 200, 200]),
    "expired": (expired, SHUT_OUT),
    "revoked": (ended_by(lambda world: world.admin.revoke_links("acme")), SHUT_OUT),
    "revoked with the key": (ended_by(lambda world: world.admin.revoke_key("acme")), SHUT_OUT),
    "replaced key": (ended_by(lambda world: world.admin.rotate_key("acme"), of_key=True), SHUT_OUT),
    "being deleted": (ended_by(lambda world: world.admin.delete("acme", wait_seconds=0)), SHUT_OUT),
    "a namesake's link": (ended_by(recreate), SHUT_OUT),
    "a namesake's key": (ended_by(recreate, of_key=True), SHUT_OUT),
    "another partner's": (lambda world, key: link(world, "other"), [404] * 7 + [200, 200, 404, 201, 404, 404, 404]),
}


@pytest.mark.parametrize("kind", CREDENTIALS)
def test_each_credential_gets_what_it_may_and_no_more(world, kind):
    world.dns["partner.test"] = ["127.0.0.1"]
    world.create("other")
    make, expected = CREDENTIALS[kind]
    partner = world.partner(make(world, set_up(world)))
    before = world.admin.show("acme.ours")
    answers = [partner(path, route.split()[0], **more) for route, (path, more) in (READS | CHANGES).items()]
    assert [answer.status_code for answer in answers] == expected
    if expected[0] != 200:
        assert [each.text for each in answers if "Confidential" in each.text or "acme" in each.text] == []
        assert world.admin.show("acme.ours") == before
    assert all(each.headers["WWW-Authenticate"] == "Bearer" for each in answers if each.status_code == 401)


def test_the_table_has_every_route():
    paths = describe("Hookline", "2026-09")["paths"]
    routes = {f"{method.upper()} {path}" for path in paths if not path.startswith("/admin/") for method in paths[path]}
    assert routes == READS.keys() | CHANGES.keys()


@pytest.mark.parametrize("name", ["acme.ours", "../acme", ".ours", "ours.", "OURS", "Main", "", "ours\n"])
def test_no_spelling_of_a_name_leads_to_another_endpoint(world, name):
    assert world.partner(set_up(world))("/me", endpoint=name).status_code == 404


def test_a_link_opens_the_portal_and_is_stored_only_as_a_hash(world, hookline):
    world.create()
    made = hookline("portal-link", "acme", "--manage", "--expires", "7d", "--json").json
    assert (made["url"], made["expires_at"]) == (
        f"http://api.test/portal#token={made['token']}",
        "2027-01-08T00:00:00.000Z",
    )
    assert made["token"] not in stored_text(world) + repr(world.telemetry.lines)
    access = world.partner(made["token"])("/me").json()["data"]["access"]
    assert access == {"kind": "link", "can_manage": True, "expires_at": made["expires_at"]}
    assert hookline("portal-link", "acme").out.startswith("http://api.test/portal#token=hlp_")


def test_a_refusal_says_whether_the_link_expired_or_was_revoked_and_a_later_link_works(world, hookline):
    key = world.create()["api_key"]
    tokens = [expired(world, key), link(world)]
    hookline("portal-link", "acme", "--revoke")
    messages = [world.partner(each)("/me").json()["error"]["message"] for each in tokens]
    assert messages == ["this link has expired", "this link has been revoked"]
    assert [world.partner(each)("/me").status_code for each in (key, link(world))] == [200, 200]


@pytest.mark.parametrize("expires", ["0", "8d", "soon"])
def test_a_link_lasts_a_week_at_most(world, hookline, expires):
    world.create()
    assert "--expires takes" in hookline("portal-link", "acme", "--expires", expires).err
    with pytest.raises(ApiError, match="expires_seconds"):
        link(world, expires_seconds=7 * 86_400 + 1)


def test_an_imported_key_may_look_like_a_link(world):
    world.create(api_key="hlp_an-old-senders-key")
    assert world.partner("hlp_an-old-senders-key")("/me").json()["data"]["access"]["kind"] == "key"
