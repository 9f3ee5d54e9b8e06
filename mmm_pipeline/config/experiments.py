"""The `experiments` section."""

import datetime as dt
from collections import Counter
from typing import Literal, Self

from pydantic import Field, model_validator

from .base import Section
from .sources import FileSource

type Method = Literal["tbr", "synthetic"]


class GeoSalesSource(FileSource):
    """A file of daily or weekly sales, with a row for each geo and date."""

    file: str
    geo: str
    outcome: str
    cost: str | None = None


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
        problems = []
        if self.end < self.start:
            problems.append(f"end ({self.end}) is before start ({self.start})")
        if self.last_read < self.end:
            problems.append(f"read_until ({self.read_until}) is before end ({self.end})")
        if self.last_read - self.start > dt.timedelta(weeks=104):
            problems.append("a test can be read for two years at most")
        if self.cost and self.spend:
            problems.append("give either cost or spend, not both")
        if both := sorted(set(self.treated) & set(self.exclude)):
            problems.append(f"{', '.join(both)} cannot be both treated and excluded")
        if problems:
            raise ValueError("; ".join(problems))
        return self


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
    geo_sales: GeoSalesSource | None = None
    tests: tuple[GeoTest, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 <= self.two_level[0] < self.two_level[1]:
            raise ValueError("two_level needs a low arm and then a higher one, such as [0.6, 1.3]")
        counts = Counter(test.id for test in self.tests)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"each test needs an id of its own, but {', '.join(repeated)} is repeated")
        return self
