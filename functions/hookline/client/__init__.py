"""Hookline from Python: `Publisher` for producers, `Admin` for staff."""

from hookline.client.admin import Admin
from hookline.client.api import ApiError
from hookline.client.publisher import Publisher, PublishError
from hookline.model.errors import HooklineError

__all__ = ["Admin", "ApiError", "HooklineError", "PublishError", "Publisher"]
