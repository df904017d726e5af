"""The commands, as staff would use them, against the virtual-clock world."""

import gc

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hookline.verify import verify
from tests.support import command_line
from tests.support.command_line import jsonl
from tests.support.fuzzing import awkward_text, damaged
from tests.support.gateway import STAFF_ARN

hookline, save = command_line.hookline, command_line.save

AS_SAVED = {
    "clean": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines and spaces": lambda text: "\n  \n" + text.replace("\n", "  \n\n\t") + "\n",
}


def test_many_partners_are_imported_repeatably_and_keep_their_numbering(world, hookline, save, size):
    count = size(110, 500)
    partners = [
        {"id": f"p{n}", "url": f"{world.url}/{n}", "secret": f"old-secret-{n}", "api_key": f"old-api-key-{n:08}"}
        | {"next_sequence": 1000 + n, "headers": {"X-Partner": str(n)}}
        for n in range(count)
    ]
    bad = [
        "{oops",
        partners[0],
        {"id": "x", "url": "https://10.0.0.1/"},
        {"id": "y", "url": world.url, "secert": "s3cret"},
    ]
    for dry_run in (["--dry-run"], []):
        refused = hookline("integration", "import", save(jsonl([*partners, *bad])), *dry_run)
        assert refused.code == 1
        assert [line.partition(", ")[2][:38] for line in refused.err.splitlines()[:4]] == [
            f"line {count + 1}: the line is not valid JSON: ",
            f"line {count + 2}: line 1 has the same id",
            f"line {count + 3}: blocked address: 10.0.0.1 re",
            f"line {count + 4}: secert: unknown field",
        ]
    assert world.items() == []

    assert hookline("integration", "import", save(jsonl(partners))).out == f"{count} created, 0 updated, 0 unchanged.\n"
    world.publish(integration="p7")
    world.settle()
    before = world.items()
    assert hookline("integration", "import", save(jsonl(partners))).out == f"0 created, 0 updated, {count} unchanged.\n"
    exported = hookline("integration", "export").out
    assert "old-" not in exported
    assert hookline("integration", "import", save(exported)).out == f"0 created, 0 updated, {count} unchanged.\n"
    assert world.items() == before
    assert world.sequences == [1007]
    verify(world.received[0].body, world.received[0].headers, "old-secret-7")
    assert world.partner("old-api-key-00000007")("/me").json()["data"]["slug"] == "p7"
    assert len(hookline("integration", "list", "--json").json) == count


def test_an_import_moves_the_start_of_an_empty_feed_but_restores_no_rotated_secret(world, hookline, save):
    line = {"id": "acme", "url": world.url, "secret": "old-secret"}
    for next_sequence in (10, 20):
        assert hookline("integration", "import", save(jsonl([line | {"next_sequence": next_sequence}]))).code == 0
    world.publish()
    world.settle()
    assert world.sequences == [20]
    assert "cannot move" in hookline("integration", "import", save(jsonl([line | {"next_sequence": 30}]))).err
    hookline("integration", "rotate-secret", "acme", "--overlap", "0")
    assert "another secret" in hookline("integration", "import", save(jsonl([line]))).err


def test_show_alone_says_why_a_partner_gets_nothing_and_retry_now_sends_at_once(world, hookline):
    world.create()
    world.answer = lambda request: 503
    world.publish(3)
    world.run_for(100)
    shown = " ".join(hookline("integration", "show", "acme").out.split())
    assert "why Event 1 is first in line and waits for a retry after HTTP 503. backlog 3" in shown
    assert "blocking event 1 (booking.created), 2 attempts" in shown
    assert "next attempt at 2027-01-01T00:06:00.000Z" in shown
    world.answer = lambda request: 200
    hookline("integration", "retry-now", "acme")
    world.settle()
    assert world.seconds(world.received)[2:] == [100] * 3


def test_one_command_finds_a_booking_and_one_more_shows_every_attempt(world, hookline):
    world.create()
    world.answer = lambda request: 500 if len(world.received) == 2 else 200
    for booking in ("booking 122", "booking 123, ü&x=1"):
        hookline(
            "publish",
            "booking.created",
            "--integration",
            "acme",
            "--data",
            "1.10",
            "--resource",
            booking,
            "--key",
            booking,
        )
    world.run_for(7200)
    for option in ("--resource", "--key"):
        (found,) = hookline("events", "acme", option, "booking 123, ü&x=1", "--json").json
        assert (found["sequence"], found["status"], found["attempts"], found["last_error"]) == (
            2,
            "delivered",
            2,
            "HTTP 500",
        )
    assert [
        len(hookline("events", "acme", "--since", since, "--json").json) for since in ("1h", "3h", "2027-01-01")
    ] == [0, 2, 2]
    shown = hookline("event", "acme", 2).out
    assert '"data":1.10}' in shown
    assert [line.split() for line in shown.splitlines()[-2:]] == [
        ["2027-01-01T00:00:00.000Z", "500", "0", "127.0.0.1"],
        ["2027-01-01T00:01:00.000Z", "200", "0", "127.0.0.1"],
    ]


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_files_are_read_as_people_save_them(world, hookline, save, saved):
    policy = save(saved('extends = "unordered"\nparallel = 1\nretry_waits_seconds = [5, 10]\n'), "policy.toml")
    secret = save(saved("an old secret\n"), "secret")
    hookline("integration", "create", "acme", "--url", world.url, "--policy", policy, "--secret-file", secret)
    hookline(
        "integration", "import", save(saved(jsonl([{"id": "b", "url": world.url}, {"id": "c", "url": world.url}])))
    )
    events = ['{"type":"t","integration":"acme","data":1.10}', '{"type":"t","integration":"acme","data":"a\u2028b"}']
    assert hookline("publish", "--file", save(saved(jsonl(events)))).out == "2 recorded.\n"
    world.settle()
    assert [request.body.partition(b'"data":')[2] for request in world.received] == [b"1.10}", '"a\u2028b"}'.encode()]
    verify(world.received[0].body, world.received[0].headers, "an old secret")
    assert world.admin.show("acme")["policy"]["retry_waits_seconds"] == [5, 10]
    assert [each["id"] for each in world.admin.integrations()] == ["acme", "b", "c"]


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("integration update acme --policy", "max_atempts = 3", "unknown key 'max_atempts'"),
        ("integration update acme --policy", "\nparallel = = 3", "line 2"),
        ("integration update acme --policy", "# nothing", "sets nothing"),
        ("integration update acme --policy", "x".encode("utf-16"), "not UTF-8"),
        ("publish t --integration acme --file", '{"data":1}\n\n{"data":1,"window":"x"}', "line 3: window must be"),
        (
            "publish t --file",
            '{"data":1,"integration":"acme"}\n{"data":1,"integration":"b"}',
            "line 2: there is no integration",
        ),
        ("integration update acme --policy", "max_attempts = " + "9" * 5000, "too many digits"),
        ("integration update acme --policy", "max_attempts = 0x" + "f" * 5000, "too many digits"),
        ("integration update acme --policy", "retry_statuses = " + "[" * 5000 + "]" * 5000, "too many levels"),
        ("integration update acme --policy", "#" * 16_001, "longer than 16,000 characters"),
        ("events acme --since 9999-12-31T23:59:59-10:00", None, "--since takes"),
        ("events acme --key \udcff", None, "the key is not UTF-8 text"),
        ("integration update acme --audience \udcff", None, "the audience is not UTF-8 text"),
        ("integration show nobody", None, "there is no integration 'nobody'"),
        ("integration show a/b", None, "an integration id is"),
        ("integration create acme --url http://127.0.0.1", None, "exists already"),
        ("integration create b", None, "--url"),
        ("publish t --integration acme --data {", None, "--data is not valid JSON"),
        ("events acme --since whenever", None, "--since takes"),
        ("event acme 9", None, "does not exist"),
        ("redeliver acme", None, "SEQUENCE"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_mistake_gets_one_line_that_names_it(world, hookline, save, arguments, text, message):
    world.create()
    gc.collect()  # A finaliser that ran inside a deeply nested parse would fail, and print that it had.
    ran = hookline(*arguments.split(), *([save(text)] if text else []))
    assert (bool(ran.code), ran.out, len(ran.err.splitlines())) == (True, "", 1)
    assert message in ran.err
    assert world.statuses() == []


@pytest.mark.parametrize(
    "command", ["publish --file", "integration import", "integration rotate-secret a --secret-file"]
)
def test_a_huge_line_is_refused_without_being_read_to_its_end(hookline, save, command):
    # Reading on would meet bytes that are not UTF-8, and give another error.
    ran = hookline(*command.split(), save(b"\n" + b"x" * 2_100_000 + b"\xff"))
    assert (ran.code, ran.err.partition(", ")[2]) == (1, "line 2: the line is longer than 2,000,000 characters\n")


@pytest.mark.parametrize(
    ("value", "reason"),
    [("1e999", "'1e999' is too large"), ("9" * 5000, "more than 64 digits"), (r'"\ud800"', "surrogate pair")],
    ids=["infinite", "long", "half a pair"],
)
def test_an_import_names_the_line_whose_value_cannot_be_read(world, hookline, save, value, reason):
    lines = [{"id": "a", "url": world.url}, f'{{"id": "b", "url": null, "next_sequence": {value}}}']
    first, _ = hookline("integration", "import", save(jsonl(lines))).err.splitlines()
    assert (", line 2: " in first, reason in first, world.items()) == (True, True, [])


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("integration disconnect acme", "2 pending events"),
        ("integration revoke-key acme", "2 pending events"),
        ("integration delete acme", "2 pending events"),
        ("integration update acme --no-url", "2 pending events"),
        ("erase --resource r", "2 events"),
        ("skip acme 1", "1 event"),
    ],
)
def test_discarding_names_the_stack_and_the_count_and_needs_a_yes(world, hookline, monkeypatch, command, count):
    monkeypatch.setattr("time.sleep", lambda seconds: world.settle())
    world.create(held=True)
    world.publish(2, resource="r")
    for typed in ("", "n\n"):
        refused = hookline(*command.split(), "--stack", "Live", typed=typed)
        assert (refused.code, "stack Live" in refused.err, count in refused.err) == (1, True, True)
    assert world.statuses() == ["pending", "pending"]
    assert hookline(*command.split(), "--json", typed="y\n").json
    assert not list(world.admin.integrations()) or world.statuses()[0] != "pending"


def test_space_around_a_pasted_url_is_trimmed(world, hookline, save):
    hookline("integration", "create", "a", "--url", f" {world.url}/a\n")
    hookline("integration", "import", save(jsonl([{"id": "b", "url": f"\t{world.url}/b\u00a0"}])))
    world.create("c")
    hookline("integration", "update", "c", "--url", f"{world.url}/moved \r\n")
    assert [each["url"].removeprefix(world.url) for each in world.admin.integrations()] == ["/a", "/b", "/moved"]


def test_users_text_stays_text_in_the_terminal(world, hookline):
    world.create(name="[bold]x[/bold] \x1b[2J\nnext")
    assert r"[bold]x[/bold] \x1b[2J\nnext" in hookline("integration", "list").out


def test_each_change_is_logged_with_the_caller(world, hookline):
    world.create()
    hookline("integration", "pause", "acme")
    hookline("integration", "show", "acme")
    lines = [line for line in world.telemetry.lines if line["message"] == "staff"]
    assert [(line["caller"], line["action"], line["integration"]) for line in lines] == [
        (STAFF_ARN, "POST /admin/integrations", "acme"),
        (STAFF_ARN, "POST /admin/integrations/acme/pause", "acme"),
    ]


COMMANDS = [
    "integration create new --url URL --policy ordered --event-types a --audience a --header A:b --first-sequence 1",
    "integration update acme --url URL --name n --dialect full --stack Hookline",
    "integration rotate-secret acme --overlap 1h",
    "publish t --integration acme --data 1 --key k --resource r --window 2027-01-01..2027-01-31",
    "publish t --audience a --data 1 --resume token",
    "events acme --status dead --type t --resource r --key k --since 2h",
    "event acme 1",
    "redeliver acme --dead --since 2h",
    "erase --resource r --integration acme --yes",
]
FILES = {
    "integration import": {"id": "b", "url": None, "policy": {"max_attempts": 3}, "headers": {"A": "b"}, "held": True},
    "publish --file": {"type": "t", "integration": "acme", "key": "k", "data": {"a": [1]}},
}


def test_no_argument_or_line_ends_in_a_traceback(world, hookline, save):
    world.create(held=True)  # And no sender runs, so nothing is sent to a generated URL.
    codes = set()

    @settings(max_examples=settings().max_examples // 2, phases=[Phase.generate])
    @given(st.sampled_from([*COMMANDS, *FILES]), st.data())
    def check(command, data):
        arguments = command.replace("URL", world.url).split()
        if command in FILES:
            arguments.append(save(data.draw(damaged(FILES[command]))))
        else:
            values = [at for at, each in enumerate(arguments) if at and not each.startswith("--")]
            arguments[data.draw(st.sampled_from(values))] = data.draw(awkward_text)
        ran = hookline(*arguments)
        codes.add(ran.code)
        assert not world.errors
        assert not ran.code or ran.err.splitlines()[-1].startswith("error: ")

    check()
    assert codes >= {0, 1}
