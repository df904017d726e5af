"""iam-simulate's verdict on each function's role: it allows all that the function does, and not what it must not."""

import re

import pytest

from hookline.api import staff
from tests.opinions.policies import Access, Policies, arn_of, listed, stream_of
from tests.support.tracing import TEST

TABLE, KEY = "HOOKLINE_TABLE", "HOOKLINE_KEY_ARN"

# An action has its operation's name, but for these.
SERVICES = {"dynamodbstreams": "dynamodb", "stepfunctions": "states"}
ACTIONS = {
    "lambda:Invoke": "lambda:InvokeFunction",
    "s3:HeadObject": "s3:GetObject",
    "s3:ListObjectsV2": "s3:ListBucket",
    "sqs:DeleteMessageBatch": "sqs:DeleteMessage",
    "sqs:SendMessageBatch": "sqs:SendMessage",
}

WRITES = "dynamodb:PutItem dynamodb:UpdateItem dynamodb:DeleteItem"
FORBIDDEN = [
    # The functions, their actions, the resource and the partition.
    ("partner_api partner_changes ingest relay worker sweeper", "kms:Decrypt", KEY, None),
    ("partner_api ingest relay sweeper", "kms:Encrypt", KEY, None),
    ("partner_api partner_changes relay", WRITES, TABLE, "LOG#acme"),
    ("partner_changes", "dynamodb:GetItem dynamodb:Query", TABLE, "LOG#acme"),
    *(("partner_api partner_changes", WRITES, TABLE, each) for each in ("LINK#hash", "CATALOG", "ERASED#hash")),
    ("partner_api partner_changes relay ingest sender sweeper", WRITES, TABLE, "APIKEY#hash"),
    ("partner_api partner_changes relay ingest sender sweeper", WRITES, TABLE, "AUDIENCE#all"),
    ("partner_api partner_changes relay", "dynamodb:PutItem dynamodb:DeleteItem", TABLE, "INTEGRATION#acme"),
    ("partner_api partner_changes sender", "dynamodb:GetRecords", TABLE, None),
    ("partner_api partner_changes sender", "sqs:SendMessage", "HOOKLINE_WAKEUPS_URL", None),
    ("partner_api relay sweeper staff_api", "sqs:SendMessage", "HOOKLINE_SLOW_WAKEUPS_URL", None),
    ("partner_api worker", "sqs:SendMessage", "HOOKLINE_JOBS_URL", None),
    *(("partner_api ingest", "sqs:SendMessage", f"HOOKLINE_{each}_URL", None) for each in ("LANES", "INTAKE")),
    ("partner_api partner_changes relay sender sweeper", WRITES, TABLE, "DEFERRED"),
    ("partner_api partner_changes sender", "sqs:ReceiveMessage sqs:DeleteMessage", "HOOKLINE_INTAKE_URL", None),
    (
        "partner_api partner_changes sender",
        "s3:GetObject s3:PutObject s3:DeleteObject",
        "HOOKLINE_REJECTED_BUCKET",
        None,
    ),
    ("partner_api partner_changes sender", "states:StartExecution", "HOOKLINE_TIMER_ARN", None),
    ("partner_api partner_changes sender", "sns:Publish", "HOOKLINE_ALERTS_ARN", None),
    ("partner_api partner_changes sender", "lambda:InvokeFunction", "HOOKLINE_STATE_PROVIDER_ARN", None),
]


@pytest.fixture
def policies(resources):
    return Policies(resources)


@pytest.fixture
def needed(policies, calls):
    assert [call for call in calls if call.caller is None] == [], "no handler can be named for these calls"
    return {access for call in calls if call.caller != TEST for access in accesses_of(policies, call)}


def accesses_of(policies, call):
    function = call.caller.rpartition(".")[2]
    action = f"{SERVICES.get(call.service, call.service)}:{call.operation}"
    if call.service == "dynamodbstreams":
        resource = stream_of(policies.named_by(function, TABLE))
    else:
        assert call.target, f"no resource can be named for {call}"
        resource = policies.named_by(function, call.target)
    if index := call.request.get("IndexName"):
        resource += f"/index/{index}"
    if call.service == "s3" and "Key" in call.request:
        resource += f"/{call.request['Key']}"
    outsiders = function.startswith("partner_")  # Only their grants name attributes.
    named = (*call.request.get("Item", ()), *call.request.get("ExpressionAttributeNames", {}).values()) * outsiders
    yield Access(function, ACTIONS.get(action, action), resource, call.partition, call.transaction, named)
    if action == "sns:Publish":
        # SNS uses an encrypted topic's key in the publisher's name.
        key = policies.of_type("SNS::Topic")[resource]["KmsMasterKeyId"]
        yield from (Access(function, use, key, via="sns") for use in ("kms:GenerateDataKey", "kms:Decrypt"))


def access_to(policies, function, action, variable, partition=None):
    resource = policies.named_by(function, variable)
    if action == "dynamodb:GetRecords":
        resource = stream_of(resource)
    return Access(function, action, resource + ("/rejected/id" if action.startswith("s3:") else ""), partition)


def allowed_of(policies, needed, function):
    its_own = {access for access in needed if access.function == function}
    return its_own - policies.refused(its_own)


def test_every_call_that_a_handler_made_is_allowed(policies, needed):
    assert {access.function for access in needed} == policies.functions.keys()
    services = {access.action.partition(":")[0] for access in needed}
    assert services >= {"dynamodb", "kms", "lambda", "s3", "sns", "sqs", "states"}
    assert policies.refused(needed) == set()


def test_lambda_may_poll_for_each_function_that_has_a_source(policies):
    polling = {
        "sqs": ("ReceiveMessage", "DeleteMessage", "GetQueueAttributes"),
        "dynamodb": ("DescribeStream", "GetShardIterator", "GetRecords"),
    }
    functions, accesses = policies.of_type("Lambda::Function"), []
    for mapping in policies.of_type("Lambda::EventSourceMapping").values():
        function, source = functions[mapping["FunctionName"]]["Handler"].split(".")[-2], mapping["EventSourceArn"]
        service = source.split(":")[2]
        accesses += [Access(function, f"{service}:{action}", source) for action in polling[service]]
        if "DestinationConfig" in mapping:
            failures = mapping["DestinationConfig"]["OnFailure"]["Destination"]
            accesses.append(Access(function, "sqs:SendMessage", failures))
    assert {access.function for access in accesses} >= {"ingest", "relay", "sender", "worker"}
    assert policies.refused(accesses) == set()


def test_what_a_function_must_not_do_is_denied(policies):
    forbidden = {
        access_to(policies, function, action, variable, partition)
        for functions, actions, variable, partition in FORBIDDEN
        for function in functions.split()
        for action in actions.split()
    }
    by_anyone = {access._replace(function=function) for access in forbidden for function in policies.functions}
    allowed = by_anyone - policies.refused(by_anyone)
    assert allowed & forbidden == set()
    # A misspelt action or resource would be denied too, so some other function must be allowed each.
    assert {access[1:] for access in allowed} == {access[1:] for access in forbidden}


def test_iam_keeps_partners_from_staffs_settings(policies):
    def writing(function, action, partition, attribute):
        return access_to(policies, function, f"dynamodb:{action}", TABLE, partition)._replace(
            attributes=("pk", attribute)
        )

    main, endpoint = "INTEGRATION#acme", "INTEGRATION#acme.own"
    staffs = ("policy", "filter", "audiences", "event_types", "allowed_types", "api_key", "link_generation", "oauth")
    forbidden = {
        *(writing("partner_changes", "UpdateItem", each, name) for name in staffs for each in (main, endpoint)),
        *(writing("partner_api", "UpdateItem", main, name) for name in (*staffs, "url", "secret", "chosen_types")),
        writing("partner_changes", "UpdateItem", main, "deleting"),
        *(
            writing("partner_changes", "PutItem", endpoint, name)
            for name in ("api_key", "audiences", "filter", "oauth")
        ),
        writing("partner_changes", "PutItem", "JOBS", "queued")._replace(returning="ALL_OLD"),
        writing("partner_changes", "PutItem", "JOBS", "payload"),
    }
    allowed = {writing("partner_changes", "UpdateItem", *each) for each in ((main, "url"), (endpoint, "deleting"))}
    allowed.add(writing("partner_changes", "PutItem", "JOBS", "queued")._replace(returning="NONE"))
    assert policies.refused(forbidden | allowed) == forbidden


def test_no_function_may_scan_write_in_bulk_or_destroy_what_holds_data(policies):
    forbidden = {
        access_to(policies, function, action, variable)
        for function in policies.functions
        for action, variable in (
            ("dynamodb:Scan", TABLE),
            ("dynamodb:BatchWriteItem", TABLE),
            ("dynamodb:DeleteTable", TABLE),
            ("kms:ScheduleKeyDeletion", KEY),
            ("sqs:PurgeQueue", "HOOKLINE_INTAKE_URL"),
        )
    }
    assert policies.refused(forbidden) == forbidden


@pytest.mark.parametrize(
    ("function", "action"),
    [("sender", "kms:Decrypt"), ("relay", "states:StartExecution"), ("ingest", "dynamodb:PutItem")],
)
def test_a_grant_that_is_removed_is_missed(policies, needed, function, action):
    allowed = allowed_of(policies, needed, function)
    for statement in policies.statements[function]:
        statement["Action"] = [each for each in listed(statement["Action"]) if each != action]
    policies.statements[function] = [statement for statement in policies.statements[function] if statement["Action"]]
    assert {access.action for access in policies.refused(allowed)} == {action}


def test_a_partition_that_is_removed_from_a_grant_is_missed(policies, needed):
    allowed = allowed_of(policies, needed, "sender")
    for statement in policies.statements["sender"]:
        for condition in statement.get("Condition", {}).values():
            condition["dynamodb:LeadingKeys"] = [
                "OTHER#*" if key == "RETRY#*" else key for key in listed(condition["dynamodb:LeadingKeys"])
            ]
    assert {access.partition.partition("#")[0] for access in policies.refused(allowed)} == {"RETRY"}


def test_a_publisher_may_call_one_staff_route_and_staff_all(policies):
    served = {
        f"{method} {re.sub('<[^>]+>', 'acme', path)}"
        for router in staff.ROUTERS
        for path, methods, *_ in router._routes
        for method in methods
    }
    assert served > {"POST /admin/events", "DELETE /admin/integrations/acme"}
    alike = {"GET /admin/events", "POST /admin/events/1", "DELETE /admin/integrations/POST/admin/events"}
    routes = set(map(policies.route, served | alike))
    allowed = routes - policies.refused_to_holder("publisher", "execute-api:Invoke", routes)
    assert allowed == {policies.route("POST /admin/events")}
    assert policies.refused_to_holder("staff", "execute-api:Invoke", routes) == set()


def test_a_publisher_may_find_its_own_stack_only(policies):
    ours, other = (arn_of("cloudformation", f"stack/{name}/1234") for name in ("Hookline", "Hookline2"))
    assert policies.refused_to_holder("publisher", "cloudformation:DescribeStacks", [ours, other]) == {other}
