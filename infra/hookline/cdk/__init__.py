"""Hookline as a CDK construct."""

from hookline.cdk.construct import Hookline

__all__ = ["Hookline"]
