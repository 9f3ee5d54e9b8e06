"""A geo test of several channels at once, designed from a project's published fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from .analysis.plan import complete_rules
from .config import Project, load_project
from .config.experiments import ExperimentSettings
from .errors import InputError
from .experiments.advice import running_channels
from .experiments.declared import declared_designs
from .experiments.factorial.market import GeoMarket
from .experiments.factorial.proposal import Brief, Proposal, propose
from .experiments.factorial.workbook import buyer_sheets
from .experiments.geo_sales import NO_GEO_SALES, known_names, project_geo_sales
from .experiments.learning import Stakes
from .experiments.options import factorial_option
from .experiments.ranking import check_channels
from .export import write_workbook
from .ingest.wording import amount, quoted
from .inputs import read_inputs
from .model import Fit, fit_model
from .runs import published_run

MAX_WEEKS = 52


@dataclass(frozen=True, eq=False)
class TestDesign:
    """`run_id` is None where no run was published, and the model was fitted for this design."""

    __test__ = False  # pytest would take it for a class of tests.

    run_id: str | None
    proposal: Proposal

    @property
    def rows(self) -> pd.DataFrame:
        """A row for each geo and channel: the design's file."""
        return self.proposal.design.to_frame()

    @property
    def channels(self) -> pd.DataFrame:
        """A row for each paid channel, as in a run's table `factorial_design`."""
        return self.proposal.table

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The length, the cost and the gain, as in a row of `test_options`, and whether it is `worth_running`."""
        return factorial_option(self.proposal)

    @property
    def notices(self) -> list[str]:
        brief, market = self.proposal.brief, self.proposal.brief.market
        assert isinstance(market, GeoMarket)
        weeks, notices = market.weeks, []
        if brief.start <= (last_day := brief.stakes.fit.panel.last_day):
            notices.append(f"The start, {brief.start}, is in the past: the data reach {last_day}.")
        if (gaps := np.array(weeks.geos)[~weeks.usable & ~np.isin(weeks.geos, market.excluded)]).size:
            notices.append(f"The design leaves out {quoted(gaps)}, for gaps in their sales.")
        if brief.running:
            notices.append(
                f"A test of {quoted(dict.fromkeys(brief.running))} is still being read on {brief.start}. In the same "
                "geos, each test adds noise to the other. Start later if you can."
            )
        if market.weekly_sales and (brief.start.toordinal() - weeks.edges[0]) % 7:
            notices.append(
                f"The sales are in weeks that start on a {date.fromordinal(weeks.edges[0]):%A}. A test that "
                "starts on that day is read more precisely."
            )
        return notices + self._remarks

    def write_workbook(self, path: str | Path) -> None:
        """Write the media buyer's workbook: a sheet for each channel, with its geos and weekly budgets."""
        write_workbook(buyer_sheets(self.proposal.design, self.proposal.budgets, self._remarks), Path(path))

    @property
    def _remarks(self) -> list[str]:
        market = self.proposal.brief.market
        assert isinstance(market, GeoMarket)
        assumed = np.array(market.weeks.channels)[self.proposal.tested & ~market.weeks.delivered]
        return [
            f"Usual spend by geo is a guess from sales for {quoted(assumed)}. Go by the multiples."
        ] * bool(assumed.size)


def design_test(
    folder: str | Path,
    start: date | str,
    *,
    weeks: int | None = None,
    channels: Sequence[str] = (),
    exclude_geos: Sequence[str] = (),
    **limits: float,
) -> TestDesign:
    """Design the test that is worth most, net of its cost. Raises InputError if there can be none.

    `exclude_geos` adds to the geos of that setting. `limits` replace others of `experiments`, such as `max_swing`.
    """
    project, start = load_project(folder), _day(start)
    channels, exclude_geos = (
        [names] if isinstance(names, str) else names for names in (channels, exclude_geos)
    )
    if weeks is not None and not 1 <= weeks <= MAX_WEEKS:
        raise InputError(f"A test runs for 1 to {MAX_WEEKS} weeks, not {weeks}.")
    rules = project.settings.experiments
    rules = _changed(rules, limits | {"exclude_geos": (*rules.exclude_geos, *exclude_geos)})
    if rules.geo_sales is None and not project.settings.sales.geo:
        raise InputError(NO_GEO_SALES)
    run_id, fit, anchors = _latest_fit(project)
    panel = fit.panel
    check_channels(panel, rules)
    named = known_names(channels, panel.paid, "The channels to test", "paid channel")
    if (sales := project_geo_sales(project.folder, rules, panel)) is None:
        raise InputError("The fitted data have only one geo. Run `mmm run` on sales by geo first.")
    market = GeoMarket.of(sales, panel, rules, start, declared_designs(project))
    if market.obstacle:
        raise InputError(market.obstacle)
    running = running_channels(panel, anchors, start)
    settings = project.settings.model_copy(
        update={"plan": complete_rules(project, panel, anchors), "experiments": rules}
    )
    free = [name for name in named or panel.paid if name not in (*rules.not_by_geo, *running)]
    brief = Brief(Stakes.of(fit, settings, free), market, rules, start, running, named, weeks)
    if (proposal := propose(brief)) is None:
        reasons = zip(panel.channels, brief.barred(brief.lengths[-1]), strict=True)
        raise InputError(
            "No channel can be tested.",
            *(f"{name}: {why}" for name, why in reasons if name in (named or panel.paid)),
        )
    if proposal.cost > brief.stakes.max_cost:
        what = "of these channels" if named else "that pays"
        raise InputError(
            f"No test {what} is expected to cost under {amount(brief.stakes.max_cost)}. Raise max_cost, or name "
            "fewer channels."
        )
    return TestDesign(run_id, proposal)


def _latest_fit(project: Project) -> tuple[str | None, Fit, pd.DataFrame]:
    """Return the published run's id, calibrated model and anchors table, or else a fit of today's data."""
    if run := published_run(project):
        return run.id, run.fit("calibrated"), run.table("anchors")
    inputs = read_inputs(project)
    fit = fit_model(inputs.reading.panel, project.settings.model, inputs.ledger.live, calibrated=True)
    return None, fit, inputs.ledger.table


def _day(start: date | str) -> date:
    try:
        day = date.fromisoformat(str(start)[:10] if isinstance(start, date) else start)
    except ValueError:
        raise InputError(f'The start, "{start}", is not a date. Write it as 2025-03-17.') from None
    if not 1900 < day.year < 2200:
        raise InputError(f"The start, {day}, is not in this century or the next. Check its year.")
    return day


def _changed(rules: ExperimentSettings, changes: dict[str, Any]) -> ExperimentSettings:
    try:
        return ExperimentSettings.model_validate(dict(rules) | changes)
    except ValidationError as error:
        raise InputError(
            *(f"{each['loc'][0]} is {each['input']}. {each['msg']}." for each in error.errors())
        ) from None
