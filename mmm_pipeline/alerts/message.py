"""An alert, and the JSON that each kind of receiver takes."""

import html
import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

type Status = Literal["held", "failed", "late"]

_NEWS = {"held": "the refit was held", "failed": "the refit failed", "late": "the data were late"}
# Slack shows 3,000 characters in a block. Teams takes 28 kB in all, and Google Chat 32 kB.
_REASON_BYTES = 2400
_NAME_BYTES = 200
_LATE = timedelta(minutes=10)
_ZERO_WIDTH_SPACE = "\u200b"


class Alert(BaseModel, frozen=True):
    project: str
    status: Status
    run_id: str | None
    reasons: tuple[str, ...]
    raised_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def text(self) -> str:
        late = datetime.now(UTC) - self.raised_at > _LATE
        when = f" on {self.raised_at:%Y-%m-%d at %H:%M} UTC" if late else ""
        return f"{self.project}: {_NEWS[self.status]}{when}. {' '.join(self.reasons)}"

    def shortened(self) -> Self:
        """Return it with as much of its reasons as a chat shows."""
        reasons, room = [], _REASON_BYTES
        for reason in self.reasons:
            reasons.append(_cut(reason, room))
            if (room := room - len(reason.encode()) - 1) <= 0:
                reasons.append("`mmm status` has the rest.")
                break
        return self.model_copy(update={"project": _cut(self.project, _NAME_BYTES), "reasons": tuple(reasons)})


def payload(alert: Alert, url: str) -> dict[str, Any]:
    """Return the body to post. A chat is known by the path of its address, since its hosts vary by region."""
    path = urlsplit(url).path
    for pattern, build in _CHATS.items():
        if re.search(pattern, path):
            return build(alert.shortened())
    return _event(alert)


def _event(alert: Alert) -> dict[str, Any]:
    # Chats that copy Slack show `text`, and would take <...> or @all in a channel's name for a mention.
    text = re.sub(r"@(?=\w)", f"@{_ZERO_WIDTH_SPACE}", html.escape(alert.text, quote=False))
    return {"text": text} | alert.model_dump(mode="json", exclude={"raised_at"})


def _slack(alert: Alert) -> dict[str, Any]:
    block = {"type": "section", "text": {"type": "plain_text", "text": _inert(alert.text), "emoji": False}}
    return _event(alert) | {"mrkdwn": False, "blocks": [block]}


def _teams(alert: Alert) -> dict[str, Any]:
    """A TextRun is never read as Markdown. The event stays, for flows of one's own at the same kind of address."""
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": _inert(alert.text)}]}],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return _event(alert) | {"type": "message", "attachments": [attachment]}


def _google_chat(alert: Alert) -> dict[str, Any]:
    """Chat refuses fields that it does not know, and has no escapes: only a monospace block keeps * and _."""
    return {"text": f"```\n{_inert(alert.text).replace('`', "'")}\n```"}


def _inert(text: str) -> str:
    """Return text that looks the same, and holds no mention, tag or link."""
    unlinked = re.sub(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=@)(?=\w)", _ZERO_WIDTH_SPACE, text)
    return unlinked.replace("<", "\u2039").replace(">", "\u203a")[:3000]


def _cut(text: str, size: int) -> str:
    printable = re.sub(r"[\x00-\x09\x0b-\x1f]", " ", text)
    kept = printable.encode()[:size].decode(errors="ignore")
    return kept if kept == printable else f"{kept}…"


_CHATS = {
    r"^/services/T\w+/B\w+/": _slack,
    r"/workflows/[^/]+/triggers/[^/]+/paths/invoke|^/webhookb2/": _teams,
    r"^/v1/spaces/[^/]+/messages": _google_chat,
}
