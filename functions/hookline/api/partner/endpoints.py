"""An endpoint as its partner sees it."""

from pydantic import BaseModel, Field

from hookline.api.views import shown_time
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.names import name_of
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import in_both
from hookline.model.times import format_ms


class EndpointView(BaseModel):
    name: str
    url: str | None = Field(description="A password in it reads ***")
    url_locked: bool = Field(description="Staff have set credentials for the URL, so only they can change it")
    event_types: list[str]
    status: FeedStatus
    last_sequence: int
    last_error: str | None
    old_secret_until: str | None = Field(description="Until then, an earlier secret signs too")
    signs_from: str | None = Field(description="When your new secret begins to sign. Accept both until then")
    created_at: str

    @classmethod
    def of(cls, snapshot: Snapshot, main: Integration, now_ms: int) -> "EndpointView":
        integration = snapshot.integration
        return cls(
            name=name_of(integration.id),
            url=integration.shown_url,
            url_locked=integration.locks_url,
            event_types=list(in_both(integration.subscription.types, main.subscription.allowed)),
            status=snapshot.feed.status,
            last_sequence=snapshot.counter.last_sequence,
            last_error=snapshot.feed.last_error,
            old_secret_until=shown_time(integration.overlap_ends_ms(now_ms)),
            signs_from=shown_time(integration.signs_from_ms(now_ms)),
            created_at=format_ms(integration.created_ms),
        )
