"""The route by which a partner reads the daily totals of one of their endpoints."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel, Field

from hookline.api import results
from hookline.api.partner.routing import EndpointName, PartnerRoutes
from hookline.api.results import Results
from hookline.model.feed.totals import KEPT_DAYS, Totals
from hookline.model.names import MAIN
from hookline.model.times import DAY_MS, format_ms
from hookline.operations import counting

router = PartnerRoutes()


class _Dated(BaseModel):
    date: str = Field(description="The UTC day on which the events were recorded")


class Day(Results, _Dated):
    pass


class Stats(BaseModel):
    data: list[Day]
    total: Results
    warnings: list[str] = Field(description="What these figures lack")


@router.get("/stats", summary="What became of your events, for each of the last days, oldest first")
def stats(days: Annotated[int, Query(ge=1, le=KEPT_DAYS)] = 30, endpoint: EndpointName = MAIN) -> Stats:
    snapshot, today = router.endpoint(endpoint), router.rt.clock.now_ms() // DAY_MS
    wanted = range(today - days + 1, today + 1)
    (counted,) = counting.up_to_now(router.rt, [snapshot], wanted)
    rows = [
        Day(date=format_ms(day * DAY_MS)[:10], **dict(Results.of([counted.days.get(day, Totals())]))) for day in wanted
    ]
    lacking = results.warnings(counted, wanted.start * DAY_MS, snapshot.integration.created_ms)
    return Stats(data=rows, total=Results.of(counted.days.values()), warnings=lacking)
