"""Asks the deployment's `state_provider` function for today's payload."""

import json
from dataclasses import replace

from botocore.exceptions import BotoCoreError, ClientError

from hookline.aws.clients import Aws
from hookline.model import rawjson
from hookline.model.errors import Invalid, ProviderFailed
from hookline.model.event import Content, Event
from hookline.model.intake import publication


class StateProvider:
    def __init__(self, aws: Aws, function_arn: str) -> None:
        self._aws = aws
        self._function_arn = function_arn

    def current(self, event: Event) -> Content:
        """Returns the event's content, with the provider's data in place of the old."""
        content = event.content
        envelope = rawjson.members(content.payload.decode(), "the payload")
        data = envelope.pop("data")
        about = {
            "integration": event.integration,
            "type": content.type,
            "resource": content.resource,
            "window": content.window and content.window.as_json(),
            "data_json": data,
        }
        answer = self._invoke(rawjson.join([*((k, rawjson.dump(v)) for k, v in about.items()), ("data", data)]))
        try:
            fresh = replace(content, payload=publication.read_payload(rawjson.members(answer, "the answer"), envelope))
            publication.check_body(fresh, event.integration)
        except Invalid as error:
            raise ProviderFailed(f"the state provider's answer cannot be used: {error}") from None
        return fresh

    def _invoke(self, request: str) -> str:
        try:
            response = self._aws.functions.invoke(FunctionName=self._function_arn, Payload=request.encode())
            answer = response["Payload"].read().decode()
        except (BotoCoreError, ClientError) as error:
            raise ProviderFailed(f"the state provider could not be called: {error}") from None
        if response.get("FunctionError"):
            raise ProviderFailed(f"the state provider failed: {json.loads(answer).get('errorMessage')!r:.300}")
        return answer
