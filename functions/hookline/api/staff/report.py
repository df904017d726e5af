"""The staff route for the report."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel, Field

from hookline.api import results
from hookline.api.resolver import Routes
from hookline.api.results import Results
from hookline.api.views import Page
from hookline.aws.clock import Budget
from hookline.aws.threads import MAX_CALLS
from hookline.integrations import registry
from hookline.model.errors import Invalid
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.totals import days_between
from hookline.model.times import DAY_MS, parse_us
from hookline.operations import counting

router = Routes()

_PAGE = 500
_PAGE_MS = 5000
_Text = Annotated[str | None, Query(min_length=1, max_length=128)]


class _Named(BaseModel):
    integration: str


class Row(Results, _Named):
    name: str
    warnings: list[str] = Field(description="What these figures lack")


@router.get("/admin/report", summary="Each integration's totals, for the UTC days from `since` up to `until`")
def report(
    since: Annotated[str, Query(max_length=64)], until: _Text = None, integration: _Text = None, after: _Text = None
) -> Page[Row]:
    rt, since_ms = router.rt, parse_us(since, "since") // 1000
    until_ms = max(rt.clock.now_ms(), since_ms) + 1 if until is None else parse_us(until, "until") // 1000
    if until_ms <= since_ms:
        raise Invalid("until must be later than since")
    days, budget = days_between(since_ms, until_ms), Budget(rt.clock, _PAGE_MS)
    if integration is not None:
        return Page(data=_rows([rt.existing(integration)], days), next_after=None)
    ids, rows = rt.integrations.id_page(after, _PAGE), list[Row]()
    for start in range(0, len(ids), MAX_CALLS):
        if start and budget.spent:
            return Page(data=rows, next_after=ids[start - 1])
        rows += _rows(registry.snapshots(rt, ids[start : start + MAX_CALLS]), days)
    return Page(data=rows, next_after=ids[-1] if len(ids) == _PAGE else None)


def _rows(feeds: list[Snapshot], days: range) -> list[Row]:
    return [
        Row(
            integration=snapshot.feed.id,
            **dict(Results.of(counted.days.values())),
            name=snapshot.integration.name,
            warnings=results.warnings(counted, days.start * DAY_MS, snapshot.integration.created_ms),
        )
        for snapshot, counted in zip(feeds, counting.up_to_now(router.rt, feeds, days), strict=True)
    ]
