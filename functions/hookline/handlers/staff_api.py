"""The function for the routes under /admin, which API Gateway authorises with IAM."""

from typing import Any

from hookline.api import staff
from hookline.api.resolver import refusal, resolver
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.model.errors import Unauthorized
from hookline.model.observability import LogMessage
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    request = event["requestContext"]
    caller = request.get("authorizer", {}).get("iam", {}).get("userArn")
    if not caller:
        return refusal(Unauthorized("staff routes need a request signed with AWS credentials"))
    touched: dict[str, object] = {}
    response = resolver(*staff.ROUTERS).answer(rt, event, touched=touched)
    if request["http"]["method"] != "GET":
        action = f"{request['http']['method']} {event['rawPath']}"
        rt.telemetry.log(LogMessage.STAFF, caller=caller, action=action, http_status=response["statusCode"], **touched)
    return response


handler = entry_point(handle)
