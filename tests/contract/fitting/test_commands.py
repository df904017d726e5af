"""Every option of fitting a partner, through the commands and an import."""

import json

import trustme

from tests.support import command_line
from tests.support.command_line import jsonl
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, Authority
from tests.support.tls import TlsReceiver, client_pair

hookline, save = command_line.hookline, command_line.save

REMOVALS = ("--no-filter", "--no-extra", "--no-oauth", "--no-ca-file", "--no-client-cert", "--no-headers")


def as_saved_on_windows(text):
    return "\ufeff\r\n" + "".join(f"{line} \r\n" for line in text.splitlines())


def test_each_option_is_given_shown_exported_and_removed(world, hookline, save):
    authority, clients = Authority(), trustme.CA()
    cert, key = client_pair(clients)
    with TlsReceiver(authority.answer, clients=clients) as partner:
        oauth = f'token_url = "{partner.url}/token"\nclient_id = "{CLIENT_ID}"\nclient_secret = "{CLIENT_SECRET}"'
        files = {"--oauth": oauth, "--ca-file": partner.ca, "--client-cert": cert, "--client-key": key}
        files["--dialect"] = '[headers]\nX-Signature = "{signature}"'
        options = [part for name, text in files.items() for part in (name, save(as_saved_on_windows(text), name))]
        options += ["--id-format", "uuid", "--extra", '{"rate": 1.10}', "--header", "User-Agent: Old/1"]
        options += ["--event-types", "booking.*,x", "--filter", '{"data": {"n": [1]}}']
        assert hookline("integration", "create", "acme", "--url", partner.url, *options).code == 0
        world.publish(2)
        world.settle()
    assert (world.statuses(), b'"rate":1.10,' in partner.requests[-1].body) == (["delivered"], True)

    shown = hookline("integration", "show", "acme").out
    for part in (
        "uuid",
        '{"rate":1.10}',
        "Old/1",
        "booking.*, x",
        '{"n":[1]}',
        "X-Signature",
        CLIENT_ID,
        "client.test",
    ):
        assert part in shown
    exported = hookline("integration", "export").out
    assert not any(secret in shown + exported for secret in ("SECRET", "PRIVATE"))
    assert hookline("integration", "import", save(exported)).out == "0 created, 0 updated, 1 unchanged.\n"

    usual = ("--id-format", "ulid", "--dialect", "full", "--event-types", "*")
    assert hookline("integration", "update", "acme", *REMOVALS, *usual).code == 0
    world.create("plain", url=partner.url, name="acme", next_sequence=2)
    fitted, plain = world.admin.export_integrations()
    assert fitted | {"id": "plain"} == plain


def test_an_import_line_keeps_the_digits_of_its_extra_and_filter(world, hookline, save):
    line = (
        f'{{"id": "acme", "url": "{world.url}", "extra": {{"a": 1.10}}, "filter": {{"a": [0.10000000000000000001]}}}}'
    )
    assert hookline("integration", "import", save(jsonl([line]))).code == 0
    exported = json.loads(hookline("integration", "export").out)
    assert (exported["extra"], exported["filter"]) == ('{"a":1.10}', '{"a":[0.10000000000000000001]}')


def test_staff_are_told_which_credentials_did_not_follow_the_url(world, hookline):
    world.dns["elsewhere.test"] = ["127.0.0.1"]
    world.create(oauth=Authority().settings(world.url), headers={"X-Key": "k"})
    assert hookline("integration", "update", "acme", "--url", f"{world.url}/moved").err == ""
    moved = hookline("integration", "update", "acme", "--url", "http://elsewhere.test", "--header", "X-Key: new")
    assert (moved.code, moved.err.rpartition(": ")[2]) == (0, "--oauth.\n")


def test_a_bad_oauth_file_is_named_with_its_fault_and_not_quoted(world, hookline, save):
    for text, cause in [
        ("client_secret = SECRET", "Invalid value (at line 1"),
        ('client_id = "a"\nclient_secret = "SECRET"', "token_url: Field required"),
    ]:
        refused = hookline("integration", "create", "acme", "--url", world.url, "--oauth", save(text, "theirs.toml"))
        assert (refused.code, f"theirs.toml: {cause}" in refused.err, "SECRET" in refused.err) == (1, True, False)
