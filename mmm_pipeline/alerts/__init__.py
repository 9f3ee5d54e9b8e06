"""Telling someone that a run was held or failed.

An alert is stored before it is sent, and stays until the receiver has taken it. A refit leaves a mark while it
runs, so that one that is killed at any point is reported too.
"""

from .notify import KILLED, call_webhook, deliver, load_or_alert, watching

__all__ = ["KILLED", "call_webhook", "deliver", "load_or_alert", "watching"]
