"""django-webhook2 on Celery and Redis, set up to be as quick as it can be while it still records each delivery."""

import json
import os
import sys

import django
from celery import Celery
from django.conf import settings

from tests.support.payloads import booking_text

settings.configure(
    INSTALLED_APPS=["django.contrib.contenttypes", "django_webhook"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": f"{os.environ['PEER_FOLDER']}/db",
            "CONN_MAX_AGE": None,
            "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF", "timeout": 30},
        }
    },
    DJANGO_WEBHOOK={"MODELS": [], "ADMIN_SITE": None},
    USE_TZ=True,
)
os.environ.update(
    DJANGO_SETTINGS_MODULE="unused", CELERY_SKIP_CHECKS="1"
)  # The first switches on Celery's Django support.
app = Celery(broker=os.environ["PEER_BROKER"], include=["django_webhook.tasks"])
app.conf.update(CELERY_DB_REUSE_MAX=1_000_000)
django.setup()  # After the app exists, since this binds the tasks to it.


def enqueue(url, count):
    from django.core.management import call_command
    from django_webhook.models import Webhook, WebhookEvent, WebhookSecret
    from django_webhook.tasks import fire_webhook

    call_command("migrate", verbosity=0)
    webhook = Webhook.objects.create(url=url)
    WebhookSecret.objects.create(webhook=webhook, token="a benchmark's secret")
    for text in map(booking_text, range(count)):
        event = WebhookEvent.objects.create(webhook=webhook, object=json.loads(text), url=url, topic="booking/create")
        fire_webhook.delay(webhook.id, text, webhook_event_id=event.id)


if __name__ == "__main__":
    enqueue(sys.argv[1], int(sys.argv[2]))
