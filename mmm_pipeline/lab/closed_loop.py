"""The whole loop of testing in a simulated business: design, run, read, refit and plan.

The geos are simulated, so every reading has the noise that they give it. The model is fitted to their sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..analysis.plan import make_plan
from ..anchors import Anchor
from ..config import Project, Settings
from ..config.experiments import DesignedTest, GeoTest
from ..config.plan import PlanSettings
from ..experiments import Readout, read_test
from ..experiments.factorial.market import GeoMarket
from ..experiments.factorial.proposal import Brief, Proposal, propose
from ..experiments.factorial.readout import read_design_test
from ..experiments.geo_sales import GeoSales
from ..experiments.learning import Stakes
from ..experiments.power import GeoSplit
from ..ledger import GeoDesign, design_anchors, with_readouts
from ..ledger.resolve import to_anchor
from ..model import Fit, fit_model
from ..panel import Floats, Panel
from ..simulate import Business
from ..simulate.geo_tests import summed_over_geos, with_test
from .estimate import MAX_MOVE

QUARTER = 13
_HOLDOUT_WEEKS, _HOLDOUT_READ_WEEKS = 8, 12
_BOLD = PlanSettings(
    baseline="latest", max_move=MAX_MOVE, max_move_untested=MAX_MOVE, max_loss_chance=1, noise_guard=0
)


@dataclass(frozen=True, eq=False)
class Loop:
    """A business with the tests that have run in it. Quarter 1 is the last of its history, and 2 the one before."""

    business: Business
    settings: Settings
    anchors: tuple[Anchor, ...] = ()
    designs: tuple[GeoDesign, ...] = ()

    def fit(self, weeks: int | None = None) -> Fit:
        panel = summed_over_geos(self.business.panel.select_weeks(slice(weeks)))
        return fit_model(panel, self.settings.model, self.anchors, calibrated=True)

    def planned_multiples(self) -> Floats:
        """Return the final plan, with moves of up to `MAX_MOVE`, against the current one."""
        plan = make_plan(self.fit(), _BOLD)
        return np.divide(plan.planned, plan.current, out=np.ones(len(plan.current)), where=plan.current > 0)

    def propose(self, quarter: int) -> Proposal | None:
        """Return what `mmm design` would print, from what was known before the quarter."""
        first, rules = self._first_week(quarter), self.settings.experiments
        fit, start = self.fit(first), self._day(first)
        market = GeoMarket.of(self._geo_sales(first), fit.panel, rules, start, self.designs)
        return propose(Brief(Stakes.of(fit, self.settings, fit.panel.paid), market, rules, start))

    def after_design(self, design: GeoDesign) -> Self:
        """Run a design and read it, by the end of its quarter at the latest."""
        design = replace(
            design, read_until=min(design.read_until, design.start + timedelta(weeks=QUARTER, days=-1))
        )
        ran = replace(self, business=run_design(self.business, design), designs=(*self.designs, design))
        test, panel = (
            DesignedTest(id=str(design.start), design_file="-"),
            summed_over_geos(ran.business.panel),
        )
        anchors = design_anchors(Project(Path(), self.settings), test, design)
        return ran._with(read_design_test(design, ran._geo_sales(), panel, test, anchors, ran.designs), panel)

    def after_holdout(self, channel: str, quarter: int) -> Self:
        """Switch a channel off in the geos that the advice proposes, and read that as `mmm readout` does."""
        panel, first = self.business.panel, self._first_week(quarter)
        split = GeoSplit(panel.geos, panel.outcome[:first], 1, self.settings.experiments.treated_share)
        off = np.outer(split.treated, np.array(panel.channels) == channel)
        if not (panel.spend[first : first + _HOLDOUT_WEEKS] * off).any():
            return self
        ran = replace(self, business=with_test(self.business, first, _HOLDOUT_WEEKS, 1.0 - off))
        columns: dict[str, Any] = dict.fromkeys(["file", "date", "geo", "outcome", "cost"], "-")
        test = GeoTest(
            **columns,
            id=f"{channel}_{quarter}",
            channel=channel,
            design="holdout",
            recorded="low",
            treated=split.treated_geos,
            start=self._day(first),
            end=self._day(first + _HOLDOUT_WEEKS) - timedelta(days=1),
            read_until=self._day(first + _HOLDOUT_READ_WEEKS) - timedelta(days=1),
        )
        sales = ran._geo_sales()
        readout = read_test(replace(sales, cost=sales.spend[channel]), test)
        return ran._with([readout], summed_over_geos(ran.business.panel))

    def _with(self, readouts: Sequence[Readout], panel: Panel) -> Self:
        rows = with_readouts((), [each.fields for each in readouts])
        found = [to_anchor(row, panel, None) for row in rows if not row.unread]
        return replace(self, anchors=(*self.anchors, *found))

    def _geo_sales(self, weeks: int | None = None) -> GeoSales:
        panel = self.business.panel.select_weeks(slice(weeks))
        spend = {name: panel.spend[..., i] for i, name in enumerate(panel.channels)}
        return GeoSales("the simulated geos", panel.weeks, 1, panel.geos, panel.outcome, spend=spend)

    def _first_week(self, quarter: int) -> int:
        return len(self.business.panel.weeks) - QUARTER * quarter

    def _day(self, week: int) -> date:
        return self.business.panel.first_day + timedelta(weeks=week)


def run_design(business: Business, design: GeoDesign) -> Business:
    """Return the business had its planners applied the design's multiples to what they would have spent."""
    panel = business.panel
    stated = pd.DataFrame(design.multiples, design.geos, design.channels)
    multiples = stated.reindex(index=panel.geos, columns=panel.channels, fill_value=1.0).to_numpy()
    first, weeks = (design.start - panel.first_day).days // 7, ((design.end - design.start).days + 1) // 7
    return with_test(business, first, weeks, multiples)


def true_result(business: Business, anchor: Anchor) -> float:
    """Return the ROAS between a dated anchor's arms, in all geos of a business in which its test has not run."""
    assert anchor.start and anchor.end and anchor.last_read
    tested = np.isin(business.panel.channels, anchor.channels)
    first, end, last = (
        (day - business.panel.first_day).days // 7 for day in (anchor.start, anchor.end, anchor.last_read)
    )
    low, high = (
        with_test(business, first, end - first + 1, np.where(tested, arm, 1.0)).spend
        for arm in (anchor.spend_low, anchor.spend_high)
    )
    lift = (business.market.sales(high) - business.market.sales(low))[business.history][first : last + 1]
    return float(lift.sum() / (high - low).sum())
