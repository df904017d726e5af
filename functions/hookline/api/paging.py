"""Keeps a page within the 6 MB that a Lambda function may answer."""

import json

from pydantic import BaseModel

_MAX_BYTES = 5_000_000


class PageSpace:
    def __init__(self) -> None:
        self._used = 0

    def takes(self, item_json: str) -> bool:
        """Counts an item, and returns whether it fits, as the first always does. Lambda escapes each once more."""
        first = self._used == 0
        self._used += len(json.dumps(item_json))
        return first or self._used <= _MAX_BYTES

    def takes_model(self, item: BaseModel) -> bool:
        return self.takes(json.dumps(item.model_dump()))
