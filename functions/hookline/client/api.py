"""Signed calls to the staff routes."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import requests
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import NoCredentialsError

from hookline.client.deployment import Deployment
from hookline.core.errors import HooklineError
from hookline.core.outputs import Output

_TIMEOUT_SECONDS = 35  # API Gateway gives up after 30.
_THROTTLED_WAITS_SECONDS = (0.2, 0.5, 1, 2, 4)


class ApiError(HooklineError):
    """The API refused a call. `code` and the message are those of its error body."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Api:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.http = requests.Session()
        self.http.auth = self._sign

    def call(self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None) -> Any:
        """`body` is sent as it is if it is bytes, and otherwise as JSON."""
        url = self._deployment.outputs[Output.API_URL].rstrip("/") + "/admin" + path
        if given := {name: value for name, value in (query or {}).items() if value is not None}:
            url += "?" + urlencode(given, quote_via=quote)  # SigV4 wants %20, not +.
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        for wait_seconds in (*_THROTTLED_WAITS_SECONDS, None):
            response = self.http.request(method, url, data=data, headers=headers, timeout=_TIMEOUT_SECONDS)
            # Only a throttled call is known not to have run, so only that is safe to repeat.
            if response.status_code != 429 or wait_seconds is None:
                break
            time.sleep(wait_seconds)
        if not response.ok:
            raise _error(response)
        return response.json()

    def pages(self, method: str, path: str, query: Mapping[str, object] | None = None) -> Iterator[dict[str, Any]]:
        after = None
        while True:
            page = self.call(method, path, query={**(query or {}), "after": after})
            yield from page["data"]
            if (after := page["next_after"]) is None:
                return

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        session = self._deployment.session
        credentials = session.get_credentials()
        if credentials is None:
            raise NoCredentialsError
        signed = AWSRequest(request.method, request.url, data=request.body)
        SigV4Auth(credentials.get_frozen_credentials(), "execute-api", session.region_name).add_auth(signed)
        request.headers.update(signed.headers.items())
        return request


def _error(response: requests.Response) -> ApiError:
    status = response.status_code
    try:
        problem = response.json()["error"]
        return ApiError(status, problem["code"], problem["message"])
    except (ValueError, KeyError, TypeError):
        hint = "; these credentials lack the stack's staff policy" if status == 403 else ""
        return ApiError(status, "gateway", f"API Gateway answered {status} {response.reason}{hint}")
