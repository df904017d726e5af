"""Makes the emulated table do what DynamoDB may and no emulator does."""

import json

from tests.support import emulated

_CONFLICT = (
    400,
    b'{"__type": "#TransactionCanceledException", "CancellationReasons": [{"Code": "TransactionConflict"}]}',
)


def key_of(item):
    return item["pk"]["S"], item["sk"]["S"]


def cut_pages_short(monkeypatch):
    """Every page of every query has one item, and every other one is empty."""
    real, empty = emulated.dynamo_transport, False

    def transport(operation, body):
        nonlocal empty
        request = json.loads(body)
        if operation != "Query":
            return real(operation, body)
        if empty := "ExclusiveStartKey" in request and not empty:
            return 200, json.dumps({"Items": [], "LastEvaluatedKey": request["ExclusiveStartKey"]}).encode()
        return real(operation, json.dumps(request | {"Limit": 1}).encode())

    monkeypatch.setattr(emulated, "dynamo_transport", transport)


def freeze_index(monkeypatch):
    """From now on, no new item reaches the index."""
    real, known = emulated.dynamo_transport, set()

    def transport(operation, body):
        request = json.loads(body)
        known.update(key_of(action["Put"]["Item"]) for action in request.get("TransactItems", []) if "Put" in action)
        status, answer = real(operation, body)
        if "IndexName" in request:
            page = json.loads(answer)
            answer = json.dumps(page | {"Items": [i for i in page["Items"] if key_of(i) not in known]}).encode()
        return status, answer

    monkeypatch.setattr(emulated, "dynamo_transport", transport)


class SlowLanding:
    """Of the next transaction that has any, the items whose "pk sk" holds `part` stay as they were to every read.

    They land when something waits for them: a write, or a transactional read, which is first told of the conflict.
    """

    def __init__(self, monkeypatch, part):
        self._part, self._real = part, emulated.dynamo_transport
        self._armed = True
        self._held = {}
        monkeypatch.setattr(emulated, "dynamo_transport", self._transport)

    def land(self):
        while self._held:
            (table, pk, sk), item = self._held.popitem()
            self._store(table, {"pk": {"S": pk}, "sk": {"S": sk}}, item)

    def _transport(self, operation, body):
        request = json.loads(body)
        if operation in ("GetItem", "BatchGetItem", "Query", "Scan") or not (keys := _keys(request)):
            return self._real(operation, body)
        if self._held.keys() & {(table, *key_of(key)) for table, key in keys}:
            self.land()
            return _CONFLICT
        slow = [(table, key) for table, key in keys if self._part in " ".join(key_of(key))]
        if not (self._armed and slow and operation == "TransactWriteItems"):
            return self._real(operation, body)
        before = [self._read(table, key) for table, key in slow]
        status, answer = self._real(operation, body)
        self._armed = status != 200
        for (table, key), old in zip(slow, before, strict=True) if status == 200 else ():
            self._held[table, *key_of(key)] = self._read(table, key)
            self._store(table, key, old)
        return status, answer

    def _read(self, table, key):
        return self._call("GetItem", TableName=table, Key=key).get("Item")

    def _store(self, table, key, item):
        if item:
            self._call("PutItem", TableName=table, Item=item)
        else:
            self._call("DeleteItem", TableName=table, Key=key)

    def _call(self, operation, **request):
        return json.loads(self._real(operation, json.dumps(request).encode())[1])


def _keys(request):
    actions = [action for each in request.get("TransactItems", []) for action in each.values()] or [request]
    items = [
        (action["TableName"], action.get("Item") or action.get("Key")) for action in actions if "TableName" in action
    ]
    return [(table, {"pk": item["pk"], "sk": item["sk"]}) for table, item in items if item]
