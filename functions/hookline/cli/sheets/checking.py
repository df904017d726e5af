"""Finds every fault that the API has with a sheet's rows, and the column of each.

A dry run gives a line's first fault alone, and no field. So a refused row is tried again without one cell: if the
refusal changes, that cell caused it, and the new answer is the row's next fault.
"""

import re
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import cache, partial
from typing import Any

from hookline.cli.sheets.reading import Fault, Sheet
from hookline.client import Admin
from hookline.model.names import is_endpoint, main_of

Line = dict[str, Any]
_Inquiry = Generator[Line, str | None, list[tuple[str | None, str]]]
"""The search in one row. It yields a line to try, is sent the refusal, and returns each bad field with its cause."""

_STAND_IN_ID = "a-row-without-an-id"
_PAIR = {"client_cert", "client_key"}
"""These fields are left out together, since either is refused without the other."""


class Checker:
    def __init__(self, admin: Admin, sheet: Sheet, *, force: bool) -> None:
        self._try = partial(admin.import_integrations, dry_run=True, force=force)
        self._sheet = sheet
        self._stored_urls: Callable[[], dict[str, str | None]] = cache(
            lambda: {each["id"]: each["url"] for each in admin.integrations()}
        )

    def lines(self) -> list[Line]:
        """Returns the rows, each fit to be tried even if its id or URL could not be read."""
        return [self._whole(line) for line in self._sheet.lines.values()]

    def faults(self, refusals: Mapping[int, str]) -> Iterator[Fault]:
        """Yields the faults of the refused rows. They are tried together, so that many bad rows cost few requests."""
        inquiries = {row: self._inquire(self._sheet.lines[row], refusal) for row, refusal in refusals.items()}
        answers: dict[int, str | None] = dict.fromkeys(inquiries)
        needed = {main_of(each) for row in refusals if is_endpoint(each := self._sheet.lines[row].get("id", ""))}
        good = ((row, line) for row, line in self._sheet.lines.items() if row not in refusals)
        mains = {row: self._whole(line) for row, line in good if line.get("id") in needed}
        while answers:
            trials = {}
            for row, answer in answers.items():
                try:
                    trials[row] = inquiries[row].send(answer)
                except StopIteration as ended:
                    yield from (Fault(row, self._sheet.places.get(name), cause) for name, cause in ended.value)
            lines = dict(sorted((mains | trials).items()))
            results = zip(lines, self._try(list(lines.values())), strict=True)
            answers = {row: result["error"] for row, result in results if row in trials}

    def _inquire(self, line: Line, refusal: str | None) -> _Inquiry:
        found: list[tuple[str | None, str]] = []
        while refusal:
            for suspect in _suspects(line, refusal):
                rest = {name: line[name] for name in line.keys() - (_PAIR if suspect in _PAIR else {suspect})}
                if (answer := (yield self._whole(rest))) != refusal:
                    found.append((suspect, refusal.removeprefix(f"{suspect}: ")))
                    line, refusal = rest, answer
                    break
            else:
                return [*found, (None, refusal)]
        return found

    def _whole(self, line: Line) -> Line:
        """Returns the line with an id and a URL. A missing URL becomes the stored one, which is never at fault."""
        line = {"id": _STAND_IN_ID} | line
        return line if "url" in line else line | {"url": self._stored_urls().get(line["id"])}


def _suspects(line: Line, refusal: str) -> list[str]:
    """Returns the fields to try: first those that the refusal names, then the URL, since it may name only a host."""

    def likelihood(name: str) -> tuple[int, bool, str]:
        mention = re.search(rf"\b{name.removesuffix('s').replace('_', '[_ ]')}s?\b", refusal, re.IGNORECASE)
        return mention.start() if mention else len(refusal), name != "url", name

    return sorted(line.keys() - {"id"}, key=likelihood)
