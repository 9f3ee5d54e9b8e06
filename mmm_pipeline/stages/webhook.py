"""Telling someone that a run was held or failed."""

import os
from typing import Literal

import requests

from ..config import Project

_TIMEOUT_SECONDS = 10


def call_webhook(
    project: Project | None,
    status: Literal["held", "failed"],
    run_id: str | None,
    reasons: list[str],
    folder: str | None = None,
) -> str | None:
    """Post the event, and return a notice if that fails.

    With unreadable settings there is no `project`, and the name of its `folder` stands in.
    """
    url = os.environ.get("MMM_WEBHOOK") or (project and project.settings.gate.webhook)
    if not url:
        return None
    name = project.settings.name if project else folder or "mmm"
    text = f"{name}: the refit {'was held' if status == 'held' else 'failed'}. {' '.join(reasons)}"
    # Chat services show `text`, and would take <...> in a channel's name for a link or a mention.
    shown = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    event = {"text": shown, "project": name, "status": status, "run_id": run_id, "reasons": reasons}
    try:
        requests.post(url, json=event, timeout=_TIMEOUT_SECONDS).raise_for_status()
    except requests.RequestException as error:
        # The error's own text would show the address, which is a secret.
        cause = type(error).__name__ if error.response is None else f"status {error.response.status_code}"
        return f"The webhook could not be called ({cause})."
    return None
