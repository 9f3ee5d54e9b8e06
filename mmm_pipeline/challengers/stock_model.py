"""A challenger that is the user's own `MMM` of PyMC-Marketing. It gets its data as the lab's peer does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
from pymc_marketing.mmm import MMM

from ..analysis.roas import summarise
from ..analysis.validation.backtests import foreseen, known_by
from ..analysis.validation.scores import score
from ..anchors import Anchor
from ..errors import InputError
from ..lab import peer
from ..model.control_forecast import control_forecast
from ..model.diagnostics import MAX_RHAT, MIN_ESS
from ..panel import Floats, Panel
from .answers import Answers, Questions
from .arms import Arms

type Build = Callable[[Panel], Any]


def answer_with_stock(asked: Questions, build: Build, *, use_anchors: bool) -> Answers:
    """It is fitted once, once more for each backtest, and once more without each lift test that it takes."""
    panel = asked.panel
    tests = [test for anchor in asked.anchors if use_anchors and (test := as_lift_test(anchor, panel))]
    whole, held_out = StockFit(build, panel, tests), {}
    for anchor in (anchor for anchor in asked.anchors if set(anchor.channels) <= set(panel.paid)):
        others = [test for test in tests if test.id != anchor.id]
        unseen = whole if len(others) == len(tests) else StockFit(build, panel, others)
        held_out[anchor.id] = float(np.median(unseen.predict_anchor(anchor)))
    backtests = []
    for weeks in asked.backtests:
        past, coming = panel.select_weeks(slice(weeks.start)), panel.select_weeks(weeks)
        known = known_by(tests, past)
        draws = StockFit(build, past, known).forecast(foreseen(past, coming, asked.known_controls))
        place = {"origin": coming.weeks[0], "anchors": len(known)}
        backtests.append(place | score(draws, coming.outcome.sum(axis=1), asked.interval))
    roas = peer.stock_roas(whole.model, panel).to_dataset(name="roas")
    converged = az.ess(roas)["roas"].min() >= MIN_ESS and az.rhat(roas)["roas"].max() <= MAX_RHAT
    summary = summarise("roas", roas["roas"].to_numpy().reshape(-1, len(panel.paid)), asked.interval)
    table = pd.DataFrame({"channel": panel.paid, **summary})
    return Answers(table, pd.DataFrame(backtests), held_out, len(tests), bool(converged))


def as_lift_test(anchor: Anchor, panel: Panel) -> Anchor | None:
    """Return it as a lift, if the library takes it: a dated gain on one paid channel, in one geo or nationally."""
    is_in_one_place = len(anchor.channels) == 1 and (panel.is_national or len(anchor.geos) == 1)
    if not (anchor.start and anchor.se and anchor.estimate > 0 and is_in_one_place):
        return None
    if anchor.channels[0] not in panel.paid:
        return None
    spend = Arms.of(anchor, panel).spend
    lift = {"lift": anchor.estimate, "roas": anchor.estimate * spend, "cpa": spend / anchor.estimate}[
        anchor.metric
    ]
    return replace(anchor, metric="lift", estimate=lift, se=lift * anchor.se / anchor.estimate, spend=spend)


class StockFit:
    """The user's model, fitted to a panel and its lift tests with its own `sampler_config`."""

    def __init__(self, build: Build, panel: Panel, tests: Sequence[Anchor]) -> None:
        # The library cannot leave a week out.
        outcome = pd.DataFrame(panel.outcome).interpolate(limit_direction="both").to_numpy()
        self.panel = replace(panel, outcome=outcome)
        self.model = model = _checked(build(self.panel), panel)
        self._names = dict(zip(("week", "geo"), (model.date_column, *model.dims), strict=False))
        data = self._features(self.panel), pd.Series(outcome.ravel(), name=model.target_column)
        if not hasattr(model, "model"):
            model.build_model(*data)
        if tests:
            rows = [
                peer._weekly_lift(test) | dict(zip(model.dims, test.geos, strict=False)) for test in tests
            ]
            model.add_lift_test_measurements(pd.DataFrame(rows))
        sampler: dict[str, Any] = peer.SAMPLER | {"random_seed": 0} | model.sampler_config
        sampler["progressbar"] = False
        model.fit(*data, **sampler)

    def forecast(self, coming: Panel) -> Floats:
        """Return the outcome by (draw, week), over all geos, in the weeks right after the fitted ones.

        A control that is NaN gets the forecast that the project's own models get.
        """
        if (given := coming.control_values) is not None:
            expected = control_forecast(self.panel).expected(len(given))
            coming = replace(coming, control_values=np.where(np.isnan(given), expected, given))
        return self._draws(self.model.output_var, coming, include_last_observations=True)

    def predict_anchor(self, anchor: Anchor) -> Floats:
        arms = Arms.of(anchor, self.panel)
        high, low = (
            self._draws("channel_contribution", replace(self.panel, spend=spend))
            for spend in (arms.high, arms.low)
        )
        return arms.result(high - low)

    def _features(self, panel: Panel) -> pd.DataFrame:
        """Return X. Later weeks' controls are standardised as the fitted weeks' were."""
        features, raw, fitted = peer.stock_data(panel)[0], panel.to_frame(), self.panel.to_frame()
        for name in panel.controls:
            features[name] = (raw[name] - fitted[name].mean()) / (fitted[name].std() or 1)
        return features.rename(columns=self._names)

    def _draws(self, name: str, panel: Panel, **options: bool) -> Floats:
        """Return a variable by (draw, week) in the outcome's units, summed over its other dimensions."""
        found = self.model.sample_posterior_predictive(
            self._features(panel), False, var_names=[name], random_seed=0, progressbar=False, **options
        )
        values = found[name] * self.model.scalers["_target"]
        return values.sum(set(values.dims) - {"sample", "date"}).transpose("sample", "date").to_numpy()


def _checked(model: Any, panel: Panel) -> MMM:
    if not isinstance(model, MMM):
        raise InputError(f"The function returned a {type(model).__name__}. Return a pymc_marketing.mmm.MMM.")
    problems = {
        f"Give it channel_columns={list(panel.paid)}.": set(model.channel_columns) != set(panel.paid),
        f"Its controls can only be among {list(panel.controls)}.": set(model.control_columns or ())
        - set(panel.controls),
        f"Give it dims={() if panel.is_national else ('geo',)}.": len(model.dims) != (not panel.is_national),
        'Give it link="identity": under another link its contributions are not amounts.': model.link
        != "identity",
    }
    if found := [problem for problem, is_wrong in problems.items() if is_wrong]:
        raise InputError(" ".join(["The MMM does not suit the data.", *found]))
    return model
