"""DynamoDB as badly as its documents allow. Every emulator commits at once, so the simulation has this model instead.

It knows only the requests that Hookline makes. A test holds its answers to ministack's while its faults are off.
"""

from collections import defaultdict
from functools import cache
from itertools import count
from typing import NamedTuple

from hookline.model.times import MINUTE_MS
from tests.support.tracing import as_update

READS = {"GetItem", "BatchGetItem", "Query", "TransactGetItems"}


class Delays(NamedTuple):
    """How long a change takes to land, and how long the last one of its transaction does."""

    own_ms: int = 0
    whole_ms: int = 0


class Failure(Exception):
    def __init__(self, code, *reasons):
        self.body = error_body(code, *reasons)


def error_body(code, *reasons):
    """As boto3 presents one."""
    return {
        "ResponseMetadata": {"HTTPStatusCode": 400},
        "Error": {"Code": code},
        "CancellationReasons": [{"Code": reason} for reason in reasons],
    }


def key_of(item):
    return item["pk"]["S"], item["sk"]["S"]


class Store:
    """`decided(key, old, new, delays)` is told of a change once it is certain, and `landed(item)` once it shows."""

    def __init__(self, rng, clock, faults, decided, landed):
        self._rng, self._clock, self._faults = rng, clock, faults
        self._decided, self._landed = decided, landed
        self._partitions = defaultdict(dict)
        self._landing = {}
        """By key: what a transaction is about to put there. The item is locked until then."""
        self._done_ms = {}
        """By request token: when its transaction has landed whole."""
        self._index = {}
        self._changes = count()

    def answer(self, operation, request):
        """The status, the body, and the time at which they are ready."""
        try:
            if operation == "TransactWriteItems":
                return 200, {}, self._transact(request)
            if operation == "BatchExecuteStatement":
                return 200, {"Responses": list(map(self._execute, request["Statements"]))}, 0
            if operation in READS:
                return 200, getattr(self, f"_{operation}")(request), 0
            return 200, self._write(operation, request), 0
        except Failure as failure:
            return 400, failure.body, 0

    def items(self):
        return [item for partition in self._partitions.values() for item in partition.values()]

    def get(self, key):
        return self._partitions[key[0]].get(key[1])

    def expire(self, key):
        if key not in self._landing:
            self._change(key, None, Delays())

    def land_within(self, duration_ms):
        for key, landing in self._landing.items():
            self._land_at(self._clock.now_ms() + duration_ms, key, landing)

    # Writes

    def _write(self, operation, request):
        key = key_of(request.get("Item") or request["Key"])
        if key in self._landing:
            raise Failure("TransactionConflictException")
        if not _holds(request, self.get(key)):
            raise Failure("ConditionalCheckFailedException")
        self._change(key, _after(operation.removesuffix("Item"), request, self.get(key)), Delays())
        return {"Attributes": self.get(key)} if "ReturnValues" in request else {}

    def _execute(self, statement):
        try:
            if self._faults.happens("statement throttled in its batch"):
                raise Failure("ThrottlingError")
            return self._write("UpdateItem", as_update(statement))
        except Failure as failure:
            return {"Error": {"Code": failure.body["Error"]["Code"].removesuffix("Exception")}}

    def _transact(self, request):
        now_ms, token = self._clock.now_ms(), request["ClientRequestToken"]
        if token in self._done_ms:
            if now_ms < self._done_ms[token]:
                raise Failure("TransactionInProgressException")
            return now_ms
        actions = [next(iter(action.items())) for action in request["TransactItems"]]
        keys = [key_of(action.get("Item") or action["Key"]) for _, action in actions]
        assert len(set(keys)) == len(keys) <= 100
        reasons = [self._objection(key, action) for key, (_, action) in zip(keys, actions, strict=True)]
        if set(reasons) != {"None"}:
            raise Failure("TransactionCanceledException", *reasons)
        items = [_after(kind, action, self.get(key)) for key, (kind, action) in zip(keys, actions, strict=True)]
        delays_ms = self._delays_ms(items)
        for key, item, delay_ms in zip(keys, items, delays_ms, strict=True):
            self._change(key, item, Delays(delay_ms, max(delays_ms)))
        self._done_ms[token] = now_ms + max(delays_ms)
        return self._done_ms[token]

    def _objection(self, key, action):
        if key in self._landing:
            return "TransactionConflict"
        return "None" if _holds(action, self.get(key)) else "ConditionalCheckFailed"

    def _delays_ms(self, items):
        rng, delays_ms = self._rng, [0] * len(items)
        if self._faults.happens("transaction whose items land one by one"):
            delays_ms = [rng.choice([0, 0, rng.randint(1, 400), rng.randint(1, 3500)]) for _ in delays_ms]
        elif self._faults.happens("transaction whose signal lands first"):
            delays_ms = [0 if "signal" in (item or {}) else rng.randint(300, 3500) for item in items]
        if self._faults.happens("item that lands up to 90 s late"):
            delays_ms[rng.randrange(len(items))] = rng.randint(4000, 90_000)
        return delays_ms

    def _change(self, key, new, delays):
        self._decided(key, self.get(key), new, delays)
        self._landing[key] = landing = [new]
        if delays.own_ms:
            self._land_at(self._clock.now_ms() + delays.own_ms, key, landing)
        else:
            self._land(key, landing)

    def _land_at(self, at_ms, key, landing):
        self._clock.at(at_ms, lambda: self._land(key, landing))

    def _land(self, key, landing):
        if self._landing.get(key) is not landing:
            return
        old, (new,) = self.get(key), self._landing.pop(key)
        if new is None:
            self._partitions[key[0]].pop(key[1], None)
        elif new != old:
            self._partitions[key[0]][key[1]] = new
            self._landed(new)
        resource = (new or {}).get("resource")
        if resource != (old or {}).get("resource"):
            self._update_index(key, (next(self._changes), resource))

    def _update_index(self, key, entry):
        def update():
            self._index[key] = max(entry, self._index.get(key, entry))

        if self._faults.happens("index that trails by up to a minute"):
            self._clock.at(self._clock.now_ms() + self._rng.randint(1, MINUTE_MS), update)
        else:
            update()

    # Reads. All but the last see what has landed, and nothing of the rest.

    def _GetItem(self, request):
        item = self.get(key_of(request["Key"]))
        return {"Item": projected(item, request)} if item else {}

    def _BatchGetItem(self, request):
        ((table, wanted),) = request["RequestItems"].items()
        keys = wanted["Keys"]
        done = self._rng.randint(1, len(keys)) if self._faults.happens("page cut short") else len(keys)
        items = [projected(item, wanted) for key in keys[:done] if (item := self.get(key_of(key)))]
        left = {table: wanted | {"Keys": keys[done:]}} if keys[done:] else {}
        return {"Responses": {table: items}, "UnprocessedKeys": left}

    def _Query(self, request):
        forward = request.get("ScanIndexForward", True)
        items = sorted(self._matching(request), key=key_of, reverse=not forward)
        if start := request.get("ExclusiveStartKey"):
            items = [i for i in items if (key_of(i) > key_of(start) if forward else key_of(i) < key_of(start))]
        limit = request.get("Limit", len(items) + 1)
        if items and self._faults.happens("page cut short"):
            limit = self._rng.randint(1, min(limit, len(items)))
        page = {"Items": [projected(item, request) for item in items[:limit]]}
        if limit <= len(items):
            page["LastEvaluatedKey"] = {name: items[limit - 1][name] for name in ("pk", "sk")}
        return page

    def _matching(self, request):
        values = {name: value["S"] for name, value in request["ExpressionAttributeValues"].items()}
        if "IndexName" in request:
            return [
                {"pk": {"S": pk}, "sk": {"S": sk}, "resource": resource}
                for (pk, sk), (_, resource) in self._index.items()
                if resource == {"S": values[":r"]} and values[":low"] <= pk <= values[":high"]
            ]
        partition = self._partitions[values[":pk"]]
        return [item for sk, item in partition.items() if values.get(":low", sk) <= sk <= values.get(":high", sk)]

    def _TransactGetItems(self, request):
        gets = [action["Get"] for action in request["TransactItems"]]
        keys = [key_of(get["Key"]) for get in gets]
        assert len(set(keys)) == len(keys) <= 100
        if any(key in self._landing for key in keys):
            raise Failure("TransactionCanceledException", "TransactionConflict")
        return {"Responses": [self._GetItem(get) for get in gets]}


def projected(item, request):
    if "ProjectionExpression" not in request:
        return item
    return {name: item[name] for name in request["ExpressionAttributeNames"].values() if name in item}


def _holds(action, item):
    names, values = action.get("ExpressionAttributeNames"), action.get("ExpressionAttributeValues")
    return all(
        (item or {}).get(names[name]) == (value and values[value])
        for name, value in _terms(action.get("ConditionExpression", ""), " AND ")
    )


def _after(kind, action, item):
    if kind != "Update":
        return {"Put": action.get("Item"), "Delete": None, "ConditionCheck": item}[kind]
    names, values = action["ExpressionAttributeNames"], action.get("ExpressionAttributeValues")
    sets, _, removes = action["UpdateExpression"].removeprefix("SET ").partition("REMOVE ")
    changes = {names[name]: None for name, _ in _terms(removes, ", ")}
    for name, value in _terms(sets, ", "):
        given = values[value.rpartition(" + ")[2]]
        changes[names[name]] = {"N": str(int(item[names[name]]["N"]) + int(given["N"]))} if " + " in value else given
    return {name: value for name, value in ((item or action["Key"]) | changes).items() if value}


@cache
def _terms(expression, separator):
    """(name, value) for each `#name = :value`, and (name, None) for each `#name` or `attribute_not_exists(#name)`."""
    terms = (term.removeprefix("attribute_not_exists(").rstrip(") ") for term in expression.split(separator) if term)
    return [(name, value or None) for name, _, value in (term.partition(" = ") for term in terms)]
