"""Where sales and spend come from."""

from .base import Section


class SalesSource(Section):
    file: str
    date: str
    outcome: str
    geo: str | None = None
    controls: tuple[str, ...] = ()


class SpendSource(Section):
    file: str
    date: str
    geo: str | None = None
    channels: dict[str, str] | tuple[str, ...] | None = None
    channel_column: str | None = None
    amount: str | None = None
