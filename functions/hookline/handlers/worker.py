"""The worker function, which runs the jobs that the job queue names."""

import json
from typing import Any

from hookline.background.worker import signal_lost, work
from hookline.handlers.batches import answer, put_off
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    (record,) = event["Records"]
    message = json.loads(record["body"])
    job = message["job"]
    try:
        if "stalled_before" in message:
            signal_lost(rt, job, message["stalled_before"])
        work(rt, job)
    except Exception as error:
        rt.telemetry.error(error, job=job)
        return answer([put_off(rt, rt.infrastructure.jobs_url, record)])
    return answer([])


handler = entry_point(handle)
