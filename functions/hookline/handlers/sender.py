"""The sender's entry point. Each invocation gets one wake-up, so a slow partner delays no other feed's."""

import json
from functools import partial
from typing import Any

from hookline.delivery.lease import Busy
from hookline.delivery.sender import serve
from hookline.handlers.batches import answer, backoff_seconds, came_from, put_off
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.model.feed import slow_feeds
from hookline.model.feed.feed import Snapshot
from hookline.model.infrastructure import WAKEUP_VISIBILITY_SECONDS
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    (record,) = event["Records"]
    wakeup, at = json.loads(record["body"]), rt.infrastructure
    deadline_ms = rt.clock.now_ms() + context.get_remaining_time_in_millis()
    others = {"slow": at.slow_wakeups_url, "bulk": at.bulk_wakeups_url}
    queue = next((name for name, url in others.items() if came_from(record, url)), "")
    pass_on = partial(_is_spare, rt, wakeup) if queue == "slow" else partial(_pass_on, rt)
    try:
        serve(rt, wakeup["integration"], deadline_ms, pass_on, queue)
    except Busy as busy:
        if busy.lease.queue != queue:
            # The holder has its own wake-up in another queue. Putting this one off would block the partner's next one.
            return answer([])
        seconds = max(busy.lease.until_ms - rt.clock.now_ms(), 0) // 1000 + 1
    except Exception as error:
        rt.telemetry.error(error, integration=wakeup["integration"])
        seconds = backoff_seconds(record, WAKEUP_VISIBILITY_SECONDS)
    else:
        return answer([])
    return answer([put_off(rt, others.get(queue, at.wakeups_url), record, seconds)])


def _pass_on(rt: Runtime, snapshot: Snapshot) -> bool:
    if rt.infrastructure.slow_wakeups_url and slow_feeds.belongs_in_slow_queue(snapshot.feed, rt.clock.now_ms()):
        rt.dispatcher.wake_slow(snapshot.feed)
        return True
    return False


def _is_spare(rt: Runtime, wakeup: dict[str, Any], snapshot: Snapshot) -> bool:
    return slow_feeds.is_spare(snapshot.feed, wakeup["failures"], rt.clock.now_ms())


handler = entry_point(handle)
