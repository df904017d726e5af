"""The company's state provider. Each of its answers is new data, which the checker knows as it does an event's."""

import io
import json
from dataclasses import replace

from botocore.exceptions import ClientError


class Provider:
    def __init__(self, run):
        self._rng, self._clock, self._faults, self._history = run.rng, run.clock, run.faults, run.history

    def invoke(self, FunctionName, Payload):
        asked, published = json.loads(Payload), self._history.published
        if self._faults.happens("failing state provider"):
            raise ClientError({"Error": {"Code": "TooManyRequestsException"}}, "Invoke")
        self._faults.counts["answer of the state provider"] += 1

        answer = replace(
            published[asked["data"]], key=None, data=len(published), targets=[asked["integration"]], occurred_us=None
        )
        answer.text, answer.offers, answer.provided = "", [], True
        published.append(answer)
        self._clock.sleep_ms(self._rng.randint(1, self._rng.choice([100, 3000])))
        return {"Payload": io.BytesIO(json.dumps({"data": answer.data}).encode())}
