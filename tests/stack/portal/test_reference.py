"""The catalog, and the code that the portal gives for checking a signature."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import time_machine
from playwright.sync_api import expect
from requests.structures import CaseInsensitiveDict

pytestmark = pytest.mark.xdist_group("portal")


EXAMPLES = Path(__file__).parents[3] / "examples" / "dialects"
DIALECTS = {
    **{name: name for name in ("full", "compact", "standard")},
    **{path.stem: tomllib.loads(path.read_text()) for path in sorted(EXAMPLES.glob("*.toml"))},
    "awkward": {
        "signed": '{{"{type}"}}\\{timestamp}/{body}|{sequence}',
        "encoding": "base64",
        "headers": {"X-Proof": "[t={timestamp}] (a/b+{signature})?", "X-About": "{sequence}:{type}.{attempt}"},
    },
}
DIALECTS["decoded"] = {
    "signed": "{id}'~{body}",
    "key": "base64",
    "headers": {"X-Proof": "~'{signature}", "X-Id": "{id}"},
}
UNTIMED = ("github", "shopify", "decoded")
IN_NODE = """
import { readFileSync } from "node:fs";
const verdicts = [];
for (const { code, body, headers, secrets, now } of JSON.parse(readFileSync(0, "utf8"))) {
  const { isAuthentic } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
  Date.now = () => now * 1000;
  const forms = [headers, new Headers(headers), Object.fromEntries(new Headers(headers))];
  verdicts.push([...new Set(forms.map((form) => isAuthentic(Buffer.from(body), form, secrets)))]);
}
console.log(JSON.stringify(verdicts));
"""
# Each case has a namespace of its own, in which a function named time hides PHP's.
IN_PHP = r"""
$verdicts = [];
foreach (json_decode(stream_get_contents(STDIN), true) as $n => $case) {
    eval("namespace Case$n; function time() { return {$case['now']}; }" . substr($case['code'], 5));
    $forms = [$case['headers'], array_map(fn ($value) => [$value], array_change_key_case($case['headers']))];
    $found = array_map(fn ($form) => ("Case$n\\is_authentic")($case['body'], $form, $case['secrets']), $forms);
    $verdicts[] = array_values(array_unique($found));
}
echo json_encode($verdicts);
"""


def in_python(code, body, headers, secrets, now):
    module = {}
    exec(code, module)
    forms = headers, {name.lower(): value for name, value in headers.items()}, CaseInsensitiveDict(headers)
    with time_machine.travel(now):
        return list({module["is_authentic"](body.encode(), form, secrets) for form in forms})


def run_by(*command):
    return lambda cases: json.loads(subprocess.check_output(command, input=json.dumps(cases).encode()))


LANGUAGES = {
    "Python": lambda cases: [in_python(**case) for case in cases],
    "Node.js": run_by("node", "--input-type=module", "-e", IN_NODE),
    "PHP": run_by("php", "-r", IN_PHP),
}


@pytest.mark.skipif(not (shutil.which("php") or os.environ.get("CI")), reason="needs PHP on the PATH")
def test_the_code_shown_for_each_dialect_verifies_a_real_delivery_and_nothing_else(portal, world):
    world.create(event_types=["none"], allowed_types=["*"])
    secrets = {name: world.create(f"acme.{name}", dialect=dialect)["secret"] for name, dialect in DIALECTS.items()}
    rolled = {name: world.admin.rotate_secret(f"acme.{name}")["secret"] for name in DIALECTS}
    world.publish(data={"guest": "Zoë 🙂"})
    portal.enter()
    expected, cases = {}, {language: [] for language in LANGUAGES}
    for name, dialect in DIALECTS.items():
        (request,) = (each for each in world.events if each.path == f"/acme.{name}")
        portal.visit(f"#/endpoints/{name}/verifying")
        usual = {"Host", "User-Agent", "Accept", "Accept-Encoding", "Connection", "Content-Type", "Content-Length"}
        assert set(portal.main.locator(".wide dt").all_inner_texts()) == set(request.headers) - usual
        real = {
            "body": request.body.decode(),
            "headers": request.headers,
            "secrets": [secrets[name]],
            "now": request.at,
        }
        for language in LANGUAGES:
            portal.button(language).dispatch_event("click")
            code = portal.field(f"{language} code").text_content()
            for case, change, verdict in (
                ("real", {}, True),
                ("new secret", {"secrets": [rolled[name]]}, isinstance(dialect, str)),  # A custom one signs later.
                ("both secrets", {"secrets": [rolled[name], secrets[name]]}, True),
                ("not in a list", {"secrets": secrets[name]}, True),
                ("changed", {"body": real["body"].replace("Zoë", "Zoe")}, False),
                ("no secret", {"secrets": [""]}, False),
                ("unsigned", {"headers": {}}, False),
                ("stale", {"now": request.at + 301}, name in UNTIMED),
            ):
                expected[name, case] = [verdict]
                cases[language].append({"code": code, **real | change})
    portal.shows("Accept both secrets until then")
    for language, run in LANGUAGES.items():
        assert dict(zip(expected, run(cases[language]), strict=True)) == expected, language


def test_a_schemas_large_numbers_keep_their_digits(portal, world):
    world.create()
    world.admin.set_catalog('[{"type": "t", "description": "", "schema": {"maximum": 9223372036854775807}}]')
    portal.enter("event-types")
    portal.shows("9223372036854775807", portal.field("JSON Schema of the data"))


@pytest.mark.usefixtures("catalog")
def test_the_catalog_has_the_partners_types_with_their_examples(portal, world):
    world.create(event_types=["booking.*", "calendar.updated"])
    portal.enter("event-types")
    types = portal.field("Types").get_by_role("link")
    expect(types).to_have_text(["booking.created", "booking.cancelled", "calendar.updated"])
    portal.shows('"required": [', portal.field("JSON Schema of the data"))
    portal.field("Find a type").fill("NIGHTLY")
    expect(types).to_have_text(["calendar.updated"])
    types.click()
    portal.page.reload()
    portal.shows('"price": 129.50', portal.field("Body"))
    portal.shows(f"POST {world.url}/acme", portal.field("Request"))
    portal.shows("X-Hookline-Event-Type: calendar.updated", portal.field("Request"))
    world.answer = lambda request: 404
    portal.press("Send this example")
    portal.shows("failed: HTTP 404")
    portal.shows("Check that the URL is right")
