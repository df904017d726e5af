"""The settings `table` and `key`."""

import json

import pytest

from hookline.model.errors import Invalid
from hookline.model.outputs import Output

pytestmark = pytest.mark.xdist_group("infra")

TABLE = "arn:aws:dynamodb:us-east-1:111122223333:table/restored"
STREAM = f"{TABLE}/stream/2027-01-01T00:00:00.000"
KEY = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"


def stack_with(tmp_path, **settings):
    from aws_cdk import App

    from hookline.cdk.stack import stack_from_context

    return stack_from_context(App(outdir=str(tmp_path), context={"aws:cdk:bundling-stacks": [], **settings}))


def test_the_adopted_table_and_key_take_the_place_of_the_stacks_own_everywhere(tmp_path, default):
    from aws_cdk.assertions import Template

    adopted, usual = Template.from_stack(stack_with(tmp_path, table=STREAM, key=KEY)).to_json(), default.template
    key, table = sorted(usual["Resources"].keys() - adopted["Resources"].keys())
    assert ("StorageKey" in key, "StorageTable" in table) == (True, True)
    assert adopted["Outputs"].keys() ^ usual["Outputs"].keys() == {Output.ADOPTED_STREAM}
    expected = json.dumps(usual["Resources"])
    for attribute, arn in (([key, "Arn"], KEY), ([table, "Arn"], TABLE), ([table, "StreamArn"], STREAM)):
        expected = expected.replace(json.dumps({"Fn::GetAtt": attribute}), json.dumps(arn))
    expected = expected.replace(f'{{"Fn::Join": ["", ["{TABLE}", "', f'"{TABLE}').replace('resource"]]}', 'resource"')
    expected = json.loads(expected.replace(json.dumps({"Ref": table}), '"restored"'))
    for name, resource in adopted["Resources"].items():
        for part in ("PolicyDocument", "Environment", "EventSourceArn") * ("AccessStaff" not in name):
            assert resource.get("Properties", {}).get(part) == expected[name].get("Properties", {}).get(part), name


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "restored"}, "table needs key"),
        ({"key": KEY}, "key needs table"),
        ({"table": STREAM, "key": "alias/hookline"}, "key must be a KMS key's id or ARN"),
        ({"table": "restored/stream/1", "key": KEY}, "table must be an ARN like"),
        ({"table": STREAM.replace("us-east-1", "eu-west-1"), "key": KEY}, "table is in region eu-west-1"),
        ({"table": STREAM, "key": KEY.replace("1111", "4444")}, "key is in account 444422223333"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_cause(tmp_path, monkeypatch, settings, message):
    monkeypatch.setenv("CDK_DEFAULT_ACCOUNT", "111122223333")
    monkeypatch.setenv("CDK_DEFAULT_REGION", "us-east-1")
    with pytest.raises(Invalid, match=message):
        stack_with(tmp_path, **settings)


def test_the_construct_refuses_a_table_without_its_stream_or_key_and_an_alias():
    from aws_cdk import Stack, aws_dynamodb, aws_kms

    from hookline.cdk import Hookline

    theirs = Stack()
    named = aws_dynamodb.Table.from_table_name(theirs, "Named", "restored")
    whole = aws_dynamodb.Table.from_table_attributes(theirs, "Whole", table_arn=TABLE, table_stream_arn=STREAM)
    for table, key, message in (
        (named, aws_kms.Key.from_key_arn(theirs, "Key", KEY), "table needs its stream"),
        (whole, aws_kms.Alias.from_alias_name(theirs, "Alias", "alias/hookline"), "key is an alias"),
        (whole, None, "table needs key"),
    ):
        with pytest.raises(Invalid, match=message):
            Hookline(Stack(), "Hookline", table=table, key=key)
