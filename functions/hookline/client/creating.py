"""Creates and imports integrations. Their credentials are made here, so that a lost answer cannot lose them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from secrets import token_bytes
from typing import Any

from hookline.client.api import MAX_REQUEST_BYTES, Answer, Api, ApiError, Json
from hookline.client.batching import batches
from hookline.model.names import is_endpoint, main_of
from hookline.model.partner.credentials import make_api_key, make_secret

ImportLine = Mapping[str, Any]

_BATCH = 25
_MAX_EARLIER = 300
_BINDS_ENDPOINTS = ("id", "url", "event_types", "allowed_types", "policy", "body", "extra")
_MAKERS = {"secret": make_secret, "api_key": make_api_key}
_IMPORT_DOUBT = "the import stopped midway; keep the credentials made so far, and run it again to finish"


def make(field: str) -> str:
    return _MAKERS[field](token_bytes(32))


def held_back(integration: str, made: Mapping[str, str]) -> list[Json]:
    """Returns the value of `ApiError.credentials` for one integration."""
    return [{"id": integration, **dict.fromkeys(_MAKERS), **made}] if made else []


def create(api: Api, line: ImportLine) -> Json:
    made, integration = _lacking(line), line["id"]
    whole = {**line, **made}
    doubt = (
        f"{integration} may have been created, with the credentials made for it: "
        f"run `hookline integration show {integration}`, and create it again only if it is missing"
    )
    try:
        created: Json = api.call("POST", "/integrations", whole, doubt=doubt).body["data"]
    except ApiError as error:
        if not error.uncertain:
            raise
        found = _compare(api, whole) if error.code == "conflict" else None
        if found == "unchanged" or (found == "updated" and made):
            return {field: whole.get(field) for field in ("id", "secret", "api_key")}
        if found == "error":
            raise ApiError(409, "conflict", f"the integration {integration}, or its API key, exists already") from None
        error.credentials = held_back(integration, made)
        raise
    return created


def check(api: Api, lines: Sequence[ImportLine], *, force: bool = False) -> Iterator[Json]:
    """Yields what an import would do with each line."""
    done = 0
    while done < len(lines):
        batch = _next_batch(lines, done)
        request = {"integrations": batch, "dry_run": True, "force": force, "earlier": _earlier(lines[:done], batch)}
        results = api.call("POST", "/import", request, doubt=None).body["data"]
        done += len(results)
        yield from results


class Import:
    """An import that yields each line's result. `plan` comes from `check`; lines that it refused are not sent."""

    def __init__(self, api: Api, lines: Sequence[ImportLine], plan: Sequence[Json], *, force: bool) -> None:
        self._api = api
        self._force = force
        self._plan = plan
        self._lines: list[ImportLine] = []
        self._made: dict[int, dict[str, str]] = {}
        """The credentials made for each line that creates an integration, by its place in `_lines`."""
        self._reached = 0
        ids: set[str] = set()
        for line, planned in zip(lines, plan, strict=True):
            if planned["result"] == "created" and line["id"] not in ids:
                ids.add(line["id"])
                self._made[len(self._lines)] = _lacking(line)
            if not planned["error"]:
                self._lines.append({**line, **self._made.get(len(self._lines), {})})

    @property
    def credentials(self) -> list[Json]:
        """Returns the credentials made for the integrations that have been created so far, or may have been."""
        sent = {at: made for at, made in self._made.items() if at < self._reached}
        return [each for at, made in sent.items() for each in held_back(self._lines[at]["id"], made)]

    def __iter__(self) -> Iterator[Json]:
        results = self._results()
        for planned in self._plan:
            yield planned if planned["error"] else next(results)

    def _results(self) -> Iterator[Json]:
        done = 0
        while done < len(self._lines):
            for result in self._send(done):
                if result["error"]:
                    self._made.pop(done, None)
                # If the request was repeated, the API calls "unchanged" what the first try created.
                yield result | {"result": "created"} | self._made[done] if done in self._made else result
                done += 1

    def _send(self, start: int) -> list[Json]:
        batch, before = _next_batch(self._lines, start), self._reached
        self._reached = max(before, start + len(batch))
        answer = None
        try:
            answer = self._call(batch)
            if answer.repeated and any(result["error"] for result in answer.body["data"]):
                # A line may only have collided with its own first try, which was still running.
                answer = self._call(batch[: len(answer.body["data"])])
        except ApiError as error:
            if not (error.uncertain or answer):
                self._reached = before
            if self._reached:
                error.uncertain, error.credentials = True, self.credentials
                error.add(_IMPORT_DOUBT)
            raise
        results: list[Json] = answer.body["data"]
        return results

    def _call(self, batch: Sequence[ImportLine]) -> Answer:
        return self._api.call("POST", "/import", {"integrations": batch, "force": self._force}, doubt="")


def _lacking(line: ImportLine) -> dict[str, str]:
    """Returns a new value for each credential that the line lacks. A further endpoint gets no API key."""
    fields = ["secret"] if is_endpoint(str(line["id"])) else _MAKERS
    return {field: make(field) for field in fields if line.get(field) is None}


def _compare(api: Api, line: ImportLine) -> str | None:
    """Returns a dry run's result for the line, or None if the API cannot say.

    An import refuses credentials that are not the stored ones, which tells our own creation from someone else's.
    """
    try:
        return str(next(check(api, [line]))["result"])
    except ApiError:
        return None


def _earlier(before: Sequence[ImportLine], batch: Sequence[ImportLine]) -> list[Json]:
    """Returns the earlier lines that a dry run needs to judge this batch's endpoints: those of the same partners."""
    mains = {main_of(each) for line in batch if is_endpoint(each := str(line.get("id")))}
    related = [line for line in before if main_of(str(line.get("id"))) in mains][-_MAX_EARLIER:]
    return [{field: line[field] for field in _BINDS_ENDPOINTS if field in line} for line in related]


def _next_batch(lines: Sequence[ImportLine], start: int) -> list[ImportLine]:
    some = lines[start : start + _BATCH]
    return next(batches(some, [len(json.dumps(line)) for line in some], _BATCH, MAX_REQUEST_BYTES))
