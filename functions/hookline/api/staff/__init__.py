"""Every route under /admin."""

from hookline.api.staff import audiences, events, integrations, partners, replay, report

ROUTERS = (integrations.router, events.router, replay.router, report.router, audiences.router, partners.router)
