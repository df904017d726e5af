"""The table, in plain Python values. Reads are consistent, and several writes make one transaction.

A transaction's items *land* one by one. Until the last has, even a consistent read may show some of them as they were
before. `get_landed` is the one read that waits, so use it before acting on what another item led you to expect.
"""

from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from hookline.aws.clock import Clock
from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import Threads
from hookline.model.errors import Conflict, Unavailable
from hookline.store.dynamo import Dynamo, lasting_errors

FORMAT = 3
"""Every item is written with this number, and one with a higher number is refused."""
RESOURCE_INDEX = "by-resource"
MAX_WRITES = 100
MAX_WRITE_BYTES = 3_500_000  # A transaction takes 4 MB, and the rest is left for keys and small attributes.
_MAX_READS = 100
_MAX_STATEMENTS = 25
_MAX_PAGE = 10_000
_INDEX_PAGE = 250
_MAX_IDLE_ROUNDS = 6

T = TypeVar("T")
Item = dict[str, Any]
Key = tuple[str, str]
Expect = Mapping[str, Any]
"""The values that an item must have for a write to go ahead. None stands for an absent attribute."""

ABSENT: Expect = {"pk": None}


@dataclass(frozen=True, slots=True)
class Put:
    key: Key
    values: Item
    expect: Expect = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plus:
    """A value of an `Update` that adds to the stored number."""

    amount: int


@dataclass(frozen=True, slots=True)
class Update:
    """Sets `values`; None removes an attribute. `expect` is required, since a bare update would create the item."""

    key: Key
    values: Item
    expect: Expect


@dataclass(frozen=True, slots=True)
class Delete:
    key: Key
    expect: Expect = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ConditionCheck:
    """Changes nothing, but can refuse the transaction that it is part of."""

    key: Key
    expect: Expect


Write = Put | Update | Delete | ConditionCheck


class Table:
    def __init__(self, dynamo: Dynamo, name: str, clock: Clock, threads: Threads, telemetry: Telemetry) -> None:
        self._dynamo = dynamo
        self._name = name
        self._clock = clock
        self._threads = threads
        self._telemetry = telemetry

    def write(self, *writes: Write) -> None:
        """Commits all of the writes or none. Raises `Refused` if an expectation fails."""
        if len(writes) == 1:
            self._dynamo.call(f"{type(writes[0]).__name__}Item", self._request(writes[0]))
        elif writes:
            actions = [{type(write).__name__: self._request(write)} for write in writes]
            self._dynamo.call("TransactWriteItems", {"TransactItems": actions})

    def update(self, update: Update) -> Item:
        """Commits one update, and returns the item as it then is."""
        answer = self._dynamo.call("UpdateItem", self._request(update) | {"ReturnValues": "ALL_NEW"})
        return decode_item(answer["Attributes"])

    def update_each(self, updates: Sequence[Update]) -> list[bool]:
        """Tries each update once, at a plain write's price. Returns for each whether it was surely made."""

        def call(some: Sequence[Update]) -> list[bool]:
            answer = self._dynamo.call("BatchExecuteStatement", {"Statements": list(map(self._statement, some))})
            for error in lasting_errors(answer):
                self._telemetry.error(error)
            return ["Error" not in response for response in answer["Responses"]]

        return list(chain.from_iterable(self._threads.each(call, _chunks(updates, _MAX_STATEMENTS))))

    def get(self, key: Key, only: Sequence[str] = ()) -> Item | None:
        request = {"TableName": self._name, "Key": _key(key), "ConsistentRead": True}
        answer = self._dynamo.call("GetItem", request | _projection(only))
        return decode_item(answer["Item"]) if "Item" in answer else None

    def get_many(self, keys: Sequence[Key], only: Sequence[str] = ()) -> dict[Key, Item]:
        def read(some: Sequence[Key]) -> list[Item]:
            return self._batch_get({"Keys": list(map(_key, some)), "ConsistentRead": True} | _projection(only))

        return self._read_all(read, keys)

    def get_landed(self, keys: Sequence[Key], only: Sequence[str] = ()) -> dict[Key, Item]:
        """Returns the items once any transaction on them has landed. It costs double, and each 100 must fit in 4 MB."""

        def read(some: Sequence[Key]) -> list[Item]:
            gets = [{"Get": {"TableName": self._name, "Key": _key(key)} | _projection(only)} for key in some]
            answers = self._dynamo.call("TransactGetItems", {"TransactItems": gets})["Responses"]
            return [decode_item(answer["Item"]) for answer in answers if answer and "Item" in answer]

        return self._read_all(read, keys)

    def pages(
        self,
        pk: str,
        *,
        between: tuple[str, str] | None = None,
        after: str | None = None,
        size: int | None = None,
        reverse: bool = False,
        only: Sequence[str] = (),
    ) -> Iterator[list[Item]]:
        """Yields pages as they are needed: up to `size` items at first, and twice as many each time, up to 1 MB."""
        request = {"TableName": self._name, "ConsistentRead": True, "ScanIndexForward": not reverse} | _projection(only)
        request["KeyConditionExpression"] = "pk = :pk" + (" AND sk BETWEEN :low AND :high" if between else "")
        bounds = {":low": between[0], ":high": between[1]} if between else {}
        request["ExpressionAttributeValues"] = encode_item({":pk": pk, **bounds})
        if after is not None:
            request["ExclusiveStartKey"] = _key((pk, after))
        return self._query(request, size)

    def all(self, pk: str, *, between: tuple[str, str] | None = None, only: Sequence[str] = ()) -> Iterator[Item]:
        return chain.from_iterable(self.pages(pk, between=between, only=only))

    def first(self, pk: str, count: int, *, after: str | None = None) -> list[Item]:
        """Returns the first `count` items after `after`, and fewer only if there are no more."""
        return list(islice(chain.from_iterable(self.pages(pk, after=after, size=count)), count))

    def keys_about(self, resource: str, between: tuple[str, str]) -> Iterator[Key]:
        """Yields the keys of the items in these partitions that name a resource, from an index that trails a little."""
        request = {
            "TableName": self._name,
            "IndexName": RESOURCE_INDEX,
            "KeyConditionExpression": "#r = :r AND pk BETWEEN :low AND :high",
            "ExpressionAttributeNames": {"#r": "resource"},
            "ExpressionAttributeValues": encode_item({":r": resource, ":low": between[0], ":high": between[1]}),
        }
        return map(key_of, chain.from_iterable(self._query(request, _INDEX_PAGE)))

    def _query(self, request: dict[str, Any], size: int | None) -> Iterator[list[Item]]:
        """Yields the pages that hold items. A short or empty page is not the end: only no `LastEvaluatedKey` is."""
        while True:
            answer = self._dynamo.call("Query", request | ({"Limit": size} if size else {}))
            if answer["Items"]:
                yield [decode_item(item) for item in answer["Items"]]
            if "LastEvaluatedKey" not in answer:
                return
            request = request | {"ExclusiveStartKey": answer["LastEvaluatedKey"]}
            size = size and min(2 * size, _MAX_PAGE)

    def _read_all(self, read: Callable[[Sequence[Key]], list[Item]], keys: Sequence[Key]) -> dict[Key, Item]:
        found = self._threads.each(read, _chunks(list(dict.fromkeys(keys)), _MAX_READS))
        return {key_of(item): item for item in chain.from_iterable(found)}

    def _batch_get(self, work: Any) -> list[Item]:
        items: list[Item] = []
        idle_rounds = 0
        while idle_rounds < _MAX_IDLE_ROUNDS:
            answer = self._dynamo.call("BatchGetItem", {"RequestItems": {self._name: work}})
            items += map(decode_item, answer.get("Responses", {}).get(self._name, []))
            left = answer.get("UnprocessedKeys", {}).get(self._name)
            if not left:
                return items
            idle_rounds += left == work
            work = left
            self._clock.back_off(idle_rounds)
        raise Unavailable("DynamoDB keeps throttling BatchGetItem")

    def _statement(self, update: Update) -> dict[str, Any]:
        """Returns the update in PartiQL, the only way to batch conditional updates without a transaction."""
        where = {"pk": update.key[0], "sk": update.key[1], **update.expect}
        sets = (f'SET "{name}" = ?' for name, value in update.values.items() if value is not None)
        removes = (f'REMOVE "{name}"' for name, value in update.values.items() if value is None)
        tests = (f'"{name}" IS MISSING' if value is None else f'"{name}" = ?' for name, value in where.items())
        return {
            "Statement": f'UPDATE "{self._name}" {" ".join([*sets, *removes])} WHERE {" AND ".join(tests)}',
            "Parameters": [*encode_item(update.values).values(), *encode_item(where).values()],
        }

    def _request(self, write: Write) -> dict[str, Any]:
        request: dict[str, Any] = {"TableName": self._name}
        terms = _Terms()
        if isinstance(write, Put):
            request["Item"] = _key(write.key) | encode_item({"v": FORMAT, **write.values})
        else:
            request["Key"] = _key(write.key)
        if isinstance(write, Update):
            sets = ", ".join(terms.equal(name, value) for name, value in write.values.items() if value is not None)
            removes = ", ".join(terms.name(name) for name, value in write.values.items() if value is None)
            request["UpdateExpression"] = f"{sets and 'SET ' + sets} {removes and 'REMOVE ' + removes}".strip()
        if write.expect:
            request["ConditionExpression"] = " AND ".join(
                f"attribute_not_exists({terms.name(name)})" if value is None else terms.equal(name, value)
                for name, value in write.expect.items()
            )
        return request | terms.placeholders()


class Store:
    """The base of each class that reads one kind of item, and builds its writes for a caller to commit."""

    def __init__(self, table: Table) -> None:
        self._table = table


class _Terms:
    """Builds expressions from placeholders, so that no name or value is ever part of their text."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._values: Item = {}

    def name(self, name: str) -> str:
        self._names[f"#{name}"] = name
        return f"#{name}"

    def equal(self, name: str, value: object) -> str:
        placeholder = f":v{len(self._values)}"
        self._values[placeholder] = _encode(value.amount if isinstance(value, Plus) else value)
        return f"{self.name(name)} = " + (f"#{name} + {placeholder}" if isinstance(value, Plus) else placeholder)

    def placeholders(self) -> dict[str, Any]:
        both = {"ExpressionAttributeNames": self._names, "ExpressionAttributeValues": self._values}
        return {name: terms for name, terms in both.items() if terms}


def _chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def key_of(item: Item) -> Key:
    return item["pk"], item["sk"]


def encode_item(values: Item) -> Item:
    return {name: _encode(value) for name, value in values.items() if value is not None}


def decode_item(wire: Item) -> Item:
    item = {name: _decode(value) for name, value in wire.items()}
    if item.get("v", FORMAT) > FORMAT:
        raise Conflict(f"{item['pk']} was stored by a later release of Hookline; deploy that release again")
    return item


def _encode(value: object) -> Item:
    match value:
        case str():
            return {"S": value}
        case bool():
            return {"BOOL": value}
        case int():
            return {"N": str(value)}
        case bytes():
            return {"B": value}  # boto3 turns it into base64.
        case list() | tuple():
            return {"L": [_encode(each) for each in value]}
    raise TypeError(f"cannot store a {type(value).__name__}")


def _decode(wire: Item) -> Any:
    ((kind, value),) = wire.items()
    match kind:
        case "N":
            return int(value)
        case "B":
            return b64decode(value)
        case "L":
            return tuple(map(_decode, value))
    return value


def _key(key: Key) -> Item:
    return {"pk": {"S": key[0]}, "sk": {"S": key[1]}}


def _projection(only: Sequence[str]) -> dict[str, Any]:
    if not only:
        return {}
    names = {f"#{name}": name for name in ("pk", "sk", *only)}
    return {"ProjectionExpression": ", ".join(names), "ExpressionAttributeNames": names}
