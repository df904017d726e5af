"""The staff routes as methods. Answers are the API's JSON, as dictionaries."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import boto3

from hookline.client import creating, replaying
from hookline.client.api import REPEATABLE, Answer, Api, ApiError, Json
from hookline.client.deployment import Deployment
from hookline.client.exporting import as_import_line, has_certificates
from hookline.client.publishing import Publishing
from hookline.client.values import event_texts
from hookline.model import names
from hookline.model.intake.publication import MAX_EVENTS_PER_REQUEST
from hookline.model.outputs import Output
from hookline.model.partner.subscription import EVERY_TYPE

_DETAIL = ("body", "subjects", "attempt_log", "superseded_by")
_WORTH_A_LISTING = 50
_DISCARDED_AT_ONCE = 100
_PAST_EVERY_SEQUENCE = 2**53


class Admin:
    """Manages the deployment in `stack` (by default `HOOKLINE_STACK`, or `Hookline`).

    A call that meets a passing fault is repeated, with no second effect. Refusals and lasting faults raise `ApiError`.
    """

    def __init__(self, stack: str | None = None, *, session: boto3.Session | None = None) -> None:
        self._deployment = Deployment(stack, session)
        self._api = Api(self._deployment)

    @property
    def stack(self) -> str:
        return self._deployment.stack

    def create(self, integration: str, *, url: str, **settings: Any) -> Json:
        """Returns `id`, `secret` and `api_key`. `settings` are the other fields of an import line.

        The id `ID.NAME` adds an endpoint to the partner `ID`. Its `api_key` is None.
        """
        return creating.create(self._api, {"id": integration, "url": url, **settings})

    def show(self, integration: str, *, quick: bool = False) -> Json:
        """Returns the settings and the health. With `quick`, a long `backlog` may count superseded events too."""
        return self._data("GET", _path(integration) + ("?quick=true" if quick else ""))

    def integrations(self) -> Iterator[Json]:
        return self._api.pages("GET", "/integrations")

    def unknown(self, integrations: Collection[str]) -> list[str]:
        """Returns the ids that name no integration. This is for the command line, and may change."""
        # A listing reads every integration, so a few ids are cheaper to ask for one by one.
        if len(integrations) > _WORTH_A_LISTING:
            known = {each["id"] for each in self.integrations()}
            return [each for each in integrations if each not in known]
        return [each for each in integrations if not self._exists(each)]

    def update(self, integration: str, *, force: bool = False, **changes: Any) -> Json:
        """Changes settings. `url=None` cancels everything pending. `force` goes ahead with a likely slip."""
        return self._data("PATCH", _path(integration), changes | {"force": force})

    def pause(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "pause"))

    def resume(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "resume"))

    def retry_now(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "retry-now"))

    def ping(self, integration: str, *, example: str | None = None) -> Json:
        """Sends a test ping, or the catalog's example of a type."""
        return self._data("POST", _path(integration, "ping"), None if example is None else {"example": example})

    def rotate_secret(self, integration: str, *, secret: str | None = None, overlap_seconds: int = 86400) -> Json:
        made = {"secret": creating.make("secret")} if secret is None else {}
        doubt = "the secret may have been replaced: run rotate-secret again with this same secret in --secret-file"
        request = {"secret": secret, "overlap_seconds": overlap_seconds} | made
        return self._rotate(integration, "rotate-secret", request, made, doubt)

    def rotate_key(self, integration: str) -> Json:
        made = {"api_key": creating.make("api_key")}
        doubt = "the key may have been replaced by the one made for it: run rotate-key again to be sure of one"
        return self._rotate(integration, "rotate-key", made, made, doubt)

    def revoke_key(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "revoke-key"))

    def disconnect(self, integration: str) -> Json:
        return self._data("POST", _path(integration, "disconnect"))

    def delete(self, integration: str, *, wait_seconds: float = 600) -> bool:
        """Returns True once everything is removed, or False if the wait ends first. The removal then goes on."""
        try:
            self._api.call("DELETE", _path(integration))
        except ApiError as error:
            if error.uncertain and error.code == "not_found":
                return True
            raise
        until = time.monotonic() + wait_seconds
        while time.monotonic() < until:
            try:
                self.show(integration)
            except ApiError as error:
                if error.status == 404:
                    return True
                error.uncertain = True
                error.add(f"{integration} is disconnected, and its removal goes on by itself")
                raise
            time.sleep(0.5)
        return False

    def import_integrations(
        self, lines: Sequence[Mapping[str, Any]], *, dry_run: bool = False, force: bool = False
    ) -> Iterator[Json]:
        """Yields a `result` for each line, in order: created, updated, unchanged, or error with an `error`.

        `changes` lists an update's fields. `kept` lists those that stay as the partner set them, unless with `force`.
        """
        plan = creating.check(self._api, lines, force=force)
        yield from plan if dry_run else self.importing(lines, list(plan), force=force)

    def importing(
        self, lines: Sequence[Mapping[str, Any]], plan: Sequence[Json], *, force: bool = False
    ) -> creating.Import:
        """Returns an import that can be accounted for if it is interrupted. This is for the command line."""
        return creating.Import(self._api, lines, plan, force=force)

    def export_integrations(self) -> Iterator[Json]:
        """Yields an import line for each integration, without secrets, keys and header values."""
        allowed: dict[str, list[str] | None] = {}  # A main integration is listed before its endpoints.
        for listed in (each for each in self.integrations() if not each["deleting"]):
            its_own = allowed.setdefault(names.main_of(listed["id"]), listed["allowed_types"])
            shown = self.show(listed["id"], quick=True) if has_certificates(listed) else listed
            yield as_import_line(shown, EVERY_TYPE if its_own is None else its_own)

    def portal_link(self, integration: str, *, manage: bool = False, expires_seconds: int = 3600) -> Json:
        """Returns `url`, `token` and `expires_at`. Whoever has the link is signed in as the partner."""
        wanted = {"manage": manage, "expires_seconds": expires_seconds}
        link = self._data("POST", _path(integration, "links"), wanted, doubt=None)
        return {"url": f"{self._deployment.outputs[Output.PORTAL_URL]}#token={link['token']}", **link}

    def revoke_links(self, integration: str) -> Json:
        return self._data("DELETE", _path(integration, "links"))

    def catalog(self) -> list[Json]:
        entries: list[Json] = self._api.call("GET", "/catalog").body["data"]
        return entries

    def set_catalog(self, entries: Sequence[Mapping[str, Any]] | str) -> list[Json]:
        """Replaces the catalog. Given as JSON text, its numbers keep their spelling."""
        body = entries.encode(errors="backslashreplace") if isinstance(entries, str) else entries
        stored: list[Json] = self._api.call("PUT", "/catalog", body).body["data"]
        return stored

    def audiences(self) -> list[Json]:
        """Returns each `audience` that has members, with their number as `members`."""
        counts = Counter(audience for listed in self.integrations() for audience in listed["audiences"])
        return [{"audience": audience, "members": count} for audience, count in sorted(counts.items())]

    def members(self, audience: str) -> Iterator[Json]:
        return self._api.pages("GET", "/members", {"audience": names.audience(audience)})

    def join(self, integration: str, *audiences: str) -> None:
        self._api.call("POST", _path(integration, "audiences"), {"join": audiences})

    def leave(self, integration: str, *audiences: str) -> None:
        self._api.call("POST", _path(integration, "audiences"), {"leave": audiences})

    def publish(self, events: Iterable[Mapping[str, Any] | str], *, resume: str | None = None) -> list[Json]:
        """Records events in the order given. Each is a mapping, or JSON text, which keeps its spelling.

        If it stops midway, give the same events again with the error's `resume`. That returns the rest of the results.
        """
        texts = event_texts(events)
        run = self.publishing(texts, MAX_EVENTS_PER_REQUEST, resume)
        try:
            return list(run)
        except ApiError as error:
            if not (run.recorded or run.in_doubt):
                raise
            error.uncertain = True
            error.add(run.account("event", range(1, len(texts) + 1)))
            if error.code == "invalid" and not run.in_doubt:
                error.add(f"the refusal counts from event {run.recorded + 1}: mend it, and publish only the rest")
            else:
                error.resume = run.token
                error.add(f"to finish, publish the same events with resume={run.token!r}")
            raise

    def publishing(self, texts: Sequence[str], batch_size: int, resume: str | None) -> Publishing:
        """Returns a `publish` that can be accounted for if it is interrupted. This is for the command line."""
        return Publishing(self._api, texts, batch_size, resume)

    def events(
        self,
        integration: str | None = None,
        *,
        status: str | None = None,
        type: str | None = None,
        resource: str | None = None,
        subject: str | None = None,
        key: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Json]:
        """Yields the events that match. Without an integration, it searches all for a `resource` or a `subject`."""
        query = {"status": status, "type": type, "resource": resource, "subject": subject, "key": key}
        path = "/events" if integration is None else _path(integration, "events")
        return self._api.pages("GET", path, query | {"since": _time(since), "until": _time(until)})

    def report(self, integration: str | None = None, *, since: datetime, until: datetime | None = None) -> list[Json]:
        """Returns each integration's totals, for the whole UTC days that the period touches."""
        query = {
            "integration": None if integration is None else names.integration_id(integration),
            "since": _time(since),
        }
        return list(self._api.pages("GET", "/report", query | {"until": _time(until)}))

    def event(self, integration: str, sequence: int) -> Json:
        return self._data("GET", _path(integration, "events", sequence))

    def skip(self, integration: str, sequence: int) -> Json:
        doubt = f"event {sequence} may have been skipped: `hookline event {integration} {sequence}` shows if it is dead"
        try:
            return self._data("POST", _path(integration, "events", sequence, "skip"), doubt=doubt)
        except ApiError as error:
            if error.uncertain and error.code == "conflict":
                with suppress(ApiError):
                    if (event := self.event(integration, sequence))["status"] == "dead":
                        return {field: value for field, value in event.items() if field not in _DETAIL}
            raise

    def redeliver(self, integration: str, sequence: int, *, same_data: bool = False, force: bool = False) -> Json:
        """Records an event again. Old data that would overtake a later event is refused, unless with `force`."""
        path = _path(integration, "events", sequence, "redeliver")
        doubt = (
            f"event {sequence} may have been redelivered: "
            f"before you ask again, look for a new `redelivered as` in `hookline event {integration} {sequence}`"
        )
        return self._data("POST", path, {"same_data": same_data, "force": force}, doubt=doubt)

    def redeliver_dead(
        self, integration: str, *, since: datetime | None = None, same_data: bool = False, force: bool = False
    ) -> list[Json]:
        """Redelivers each dead event once. Returns its `sequence`, with `redelivered_as` or an `error`."""
        last = self.show(integration, quick=True)["last_sequence"]
        request = {"since": _time(since), "same_data": same_data, "force": force}
        answers = list(self._stretches(_path(integration, "redeliver-dead"), request))
        results = {result["sequence"]: result for answer in answers for result in answer.body["data"]}
        if any(answer.repeated for answer in answers):
            # A repeated call does not report what its first try redelivered, so those events are looked up.
            for event in self.events(integration, status="dead", since=since):
                sequence, new = event["sequence"], event["redelivered_as"]
                if new and new > last:
                    unreported: Json = {"redelivered_as": new, "error": None, "overtakes": [], "instead": None}
                    results.setdefault(sequence, {"sequence": sequence} | unreported)
        return [results[sequence] for sequence in sorted(results)]

    def replay(
        self,
        integration: str,
        *,
        since: datetime,
        until: datetime | None = None,
        type: str | None = None,
        resource: str | None = None,
        dry_run: bool = False,
        force: bool = False,
        skip_overtaking: bool = False,
        name: str | None = None,
        progress: replaying.Progress | None = None,
    ) -> Json:
        """Records the events of that time again. Returns `replayed`, `overtakes`, `instead` and any `warnings`.

        A replay that would overtake a later event is refused, unless with `force` or `skip_overtaking`.
        The same call resumes a run that was interrupted. If its times differ from call to call, give it a `name`.
        """
        request: Json = {"since": _time(since), "until": _time(until), "type": type, "resource": resource}
        request["skip_overtaking"] = skip_overtaking
        if dry_run:
            return replaying.count(self._stretches(_path(integration, "replay", "count"), request, None))
        return replaying.run(
            self._api, _path(integration, "replay"), request | {"name": name, "force": force}, progress
        )

    def sync(self, integration: str, *, dry_run: bool = False, progress: replaying.Progress | None = None) -> Json:
        """Records the stored states of a feed and its audiences. Returns `synced` and any `warnings`.

        It is safe to run again. `progress` is told how many thousandths are done.
        """
        answers = self._stretches(_path(integration, "sync"), {"dry_run": dry_run}, None if dry_run else REPEATABLE)
        return replaying.synced(answers, progress)

    def erase(
        self,
        resource: str | None = None,
        *,
        subject: str | None = None,
        integration: str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Removes every stored payload about a resource or a subject, and returns the number of events."""
        request = {"resource": resource, "subject": subject, "integration": integration, "dry_run": dry_run}
        answers = self._stretches("/erase", request, None if dry_run else REPEATABLE)
        return sum(answer.body["events"] for answer in answers)

    def rejected(self) -> Iterator[Json]:
        return self._api.pages("GET", "/rejected")

    def retry_rejected(self) -> list[Json]:
        """Tries each rejected event again, and returns it with today's `reason`, which is None if it was taken."""
        return list(self._api.pages("POST", "/rejected/retry"))

    def discard_rejected(self, ids: Iterable[str] | None = None) -> int:
        """Drops the rejected events with these ids, or all that are kept, for good. Returns their number."""
        doomed = [each["id"] for each in self.rejected()] if ids is None else list(ids)
        for start in range(0, len(doomed), _DISCARDED_AT_ONCE):
            self._api.call("POST", "/rejected/discard", {"ids": doomed[start : start + _DISCARDED_AT_ONCE]})
        return len(doomed)

    def redrive(self) -> dict[str, int]:
        """Empties the dead-letter queues back into the system, and returns the count for each."""
        total: Counter[str] = Counter()
        while True:
            moved = self._data("POST", "/redrive")
            total.update(moved)
            if not any(moved.values()):
                return dict(total)

    def _exists(self, integration: str) -> bool:
        try:
            # Unlike `show`, this call reads none of the backlog.
            self._api.call("GET", _path(integration, "events") + f"?after={_PAST_EVERY_SEQUENCE}")
        except ApiError as error:
            if error.code != "not_found":
                raise
            return False
        return True

    def _data(self, method: str, path: str, body: object = None, doubt: str | None = REPEATABLE) -> Json:
        data: Json = self._api.call(method, path, body, doubt=doubt).body["data"]
        return data

    def _rotate(self, integration: str, action: str, request: Json, made: dict[str, str], doubt: str) -> Json:
        try:
            return self._data("POST", _path(integration, action), request, doubt=doubt)
        except ApiError as error:
            error.credentials = creating.held_back(integration, made) if error.uncertain else []
            raise

    def _stretches(self, path: str, request: Json, doubt: str | None = REPEATABLE) -> Iterator[Answer]:
        answer = self._api.call("POST", path, request, doubt=doubt)
        yield answer
        while (after := answer.body["next_after"]) is not None:
            answer = self._api.call("POST", path, request | {"after": after}, doubt=doubt)
            yield answer


def _path(integration: str, *rest: str | int) -> str:
    return "/".join(["/integrations", names.integration_id(integration), *map(str, rest)])


def _time(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat() if moment else None
