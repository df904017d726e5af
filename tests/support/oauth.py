"""A partner behind OAuth 2. oauthlib parses the token requests, issues the tokens and checks them."""

import time
from base64 import b64decode
from types import SimpleNamespace
from urllib.parse import unquote_plus

from oauthlib.oauth2 import BackendApplicationServer, RequestValidator

from hookline.console.receiver import Reply

CLIENT_ID, CLIENT_SECRET = "hookline:eu 1", "SECRET p+a/s%s:w&o=rd é"
_URI = "https://partner.test/"


class Authority(RequestValidator):
    """`issue` answers for the token endpoint, and `admits` guards the webhook's."""

    def __init__(self, expires_in=3600):
        self.secrets = {CLIENT_ID: CLIENT_SECRET}
        self.asked = []
        self.issued = {}
        self._server = BackendApplicationServer(self, token_expires_in=expires_in)

    def settings(self, url, **more):
        return {"token_url": f"{url}/token", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET} | more

    def issue(self, request):
        headers, body, status = self._server.create_token_response(_URI, "POST", request.body.decode(), request.headers)
        return Reply(status, headers, body.encode())

    def admits(self, request):
        return self._server.verify_request(_URI, "POST", None, request.headers, [])[0]

    def answer(self, request):
        return self.issue(request) if request.path == "/token" else 200 if self.admits(request) else 401

    def revoke_all(self):
        self.issued.clear()

    # What oauthlib asks of its host

    def authenticate_client(self, request):
        if basic := request.headers.get("Authorization"):
            method, pair = "basic", map(unquote_plus, b64decode(basic.removeprefix("Basic ")).decode().split(":"))
        else:
            method, pair = "post", (request.client_id, request.client_secret)
        client_id, secret = pair
        self.asked.append((client_id, method, request.scope, dict(request.decoded_body).get("audience")))
        request.client = SimpleNamespace(client_id=client_id)
        return self.secrets.get(client_id) == secret

    def validate_grant_type(self, client_id, grant_type, *_):
        return grant_type == "client_credentials"

    def get_default_scopes(self, *_):
        return []

    def validate_scopes(self, client_id, scopes, *_):
        return "forbidden" not in scopes

    def save_bearer_token(self, token, request):
        self.issued[token["access_token"]] = time.time() + token["expires_in"]

    def validate_bearer_token(self, token, scopes, request):
        return time.time() < self.issued.get(token, 0)
