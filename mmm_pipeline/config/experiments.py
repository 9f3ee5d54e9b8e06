"""The `experiments` section."""

import datetime as dt
from collections import Counter
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from .base import Section
from .sources import FileSource, Many, Named, Source, Variable, check_origin

type Method = Literal["tbr", "synthetic"]

MAX_TEST_WEEKS = 104
_MAX_SWING = 0.5
_READING_KEYS = {*FileSource.model_fields, "url_env", "timeout_seconds"}


class GeoSalesSource(FileSource):
    """Daily or weekly sales, with a row for each geo and date, in a file or a database."""

    file: str = ""
    url_env: Variable | None = Field(None, exclude_if=not_)
    timeout_seconds: float = Field(300, gt=0, le=86_400, exclude=True)
    geo: str
    outcome: str
    cost: str | None = None

    @property
    def reading(self) -> dict[str, Any]:
        """The stated settings that say where the rows are and how they are read."""
        stated = {name: getattr(self, name) for name in self.model_fields_set & _READING_KEYS}
        return {name: value for name, value in stated.items() if value != ""}

    @property
    def origin(self) -> str:
        return Source(**self.reading).origin

    @model_validator(mode="after")
    def _is_a_file_or_a_database(self) -> Self:
        check_origin(self.file, self.url_env, self.table or self.query)
        return self


class ProjectGeoSales(GeoSalesSource):
    """The project's sales by geo. `channels` names the column of each channel whose spend is known by geo."""

    channels: Named[str] = Field(default_factory=dict, exclude_if=not_)

    @model_validator(mode="after")
    def _has_a_column_for_each(self) -> Self:
        if repeated := [name for name, count in Counter(self.channels.values()).items() if count > 1]:
            raise ValueError(f'the column "{repeated[0]}" is named for two channels. Give each its own')
        return self


class GeoTest(GeoSalesSource):
    """A geo test and its data: the options of `mmm readout`."""

    id: str = Field(min_length=1)
    channel: str = Field(min_length=1)
    design: Literal["holdout", "heavy-up"]
    treated: tuple[str, ...] = Field(min_length=1)
    exclude: tuple[str, ...] = ()
    start: dt.date
    end: dt.date
    read_until: dt.date | None = None
    spend: float | None = Field(None, gt=0)
    spend_low: float | None = Field(None, ge=0)
    spend_high: float | None = Field(None, gt=0)
    recorded: Literal["usual", "low", "high"] | None = None
    method: Method = "tbr"
    history_weeks: int = Field(52, ge=3)
    widen: float | None = Field(None, ge=1)
    status: Literal["live", "retired"] = "live"

    @property
    def last_read(self) -> dt.date:
        return self.read_until or self.end

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = date_problems(self.start, self.end, self.last_read)
        if self.cost and self.spend:
            problems.append("give either cost or spend, not both")
        if both := sorted(set(self.treated) & set(self.exclude)):
            problems.append(f"{', '.join(both)} cannot be both treated and excluded")
        if problems:
            raise ValueError("; ".join(problems))
        return self


class DesignedTest(Section):
    """A test of several channels, as `mmm design` printed it. It is read from the project's sales by geo.

    `retired` lists channels whose results no longer count. Their arms are still allowed for in the others'.
    """

    id: str = Field(min_length=1, max_length=60)
    design_file: str = Field(min_length=1)
    widen: float | None = Field(None, ge=1)
    status: Literal["live", "retired"] = "live"
    retired: Many[str] = ()
    confirmed: bool = False
    sheet: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None


def date_problems(start: dt.date, end: dt.date, last_read: dt.date) -> list[str]:
    problems = []
    if end < start:
        problems.append(f"end ({end}) is before start ({start})")
    if last_read < end:
        problems.append(f"read_until ({last_read}) is before end ({end})")
    if last_read - start > dt.timedelta(weeks=MAX_TEST_WEEKS):
        problems.append("a test can be read for two years at most")
    return problems


def _kind(test: object) -> str:
    is_designed = "design_file" in test if isinstance(test, dict) else isinstance(test, DesignedTest)
    return (DesignedTest if is_designed else GeoTest).__name__


type DeclaredTest = Annotated[
    Annotated[GeoTest, Tag("GeoTest")] | Annotated[DesignedTest, Tag("DesignedTest")], Discriminator(_kind)
]


class ExperimentSettings(Section):
    """How the next test is chosen, and the tests that the project reads itself."""

    cadence_weeks: int = Field(13, ge=1)
    stale_after_weeks: int = Field(52, ge=1)
    not_by_geo: tuple[str, ...] = ()
    top: int = Field(3, ge=1, le=50)
    treated_share: float = Field(0.3, gt=0, le=0.5)
    max_weeks: int = Field(12, ge=2, le=52)
    two_level: tuple[float, float] = (0.6, 1.3)
    geo_noise: float = Field(0.02, gt=0, lt=1)
    geo_sales: ProjectGeoSales | None = None
    tests: tuple[DeclaredTest, ...] = ()
    # These three are stored only where they are set, so that the fingerprints of earlier runs still match.
    exclude_geos: Many[str] = Field((), exclude_if=not_)
    max_swing: float = Field(_MAX_SWING, ge=0.05, le=1, exclude_if=lambda swing: swing == _MAX_SWING)
    max_cost: float | None = Field(None, gt=0, exclude_if=not_)

    def files_of(self, test: GeoTest | DesignedTest) -> tuple[str, ...]:
        """Return the files that a test is read from, apart from the panel's. A database counts as an empty name."""
        if isinstance(test, GeoTest):
            return (test.file,)
        return (test.design_file, self.geo_sales.file if self.geo_sales else "")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 <= self.two_level[0] < self.two_level[1]:
            raise ValueError("two_level needs a low arm and then a higher one, such as [0.6, 1.3]")
        counts = Counter(test.id for test in self.tests)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"each test needs an id of its own, but {', '.join(repeated)} is repeated")
        return self
