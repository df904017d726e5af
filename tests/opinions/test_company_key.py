"""iam-simulate's verdict on the company's key: each writer of an encrypted resource may use it, and no more."""

import json
from itertools import product

from tests.opinions.policies import Policies
from tests.support import platform

USING = ("kms:GenerateDataKey", "kms:Decrypt")


def test_each_writer_may_use_the_key_and_no_function_may_use_it_directly(tmp_path):
    resources = json.loads(platform.all_on(tmp_path).path.read_text())["Resources"]
    (own,) = (each["Properties"]["KeyPolicy"] for name, each in resources.items() if "CompanyKey" in name)
    # The simulator drops an encryption context from the request, so that condition is compared by hand.
    (condition,) = (each.pop("Condition") for each in own["Statement"] if "Condition" in each)
    assert ":logs:us-east-1:111122223333:log-group:*" in str(condition["ArnLike"]["kms:EncryptionContext:aws:logs:arn"])
    policies = Policies(resources)
    (key,) = (arn for arn in policies.of_type("KMS::Key") if "companykey" in arn)
    logs = "logs.us-east-1.amazonaws.com"
    needed = [
        *product(("events.amazonaws.com", "cloudwatch.amazonaws.com"), USING, [None]),
        *product([logs], (*USING, "kms:Encrypt", "kms:DescribeKey"), [None]),
        *product((*policies.functions, "timer"), USING, ("sqs", "dynamodb", "s3")),
        *product(["relay"], USING, ["sns"]),
    ]
    forbidden = list(product((*policies.functions, "sns.amazonaws.com"), USING, [None]))
    assert policies.refused_use_of_key(key, needed + forbidden) == set(forbidden)
