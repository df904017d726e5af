"""The staff routes as methods. Answers are the API's JSON, as dictionaries."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import boto3

from hookline.client.api import Api, ApiError
from hookline.client.batching import batches
from hookline.client.deployment import Deployment
from hookline.core import names, rawjson
from hookline.core.publication import MAX_EVENTS_PER_REQUEST

Json = dict[str, Any]

_IMPORT_BATCH = 25
_MAX_REQUEST_BYTES = 1_500_000  # Lambda takes 6 MB, after the gateway has escaped it.
_EXPORTED = ("id", "name", "url", "dialect", "event_types", "audiences")


class Admin:
    """Manages the deployment in `stack` (by default `HOOKLINE_STACK`, or `Hookline`). Refusals raise `ApiError`."""

    def __init__(self, stack: str | None = None, *, session: boto3.Session | None = None) -> None:
        self._deployment = Deployment(stack, session)
        self._api = Api(self._deployment)

    @property
    def stack(self) -> str:
        return self._deployment.stack

    def create(self, integration: str, *, url: str, **settings: Any) -> Json:
        """Returns `id`, `secret` and `api_key`. `settings` are the other fields of an import line."""
        return self._data("POST", "/integrations", {"id": integration, "url": url, **settings})

    def show(self, integration: str, *, quick: bool = False) -> Json:
        """With `quick`, a long `backlog` may count superseded events too."""
        return self._data("GET", _path(integration) + ("?quick=true" if quick else ""))

    def integrations(self) -> Iterator[Json]:
        return self._api.pages("GET", "/integrations")

    def update(self, integration: str, **changes: Any) -> Json:
        """`url=None` removes the URL, which cancels everything pending."""
        return self._data("PATCH", _path(integration), changes)

    def pause(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "pause"))

    def resume(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "resume"))

    def retry_now(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "retry-now"))

    def ping(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "ping"))

    def rotate_secret(self, integration: str, *, secret: str | None = None, overlap_seconds: int = 86400) -> Json:
        rotation = {"secret": secret, "overlap_seconds": overlap_seconds}
        return self._data("POST", _path(integration, "rotate-secret"), rotation)

    def rotate_key(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "rotate-key"))

    def revoke_key(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "revoke-key"))

    def disconnect(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "disconnect"))

    def delete(self, integration: str, *, wait_seconds: float = 600) -> bool:
        """True once everything is removed. If the wait ends first, the removal goes on by itself."""
        self._api.call("DELETE", _path(integration))
        until = time.monotonic() + wait_seconds
        while time.monotonic() < until:
            try:
                self.show(integration)
            except ApiError as error:
                if error.status != 404:
                    raise
                return True
            time.sleep(0.5)
        return False

    def import_integrations(self, lines: Sequence[Mapping[str, Any]], *, dry_run: bool = False) -> Iterator[Json]:
        """Yields a `result` for each line, in order: created, updated, unchanged, or error with an `error`."""
        done = 0
        while done < len(lines):
            request = {"integrations": list(lines[done : done + _IMPORT_BATCH]), "dry_run": dry_run}
            results = self._api.call("POST", "/import", request)["data"]
            done += len(results)
            yield from results

    def export_integrations(self) -> Iterator[Json]:
        """Import lines, without secrets, keys and header values: those are never read back."""
        for shown in self.integrations():
            if not shown["deleting"]:
                policy = shown["policy"] if shown["policy_name"] == "custom" else shown["policy_name"]
                state = {
                    "policy": policy,
                    "next_sequence": shown["last_sequence"] + 1,
                    "held": shown["status"] == "held",
                }
                yield {field: shown[field] for field in _EXPORTED} | state

    def publish(self, events: Iterable[Mapping[str, Any] | str]) -> list[Json]:
        """Records events in the order given. Each is a mapping, or JSON text, which keeps its spelling."""
        texts = [
            (each if isinstance(each, str) else rawjson.dump(each)).encode(errors="backslashreplace") for each in events
        ]
        published: list[Json] = []
        for batch in batches(texts, [len(text) + 1 for text in texts], MAX_EVENTS_PER_REQUEST, _MAX_REQUEST_BYTES):
            published += self._api.call("POST", "/events", b"[" + b",".join(batch) + b"]")["data"]
        return published

    def events(
        self,
        integration: str,
        *,
        status: str | None = None,
        type: str | None = None,
        resource: str | None = None,
        key: str | None = None,
        since: datetime | None = None,
    ) -> Iterator[Json]:
        query = {"status": status, "type": type, "resource": resource, "key": key, "since": _time(since)}
        return self._api.pages("GET", _path(integration, "events"), query)

    def event(self, integration: str, sequence: int) -> Json:
        return self._data("GET", _path(integration, "events", sequence))

    def skip(self, integration: str, sequence: int) -> Json:
        return self._data("POST", _path(integration, "events", sequence, "skip"))

    def redeliver(self, integration: str, sequence: int, *, same_data: bool = False) -> Json:
        return self._data("POST", _path(integration, "events", sequence, "redeliver"), {"same_data": same_data})

    def redeliver_dead(self, integration: str, *, since: datetime | None = None, same_data: bool = False) -> list[Json]:
        """For each dead event not redelivered before: its `sequence`, and `redelivered_as` or an `error`."""
        request = {"since": _time(since), "same_data": same_data}
        pages = self._stretches(_path(integration, "redeliver-dead"), request)
        return [result for page in pages for result in page["data"]]

    def erase(self, resource: str, *, integration: str | None = None, dry_run: bool = False) -> int:
        """Removes every stored payload about a resource, and returns the number of events."""
        request = {"resource": resource, "integration": integration, "dry_run": dry_run}
        return sum(page["events"] for page in self._stretches("/erase", request))

    def rejected(self) -> Iterator[Json]:
        return self._api.pages("GET", "/rejected")

    def retry_rejected(self) -> list[Json]:
        """Each rejected event, with today's `reason`, or None if it has now been taken."""
        return list(self._api.pages("POST", "/rejected/retry"))

    def redrive(self) -> dict[str, int]:
        """Empties the dead-letter queues back into the system, and returns the count for each."""
        total: dict[str, int] = {}
        while True:
            moved = self._data("POST", "/redrive")
            total = {queue: total.get(queue, 0) + count for queue, count in moved.items()}
            if not any(moved.values()):
                return total

    def _data(self, method: str, path: str, body: object = None) -> Json:
        data: Json = self._api.call(method, path, body)["data"]
        return data

    def _stretches(self, path: str, request: Json) -> Iterator[Json]:
        page = self._api.call("POST", path, request)
        yield page
        while page["next_after"] is not None:
            page = self._api.call("POST", path, request | {"after": page["next_after"]})
            yield page


def _path(integration: str, *rest: str | int) -> str:
    return "/".join(["/integrations", names.integration_id(integration), *map(str, rest)])


def _time(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat() if moment else None
