"""When an alert is raised, and when it is sent."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from filelock import Timeout

from ..config import Project, load_project
from ..config.document import read_document
from ..config.portfolio import SETTINGS_FILE, STATE, label
from ..config.secrets import WEBHOOK, redact
from ..errors import InputError, Notify
from ..files import make_folder
from ..runs import decisions
from ..runs.lock import is_locked
from .message import Alert, Status
from .outbox import Outbox
from .post import TIMEOUT_SECONDS, Refused, Unreachable, post

KILLED = "Its process was killed before the end."


@dataclass(frozen=True, repr=False)
class _Webhook:
    """Where a project's alerts go, and where they wait."""

    name: str
    outbox: Outbox
    url: str

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(project.settings.name, Outbox(project.state), _chosen(project.settings.gate.webhook))

    @classmethod
    def of_unreadable(cls, folder: Path) -> Self | None:
        """None if the folder is no project's, or names no webhook. One that cannot be read yet has no `url`."""
        content, typed = b"", None
        with suppress(InputError, OSError, KeyError, TypeError):
            content = (folder / SETTINGS_FILE).read_bytes()
            values: Any = read_document(content, SETTINGS_FILE).values
            typed = values["gate"]["webhook"]
        url = _chosen(typed)
        if (content or (folder / STATE).is_dir()) and (url or re.search(rb"(?m)^[^#\n]*webhook", content)):
            return cls(label(folder), Outbox(folder / STATE), url)
        return None

    def alert(self, status: Status, run_id: str | None, reasons: list[str]) -> Alert:
        name, *told = (text.encode(errors="backslashreplace").decode() for text in (self.name, *reasons))
        return Alert(project=name, status=status, run_id=run_id, reasons=tuple(map(redact, told)))

    def raise_alert(self, alert: Alert, key: str) -> str | None:
        try:
            self.outbox.add(key, alert)
        except OSError:  # The alert may be about this very disk.
            cause = self._attempt(key, alert) if self.url else None
            return cause and f"The alert could neither be stored nor sent to the webhook: {cause}."
        return self.send()

    def send(self, only_due: bool = False) -> str | None:
        """Send what waits, and return a notice if some of it still does."""
        # With no address they stay: a command typed by hand may lack the service's environment.
        if not (self.url and any(self.outbox.folder.glob("*.json"))):
            return None
        try:
            with self.outbox.sending_lock(0 if only_due else 2 * TIMEOUT_SECONDS):
                cause = self._send_each(only_due)
        except Timeout:
            cause = None if only_due else "another process is sending"
        except OSError as error:
            cause = f"{self.outbox.folder} cannot be written ({error.strerror})"
        return cause and (
            f"The webhook has not taken an alert: {cause}. It is kept, and the next run, `mmm sync` or "
            "`mmm ui` sends it."
        )

    def _send_each(self, only_due: bool) -> str | None:
        waiting, cause = self.outbox.waiting(), None
        if only_due and not any(self.outbox.is_due(*each) for each in waiting.items()):
            return None
        for key in waiting:
            self.outbox.note_attempt(key)
        for key, alert in waiting.items():
            try:
                post(self.url, alert, key)
                self.outbox.finish(key)
            except Refused as error:  # One alert that is refused must not block those after it.
                cause = str(error)
            except Unreachable as error:
                return str(error)
        return cause

    def _attempt(self, key: str, alert: Alert) -> str | None:
        try:
            post(self.url, alert, key)
        except (Refused, Unreachable) as error:
            return str(error)
        return None


def call_webhook(
    project: Project, status: Status, run_id: str | None, reasons: list[str], key: str | None = None
) -> str | None:
    """Raise an alert, once for each status of a run or a `key`, and return a notice if it has to wait."""
    webhook = _Webhook.of(project)
    if not webhook.url:
        return None
    notice = webhook.raise_alert(
        webhook.alert(status, run_id, reasons), f"{key or run_id or uuid4()}-{status}"
    )
    if run_id:
        with suppress(OSError):
            webhook.outbox.mark(run_id).unlink()
    return notice


def load_or_alert(folder: Path, notify: Notify, key: str | None = None) -> Project:
    """Load a project that is to be refitted. Settings that cannot be read raise InputError, and an alert.

    The processes of one run give the same `key`, and so raise one alert between them.
    """
    try:
        return load_project(folder)
    except InputError as error:
        if webhook := _Webhook.of_unreadable(folder.expanduser().absolute()):
            alert = webhook.alert("failed", None, list(error.problems))
            if notice := webhook.raise_alert(alert, f"{key or uuid4()}-failed"):
                notify(notice)
        raise


@contextmanager
def watching(project: Project, run_id: str) -> Iterator[None]:
    """Mark a refit as under way. Call with the project's lock held."""
    webhook = _Webhook.of(project)
    mark = webhook.outbox.mark(run_id)
    if webhook.url:
        make_folder(mark.parent)
        mark.touch()
    try:
        yield
    except KeyboardInterrupt:
        if sys.stderr.isatty():  # Whoever pressed Ctrl-C needs no alert.
            mark.unlink(missing_ok=True)
        raise
    mark.unlink(missing_ok=True)


def deliver(project: Project, *, locked: bool = True) -> str | None:
    """Report the refits that died, send the alerts that wait, and return a notice if some still do.

    A caller that does not hold the project's lock calls often, so it tries only the alerts that are due.
    """
    webhook = _Webhook.of(project)
    # Listed first: a mark that is older than a free lock belongs to no living process.
    marked = webhook.outbox.marked()
    if marked and (locked or not is_locked(project)):
        for run_id in marked:
            if webhook.outbox.mark(run_id).exists():
                _report_death(project, webhook, run_id)
    if locked and webhook.url and not webhook.url.lower().startswith(("http://", "https://")):
        return (
            f"{WEBHOOK} does not start with https://, so no alert can be sent. They are kept until it does."
        )
    return webhook.send(only_due=not locked)


def _report_death(project: Project, webhook: _Webhook, run_id: str) -> None:
    """A run that died after the gate is reported as the gate judged it."""
    decision = next((each for each in decisions(project) if each.run_id == run_id), None)
    if decision is None or decision.action in ("released", "rolled back"):
        webhook.outbox.add(f"{run_id}-failed", webhook.alert("failed", run_id, [KILLED]))
    elif decision.action == "held":
        webhook.outbox.add(f"{run_id}-held", webhook.alert("held", run_id, [decision.reason]))
    webhook.outbox.mark(run_id).unlink(missing_ok=True)


def _chosen(in_settings: object) -> str:
    return (os.environ.get(WEBHOOK, "").strip() or str(in_settings or "")).strip()
