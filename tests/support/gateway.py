"""Carries `requests` calls to the API handlers, in the shape that API Gateway gives them."""

import io
from base64 import b64encode
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote, urlsplit

import requests

STAFF_ARN = "arn:aws:sts::000000000000:assumed-role/Staff/on-call"


def gateway_event(method, url, headers, body=None, caller=None):
    parts = urlsplit(url)
    request = {"http": {"method": method, "path": unquote(parts.path)}, "stage": "$default"}
    return {
        "version": "2.0",
        "rawPath": unquote(parts.path),
        "rawQueryString": parts.query,
        "queryStringParameters": dict(parse_qsl(parts.query, keep_blank_values=True)),
        "headers": {name.lower(): value for name, value in headers.items()},
        "requestContext": request | ({"authorizer": {"iam": {"userArn": caller}}} if caller else {}),
        "body": body and b64encode(body if isinstance(body, bytes) else body.encode()).decode(),
        "isBase64Encoded": bool(body),
    }


class Gateway(requests.adapters.BaseAdapter):
    def __init__(self, invoke, caller=None):
        self._invoke, self._caller = invoke, caller
        self.relay = lambda event, invoke: invoke(event)
        """Stands between the client and the handler. A test replaces it to lose a request or its answer."""

    def send(self, request, **_):
        event = gateway_event(request.method, request.url, request.headers, request.body, self._caller)
        answer = self.relay(event, self._invoke)
        response = requests.Response()
        response.reason = HTTPStatus(answer["statusCode"]).phrase
        response.status_code, response.raw = answer["statusCode"], io.BytesIO(answer["body"].encode())
        response.headers.update(answer["headers"])
        return response

    def close(self):
        pass
