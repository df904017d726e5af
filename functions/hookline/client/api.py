"""Signed calls to the staff routes, repeated until there is an answer."""

import json
import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

import requests
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from hookline.client.deployment import Deployment
from hookline.model.errors import HooklineError
from hookline.model.outputs import Output

Json = dict[str, Any]

MAX_REQUEST_BYTES = 1_500_000  # Lambda takes 6 MB, measured after the gateway has escaped the body.
REPEATABLE = "the change may have been made, and it is safe to ask for it again"
_TIMEOUT_SECONDS = (5, 35)  # These are to connect and to read. API Gateway gives up after 30 seconds.
_WAITS_SECONDS = (0.2, 0.5, 1, 2, 4)  # DynamoDB may take 5 s to settle a transaction that is in progress.


class ApiError(HooklineError):
    """The API refused a call, or did not answer (`status` 0). `code` and the message are those of its error body."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.uncertain = False
        """Whether the call may have changed something all the same."""
        self.credentials: list[Json] = []
        """Secrets and keys that were made for the call, and may be in force. The message never holds them."""
        self.resume: str | None = None
        """The token that finishes a `publish` which stopped midway."""
        self.account: list[Json] = []
        """What became of each event of a request that stopped midway, if the API could say."""

    def add(self, advice: str) -> None:
        self.args = (f"{self}; {advice}",)


@dataclass(frozen=True, slots=True)
class Answer:
    body: Json
    repeated: bool
    """Whether an earlier try may have done the work. If so, `body` can report less than was done."""


class Api:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.http = requests.Session()
        self.http.auth = self._sign

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        doubt: str | None = REPEATABLE,
        key: str | None = None,
        got_further: Callable[[ApiError], bool] = lambda error: False,
    ) -> Answer:
        """Calls a staff route, and repeats the call after a passing fault, always under the same idempotency `key`.

        `body` is sent as it is if it is bytes, and otherwise as JSON. If the call fails but may have changed something,
        the error is `uncertain` and `doubt` ends its message; pass None for a call that changes nothing. If
        `got_further` says that a failed try made progress, the next follows at once and the waits start afresh.
        """
        url = self._deployment.outputs[Output.API_URL].rstrip("/") + "/admin" + path
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key or str(uuid4())}
        may_have_run, waits = False, iter(_WAITS_SECONDS)
        while True:
            try:
                return Answer(self._try(method, url, data, headers), may_have_run)
            except ApiError as error:
                failure, may_have_run = error, may_have_run or _may_have_run(error)
            except (BotoCoreError, ClientError) as error:  # Signing failed, so this try was not sent.
                if not may_have_run:
                    raise
                failure = ApiError(0, "no_answer", f"the API did not answer, and cannot be asked again: {error}")
                break
            if got_further(failure):
                waits = iter(_WAITS_SECONDS)
            elif _is_passing(failure) and (wait_seconds := next(waits, None)):
                time.sleep(wait_seconds * random.uniform(1, 1.5))
            else:
                break
        failure.uncertain = may_have_run and method != "GET" and doubt is not None
        if failure.uncertain and doubt:
            failure.add(doubt)
        raise failure

    def pages(self, method: str, path: str, query: Mapping[str, object] | None = None) -> Iterator[Json]:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        while True:
            # SigV4 wants %20, not +.
            page = self.call(method, f"{path}?{urlencode(given, quote_via=quote)}" if given else path).body
            yield from page["data"]
            if page["next_after"] is None:
                return
            given["after"] = page["next_after"]

    def _try(self, method: str, url: str, data: bytes | None, headers: Mapping[str, str]) -> Json:
        try:
            response = self.http.request(method, url, data=data, headers=headers, timeout=_TIMEOUT_SECONDS)
            if not response.ok:
                raise _error(response, _policy_for(method, url))
            answer: Json = response.json()
        except requests.RequestException as error:
            raise ApiError(0, "no_answer", f"the API did not answer ({type(error).__name__})") from None
        return answer

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        session = self._deployment.session
        credentials = session.get_credentials()
        if credentials is None:
            raise NoCredentialsError
        signed = AWSRequest(request.method, request.url, data=request.body)
        SigV4Auth(credentials.get_frozen_credentials(), "execute-api", session.region_name).add_auth(signed)
        request.headers.update(signed.headers.items())
        return request


def _may_have_run(error: ApiError) -> bool:
    return not 400 <= error.status < 500 and error.code != "provider_failed"


def _is_passing(error: ApiError) -> bool:
    """Returns whether a repeat may succeed: after a throttle or a gateway's 5xx, but not a fault in Hookline."""
    return error.status == 429 or (_may_have_run(error) and error.code != "internal")


def _error(response: requests.Response, policy: str) -> ApiError:
    status = response.status_code
    try:
        body = response.json()
        error = ApiError(status, body["error"]["code"], body["error"]["message"])
    except (ValueError, KeyError, TypeError):
        hint = f"; these credentials lack the stack's {policy}" if status == 403 else ""
        return ApiError(status, "gateway", f"API Gateway answered {status} {response.reason}{hint}")
    error.account = body.get("data") or []
    return error


def _policy_for(method: str, url: str) -> str:
    publishing = method == "POST" and url.endswith("/admin/events")
    return "publisher policy, which publishing needs" if publishing else "staff policy"
