"""Where sales, spend and controls come from."""

import codecs
import datetime as dt
import io
import re
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from .base import Section

REGEX_PREFIX = "re:"


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _by_own_name(value: object) -> object:
    """A list of columns is short for naming each after itself."""
    if isinstance(value, dict) or value is None:
        return value
    named: dict[str, Any] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        entries = item if isinstance(item, dict) else {str(item): item}
        if twice := sorted(named.keys() & entries.keys()):
            raise ValueError(f'"{twice[0]}" is listed twice. Keep one, with a list if it has several parts')
        named |= entries
    return named


def _valid_pattern(pattern: str) -> str:
    try:
        re.compile(pattern.removeprefix(REGEX_PREFIX) if pattern.startswith(REGEX_PREFIX) else "")
    except re.error as error:
        raise ValueError(f'"{pattern}" is not a regular expression ({error})') from None
    return pattern


def _valid_asset_key(key: str) -> str:
    if not all(part.strip() for part in key.split("/")):
        raise ValueError(
            "a Dagster asset key is one or more names with a slash between them, as in dwh/weekly"
        )
    return key


def _valid_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(
            "give the name of an environment variable, such as WAREHOUSE_URL, and keep the URL itself in that"
        )
    return name


def check_origin(file: str, url_env: str | None, table_or_query: str | None) -> None:
    if file and url_env:
        raise ValueError("give either file or url_env, not both")
    if not file and not url_env:
        raise ValueError('it needs "file", or "url_env" for a database. Add one')
    if url_env and not table_or_query:
        raise ValueError('url_env needs "table" or "query". Add one')


def _joined(value: object) -> object:
    """A date in several columns, `[year, week]`, is also written `year + week`."""
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) and value else value


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict | Section) else {key: value})


type Many[Item] = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
type Named[Item] = Annotated[dict[str, Item], BeforeValidator(_by_own_name)]
type Pattern = Annotated[str, AfterValidator(_valid_pattern)]
type AssetKey = Annotated[str, AfterValidator(_valid_asset_key)]
type Variable = Annotated[str, AfterValidator(_valid_variable)]
type DateColumn = Annotated[str, BeforeValidator(_joined)]
type Period = Literal["day", "week", "month"]
type Weekday = Annotated[
    Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"],
    BeforeValidator(_lower),
]


class Rule(Section):
    """The columns, or the values of `channel_column`, that belong to a channel between two dates."""

    match: Pattern
    start: dt.date | None = None
    end: dt.date | None = None


class Control(Section):
    column: Pattern
    rollup: Literal["mean", "sum"] = "mean"
    categorical: bool = False


type Rules = Named[Many[Annotated[Rule, _short_for("match")]]]


class FileSource(Section):
    """How a file of dated figures is read."""

    file: str = Field(min_length=1)
    date: DateColumn
    geo: str | None = None

    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None

    period: Period | None = None
    week_label: Annotated[Literal["start", "end"], BeforeValidator(_lower)] = "start"

    where: dict[str, Many[Pattern]] = Field(default_factory=dict)
    where_not: dict[str, Many[Pattern]] = Field(default_factory=dict)
    geo_names: dict[str, str] = Field(default_factory=dict)

    split_by: Many[str] = ()
    repeats: Literal["refuse", "sum", "once"] = "refuse"
    overlap: Literal["latest", "by_name", "sum"] = "latest"
    total_rows: Literal["detect", "drop", "keep"] = "detect"

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name if name else None
        except LookupError:
            raise ValueError(f'"{name}" is not an encoding. Use a name such as cp1252 or shift_jis') from None

    @model_validator(mode="after")
    def _reads_one_thing(self) -> Self:
        if self.table and self.query:
            raise ValueError("give either table or query, not both")
        return self


class Source(FileSource):
    """A file, or a table or query in a database, whose figures go into the panel's weeks."""

    # Whichever of these two is absent is not stored, so that the fingerprints of earlier runs still match.
    file: str = Field("", min_length=1, exclude_if=not_)
    url_env: Variable | None = Field(None, exclude_if=not_)
    # These two change no result, so they are no part of a run's stored settings or of any fingerprint.
    timeout_seconds: float = Field(300, gt=0, le=86_400, exclude=True)
    asset: AssetKey | None = Field(None, exclude=True)
    spread: bool = False
    start: dt.date | None = None
    end: dt.date | None = None

    @property
    def origin(self) -> str:
        """What messages call the source: its file, or its variable with its table or the start of its query."""
        if not self.url_env:
            return self.file
        query = " ".join((self.query or "").split())
        shown = query if len(query) <= 60 else f"{query[:25]} ... {query[-30:]}"
        return f"{self.url_env}, table {self.table}" if self.table else f'{self.url_env}, query "{shown}"'

    def shares_rows_with(self, other: "Source") -> bool:
        """Return whether both read the same file, or the same table or query of one database."""
        if self.file:
            return self.file == other.file
        return (self.url_env, self.table, self.query) == (other.url_env, other.table, other.query)

    @model_validator(mode="after")
    def _is_a_file_or_a_database(self) -> Self:
        check_origin(self.file, self.url_env, self.table or self.query)
        return self

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.start and self.end and self.end < self.start:
            raise ValueError(f"end ({self.end}) is before start ({self.start})")
        return self


class ControlSource(Source):
    controls: Named[Annotated[Control, _short_for("column")]] = Field(default_factory=dict)
    missing_controls: Literal["refuse", "zero", "previous"] = "refuse"
    population: str | None = None


class SalesSource(ControlSource):
    outcome: str
    outcome_times: str | None = None
    scale: float = Field(1.0, gt=0)
    missing: Literal["refuse", "zero"] = "refuse"


class SpendSource(Source):
    """Wide, with a column per channel, or long, with `channel_column` and `amount`.

    In a long source `exposure`, `reach` and `frequency` are each one column, or a column per channel.
    """

    channels: Rules = Field(default_factory=dict)
    organic: Rules = Field(default_factory=dict)
    channel_column: str | None = None
    amount: str | None = None
    exposure: str | dict[str, str] | None = None
    reach: str | dict[str, str] | None = None
    frequency: str | dict[str, str] | None = None
    scale: float = Field(1.0, gt=0)
    national: bool = False
    missing: Literal["refuse", "zero"] = "refuse"
    ended: bool | tuple[str, ...] = False

    @field_validator("ended", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        if isinstance(value, str) and value.lower() in ("yes", "no"):
            return value.lower() == "yes"
        return value if isinstance(value, bool) else _as_list(value)

    @model_validator(mode="after")
    def _is_wide_or_long(self) -> Self:
        rules = [rule for rules in (self.channels | self.organic).values() for rule in rules]
        if bool(self.channel_column) != bool(self.amount):
            raise ValueError(
                "channel_column and amount go together. For one channel, use channels: {name: column}"
            )
        if not self.channel_column and not rules:
            raise ValueError("name the spend columns with channels, or set channel_column and amount")
        if not self.channel_column and any(rule.start or rule.end for rule in rules):
            raise ValueError("dated rules need channel_column. For columns, set start and end on the source")
        if both := sorted(set(self.channels) & set(self.organic)):
            raise ValueError(f"{', '.join(both)} cannot be both in channels and in organic")
        if self.national and self.geo:
            raise ValueError("give either geo or national, not both")
        if self.channel_column and self.organic and not self.exposure:
            raise ValueError("organic channels need exposure, the column that measures them")
        return self
