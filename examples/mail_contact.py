"""A Lambda function that mails a partner when their feed pauses, resumes or has a dead event.

Subscribe it to the topic in the stack's HooklineAlertTopic output, with this filter policy:

    {"kind": ["paused", "resumed", "dead"], "contact": [{"exists": true}]}

That leaves out CloudWatch's alarms, which have neither attribute, and the other kinds of alert, which are meant
for staff. Set MAIL_FROM to an address that SES has verified, and allow the function `ses:SendEmail`.
An alert can come twice, and so can its mail.
"""

import logging
import os
import re
from typing import Any

import boto3

LOG = logging.getLogger(__name__)
SUBJECTS = {
    "paused": "Your webhooks are paused",
    "resumed": "Your webhooks have resumed",
    "dead": "A webhook could not be delivered to you",
}
ADDRESS = re.compile(r"[\w%+'-]+(\.[\w%+'-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)+", re.ASCII | re.IGNORECASE)


def handler(event: dict[str, Any], context: object) -> None:
    for record in event["Records"]:
        alert = record["Sns"]
        attributes = {name: each["Value"] for name, each in alert.get("MessageAttributes", {}).items()}
        if attributes.get("kind") not in SUBJECTS or "contact" not in attributes:
            continue  # A subscription without the filter policy must not mail partners your alarms.
        if recipients := addresses(attributes["contact"]):
            # The last paragraph is a command for staff.
            mail(recipients, SUBJECTS[attributes["kind"]], alert["Message"].rsplit("\n\nNext: ", 1)[0])
        else:
            # This is not raised as an error, since Lambda would only try again.
            LOG.warning("the contact of %s holds no mail address", attributes["integration"])


def addresses(contact: str) -> list[str]:
    """Returns the addresses in a contact, which is free text: `Support <ops@example.com>` has one, `ring us` none."""
    words = (word.strip(".'") for word in re.split(r'[\s,;:<>()"]+', contact))
    return list(dict.fromkeys(word for word in words if ADDRESS.fullmatch(word)))


def mail(recipients: list[str], subject: str, text: str) -> None:
    """Sends one mail. If SES refuses, this raises, and Lambda tries twice more."""
    boto3.client("sesv2").send_email(
        FromEmailAddress=os.environ["MAIL_FROM"],
        Destination={"ToAddresses": recipients},
        Content={"Simple": {"Subject": {"Data": subject}, "Body": {"Text": {"Data": text, "Charset": "UTF-8"}}}},
    )
