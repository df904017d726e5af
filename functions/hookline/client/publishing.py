"""Publishes a list of events over several requests, in a way that can be taken up again where it stopped."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from secrets import token_hex

from hookline.client.api import MAX_REQUEST_BYTES, Api, ApiError, Json
from hookline.client.batching import batches
from hookline.model.errors import Invalid

_TOKEN = re.compile(r"([0-9]{1,9})-([0-9a-f]{16})-([0-9a-f]{8})")
_OPEN = ("not_reached", "in_doubt")


class Publishing:
    """A run of requests that yields each event's result.

    The API keys a keyless event by its request's idempotency key and its place there. A resumed run sends the same
    requests under the same keys, so it records nothing twice.
    """

    def __init__(self, api: Api, texts: Sequence[str], batch_size: int, resume: str | None) -> None:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
        self._api = api
        self._batches = list(batches(encoded, [len(text) + 1 for text in encoded], batch_size, MAX_REQUEST_BYTES))
        self._digest = _digest(self._batches)
        self._done, self._nonce = (0, token_hex(8)) if resume is None else self._read(resume)
        self._in_doubt = resume is not None

    @property
    def recorded(self) -> int:
        """Returns how many events, counting from the first, the API has answered for."""
        return sum(map(len, self._batches[: self._done]))

    @property
    def in_doubt(self) -> int:
        """Returns how many of the events after the `recorded` ones may have been recorded."""
        return sum(map(len, self._batches[self._done : self._done + 1])) if self._in_doubt else 0

    @property
    def token(self) -> str:
        return f"{self._done}-{self._nonce}-{self._digest}"

    def account(self, noun: str, numbers: Sequence[int]) -> str:
        """Returns a phrase that says which events were recorded, calling each by its entry in `numbers`."""
        sure, reached = self.recorded, self.recorded + self.in_doubt
        parts = (
            ("recorded", numbers[:sure]),
            ("may have been recorded", numbers[sure:reached]),
            ("not recorded", numbers[reached:]),
        )
        return ", ".join(f"{_span(noun, some)} {fate}" for fate, some in parts if some)

    def __iter__(self) -> Iterator[Json]:
        for batch in self._batches[self._done :]:
            # The doubt is noted before the call, since an interrupt can come at any time.
            before, self._in_doubt = self._in_doubt, True
            key, results = f"{self._nonce}-{self._done}", _Results()
            try:
                answer = self._api.call("POST", "/events", _body(batch), doubt="", key=key, got_further=results.note)
            except Exception as error:
                self._in_doubt = before or (isinstance(error, ApiError) and error.uncertain)
                raise
            self._done, self._in_doubt = self._done + 1, False
            yield from results.completed_by(answer.body["data"])

    def _read(self, token: str) -> tuple[int, str]:
        match = _TOKEN.fullmatch(token.strip())
        if match is None or match[3] != self._digest or int(match[1]) > len(self._batches):
            raise Invalid("this resume token is not for these events; give exactly the same ones as the first time")
        return int(match[1]), match[2]


class _Results:
    """Merges the results of one request's tries, since a later try reports as duplicates what an earlier recorded."""

    def __init__(self) -> None:
        self._settled: dict[int, Json] = {}

    def note(self, error: ApiError) -> bool:
        """Adds a failed try's results, and returns whether it settled an event that no earlier try had."""
        before = len(self._settled)
        self._add(error.account)
        return len(self._settled) > before

    def completed_by(self, answer: Sequence[Json]) -> list[Json]:
        self._add(answer)
        return [self._settled[position] for position in range(len(answer))]

    def _add(self, results: Sequence[Json]) -> None:
        for position, each in enumerate(results):
            if each["result"] not in _OPEN and self._settled.get(position, {}).get("result") != "recorded":
                self._settled[position] = each


def _body(batch: Sequence[bytes]) -> bytes:
    return b"[" + b",".join(batch) + b"]"


def _digest(all_batches: Sequence[Sequence[bytes]]) -> str:
    digest = hashlib.sha256()
    for batch in all_batches:
        digest.update(_body(batch))
    return digest.hexdigest()[:8]


def _span(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun} {numbers[0]}" if len(numbers) == 1 else f"{noun}s {numbers[0]} to {numbers[-1]}"
