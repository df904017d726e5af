"""The stack outputs, by which the command line and `Admin` find a deployment."""

from enum import StrEnum


class Output(StrEnum):
    API_URL = "HooklineApiUrl"
    EMULATOR_PATH = "HooklineEmulatorPath"
    """The API's path on the emulator. A stack has this output only if it was built with `hookline:emulator`."""
    PORTAL_URL = "HooklinePortalUrl"
    BUS = "HooklineBus"
    SOURCE = "HooklineSource"
    ALERT_TOPIC = "HooklineAlertTopic"
    ALERTS_DECLINED = "HooklineAlertsDeclined"
    """A stack has this output only if it was deployed with `alert_email=none`."""
    DASHBOARD_URL = "HooklineDashboardUrl"
    LOG_GROUP = "HooklineLogGroup"
    TABLE = "HooklineTable"
    ADOPTED_STREAM = "HooklineAdoptedStream"
    """A stack has this output only if it was deployed with the `table` setting."""
    STAFF_POLICY = "HooklineStaffPolicy"
    PUBLISHER_POLICY = "HooklinePublisherPolicy"
    CONSUMERS = "HooklineConsumers"
    DEAD_LETTER_QUEUES = "HooklineDeadLetterQueues"
    ALARMS = "HooklineAlarms"
