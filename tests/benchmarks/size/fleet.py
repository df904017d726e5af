"""`integration list` for a large fleet, at AWS's modelled latencies."""

import json

from hookline.handlers import staff_api
from tests.support.doubles import lambda_context
from tests.support.gateway import STAFF_ARN, gateway_event
from tests.support.modelled import Modelled


def rows(feeds=500):
    model, listed = Modelled(), []
    for n in range(feeds):
        model.create(f"p{n:04}", held=True)
    model.record([json.dumps({"type": "t", "integration": f"p{n:04}", "data": n}) for n in range(feeds)])
    model.run()

    def list_all():
        query = ""
        while query is not None:
            event = gateway_event("GET", f"http://api.test/admin/integrations{query}", {}, caller=STAFF_ARN)
            page = json.loads(staff_api.handle(model.rt, event, lambda_context())["body"])
            listed.extend(page["data"])
            query = page["next_after"] and f"?after={page['next_after']}"

    (took_ms,) = model.run(list_all)
    assert [row["backlog"] for row in listed] == [1] * feeds
    yield f"`integration list` of {feeds}, each with a backlog (modelled)", f"{took_ms / 1000:.1f} s", "target 3 s"
