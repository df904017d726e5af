"""`integration import` and `export --csv` with sheets, against the virtual-clock world."""

import csv
import io
import json
import os
import re
import zipfile
from pathlib import Path

import pytest
import trustme

from hookline.verify import verify
from tests.support import command_line
from tests.support.command_line import jsonl
from tests.support.tls import client_pair, pem_of

hookline, save = command_line.hookline, command_line.save

ROOT = Path(__file__).parents[3]


def sheet(*rows):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def places(ran):
    return re.findall(r"row (\d+): column \w+ \((\w+)\)", ran.err)


def test_a_sheet_from_a_european_excel_moves_a_partner(world, hookline, save):
    text = (
        "\ufeffsep=;\r\nPartners;;;;;;\r\n;;;;;;\r\nID;Name;URL;Secret;Next Sequence;Event-Types;\r\n"
        f'acme;Café;{world.url};old-secret;5.120;"booking.*\nx";\r\n;;;;;;\r\n'
    )
    (result,) = hookline("integration", "import", save(text), "--json").json
    assert (result["line"], result["result"], result["secret"]) == (4, "created", None)
    world.publish()
    world.settle()
    assert world.sequences == [5120]
    verify(world.received[0].body, world.received[0].headers, "old-secret")
    shown = world.partner(result["api_key"])("/me").json()["data"]
    assert (shown["name"], world.admin.show("acme")["event_types"]) == ("Café", ["booking.*", "x"])
    assert hookline("integration", "import", save(text)).out == "0 created, 0 updated, 1 unchanged.\n"


def test_an_export_imports_unchanged_and_undoes_later_changes(world, hookline, save):
    world.dns["partner.test"] = ["127.0.0.1"]
    cert, key = client_pair(authority := trustme.CA())
    oauth = {"token_url": "https://partner.test/token", "client_id": "c", "client_secret": "hush-oauth"}
    fitted = {"id": "fitted", "url": "https://partner.test", "ca": pem_of(authority), "oauth": json.dumps(oauth)}
    fitted |= {"client_cert": cert, "client_key": key, "extra": '{"rate": 1.10}', "filter": '{"data": {"n": [1]}}'}
    fitted |= {"policy": '{"max_attempts": 3}', "dialect": '{"headers": {"X-Signature": "{signature}"}}'}
    assert hookline("integration", "import", save(sheet(fitted))).code == 0
    world.create("007", name="=1+1;=é", event_types=["-a;b", "'c"], secret="hush-secret", headers={"K": "hush"})
    world.create("none", url=None, name="'t Hoekje ", event_types=[], audiences=["1", "2"])
    before, items = list(world.admin.export_integrations()), world.items()

    exported = hookline("integration", "export", "--csv").out
    assert exported.startswith("\ufeffid,name,url,")
    assert ('"\'007","\'=1+1;=é"' in exported, "hush" in exported, "PRIVATE" in exported) == (True, False, False)
    assert hookline("integration", "import", save(exported)).out == "0 created, 0 updated, 3 unchanged.\n"
    assert world.items() == items

    for line in before:
        world.admin.update(line["id"], name="x", event_types=["x"], audiences=["x"], policy="unordered", force=True)
    assert hookline("integration", "import", save(exported)).out == "0 created, 3 updated, 0 unchanged.\n"
    assert list(world.admin.export_integrations()) == before


def test_an_export_of_nothing_is_a_header(hookline):
    exported = hookline("integration", "export", "--csv").out
    assert exported == "id,name,url\r\n"
    assert hookline("integration", "export", "--csv", "--json").err == "error: --csv contradicts --json\n"


@pytest.mark.parametrize("dry_run", [["--dry-run"], []])
def test_every_fault_is_named_with_its_column_and_nothing_changes(world, hookline, save, dry_run):
    world.dns["partner.test"] = ["127.0.0.1"]
    taken = world.create("old")["api_key"]
    (cert, _), (_, other_key) = (client_pair(trustme.CA()) for _ in range(2))
    before = world.items()
    text = sheet(
        {"id": "good", "url": world.url, "name": "Good", "secret": "", "api_key": "", "held": ""},
        {"id": "a", "url": "https://10.0.0.1", "name": "A", "secret": "hush", "api_key": "hush", "held": "maybe"},
        {"id": "old", "url": "https://gone.test", "secret": "hush-another", "event_types": "a*b", "filter": "{}"},
        {"id": "b c", "url": "", "name": "B", "api_key": taken, "headers": '{"a b": "hush"}'},
        {"id": "d", "url": "https://partner.test", "client_cert": cert, "client_key": other_key},
    )
    ran = hookline("integration", "import", save(text), *dry_run)
    assert places(ran) == [
        *(("3", name) for name in ("url", "secret", "api_key", "held")),
        *(("4", name) for name in ("url", "secret", "event_types", "filter")),
        *(("5", name) for name in ("id", "url", "api_key", "headers")),
        ("6", "client_key"),
    ]
    assert ran.err.splitlines()[13:] == ["error: 4 bad rows; nothing was imported"]
    assert not any(secret in ran.out + ran.err for secret in ("hush", taken, other_key.splitlines()[1]))
    assert (ran.code, world.items()) == (1, before)

    results = json.loads(hookline("integration", "import", save(text), "--json", *dry_run).out)
    assert [(each["id"], len(each.get("faults", []))) for each in results] == [
        *(("good", 0), ("a", 4), ("old", 4), (None, 4), ("d", 1))
    ]


def test_a_fault_that_no_cell_causes_is_the_rows(world, hookline, save):
    world.create()
    world.admin._api.call("DELETE", "/integrations/acme", doubt=None)
    ran = hookline("integration", "import", save(sheet({"id": "acme", "url": world.url, "name": "A"})))
    assert ran.err.splitlines()[0].endswith(", row 2: acme is being deleted")


def test_a_sheet_that_is_wrong_throughout_takes_few_requests(world, hookline, save):
    rows = [{"id": f"p{n}", "url": "https://10.0.0.1", "name": "P", "secret": "hush"} for n in range(25)]
    assert len(places(hookline("integration", "import", save(sheet(*rows))))) == 50
    assert [line.get("action") for line in world.telemetry.lines].count("POST /admin/import") == 3


def workbook():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", '<?xml version="1.0"?><Types/>')
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,url,name\na,null,Café\n".encode("cp1252"), '"CSV UTF-8"'),
        ("id\turl\na\tnull\n".encode("utf-16"), '"CSV UTF-8"'),
        ("id\turl\na\tnull\n".encode("utf-16-le"), '"CSV UTF-8"'),
        (workbook(), ".xlsx"),
        ("Partner,Endpoint\n" + "a,https://a.test,hush\n" * 40, "must name the columns id and url"),
    ],
    ids=["Windows-1252", "UTF-16", "UTF-16 without a BOM", "a workbook", "no header"],
)
def test_a_file_that_cannot_be_read_gets_one_line_that_says_what_to_do(hookline, save, content, message):
    ran = hookline("integration", "import", save(content))
    assert (ran.code, ran.out, len(ran.err.splitlines()), message in ran.err) == (1, "", 1, True)


def test_the_content_says_which_kind_a_file_is(hookline, save):
    line = {"id": "a", "url": None, "event_types": ["x", "id", "url", "y"]}
    assert hookline("integration", "import", save(jsonl([line]), "wrong.csv")).code == 0
    assert hookline("integration", "import", save("{draft}\nid,url\nb,null\n", "wrong.jsonl")).code == 0
    damaged = hookline("integration", "import", save(jsonl(["oops", line])))
    assert damaged.err.splitlines()[0].endswith(", line 1: the line must be an object, in JSON")


@pytest.mark.parametrize("text", ["id,url\na,null\n", '{"id": "a", "url": null}\n'])
def test_either_kind_may_come_through_a_pipe(hookline, text):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        pipe.write(text)
        pipe.close()
        assert hookline("integration", "import", f"/dev/fd/{reading}").out.endswith(
            "1 created, 0 updated, 0 unchanged.\n"
        )


def test_the_example_imports(world, hookline):
    world.dns |= {host: ["127.0.0.1"] for host in ("acme.example", "api.globex.example", "initech.example")}
    assert hookline("integration", "import", ROOT / "examples/partners.csv").code == 0
    assert [(each["name"], each["status"], each["policy_name"]) for each in world.admin.integrations()] == [
        ("Acme Travel", "held", "ordered"),
        ("Globex, Inc.", "active", "per-resource"),
        ("Initech Hôtels", "active", "custom"),
    ]


def test_the_pages_bad_sheet_gives_the_faults_that_it_shows(hookline, save, monkeypatch):
    text, shown = re.findall(r"```(?:csv|text)\n(.*?)```", (ROOT / "docs/moving.md").read_text(), re.DOTALL)
    monkeypatch.chdir(save(text, "partners.csv").parent)
    assert hookline("integration", "import", "partners.csv").err == shown


def test_a_partner_gets_the_types_in_a_list_that_postgres_exported(world, hookline, save):
    sheet = f'id,url,held,event_types\nacme,{world.url},f,"{{rate.changed,rate.removed}}"\n'
    assert hookline("integration", "import", save(sheet)).code == 0
    for each in ("rate.changed", "rate.removed", "other"):
        world.publish(type=each)
    world.settle()
    assert [request.event["type"] for request in world.events] == ["rate.changed", "rate.removed"]


@pytest.mark.parametrize("types", ["{a,b}", '["a", "b"]', "a|b"])
def test_an_option_refuses_a_list_whose_marks_would_become_part_of_the_types(world, hookline, types):
    ran = hookline("integration", "create", "acme", "--url", world.url, "--event-types", types)
    assert (ran.code, list(world.admin.integrations())) == (1, [])
    assert "--event-types takes types with commas between them" in ran.err
