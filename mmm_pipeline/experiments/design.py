"""A holdout and a two-level test for a channel: how long, at what cost, and what they would show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from ..anchors import Anchor
from ..config.experiments import ExperimentSettings
from ..model import Fit
from ..panel import Floats
from .cooldown import PLATEAU
from .learning import Results, Stakes
from .power import POWER, Precision

DESIGN_COLUMNS = {
    "channel": "str",
    "design": "str",
    **dict.fromkeys(["spend_low", "spend_high"], "float64"),
    **dict.fromkeys(["warm_up_weeks", "length_weeks", "cooldown_weeks"], "int64"),
    "treated_share": "float64",
    "treated_geos": "str",
    **dict.fromkeys(
        ["spend", "lost_outcome", "expected_lift", "se", "detectable_lift", "detectable_roas"], "float64"
    ),
    **dict.fromkeys(
        ["power", "roas_narrowing", "marginal_narrowing", "plan_gain", "cost", "gain"], "float64"
    ),
    "too_weak": "bool",
    "note": "str",
}

# The share by which a test must narrow an estimate to change anything.
WORTHWHILE = 0.1

_LEAST_WEEKS = 4
_PLATEAU_WEEKS = 2
_RECENT_WEEKS = 52


@dataclass(frozen=True, eq=False)
class Market:
    """Where a test would run. `precision` is that of a read of so many weeks."""

    share: float
    geos: tuple[str, ...]
    precision: Callable[[int], Precision]


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A test replayed by the model on recent weeks of ordinary spend. `lift` is (draw,)."""

    anchor: Anchor
    weeks: int
    spend: float
    lift: Floats
    scale: float
    precision: Precision

    @property
    def power(self) -> float:
        return self.precision.power(self.lift)


def propose_designs(
    stakes: Stakes, channel: str, market: Market, settings: ExperimentSettings
) -> list[dict[str, object]]:
    fit = stakes.fit
    index = fit.panel.channels.index(channel)
    settling = int(np.argmax(fit.lag_weights[:, index].mean(axis=0).cumsum() >= PLATEAU))
    settling = min(settling, len(fit.panel.weeks) // 3)
    shortest = max(settling + _PLATEAU_WEEKS, _LEAST_WEEKS)
    longest = min(settings.max_weeks, len(fit.panel.weeks) - settling)
    lengths = sorted({min(weeks, longest) for weeks in (shortest, (shortest + longest) // 2, longest)})
    rows = []
    for design, arms in (("holdout", (0.0, 1.0)), ("two-level", settings.two_level)):
        tried = [_rehearse(fit, index, market, arms, weeks, settling) for weeks in lengths]
        # Past the point where errors drift as fast as the effect adds up, more weeks only cost more.
        enough = min(POWER, max(each.power for each in tried) - 0.02)
        chosen = next(each for each in tried if each.power >= enough)
        timing = {"warm_up_weeks": settling, "length_weeks": chosen.weeks, "cooldown_weeks": settling}
        place = {"treated_share": market.share, "treated_geos": "+".join(market.geos)}
        found = _assess(stakes, index, chosen)
        notes = _notes(chosen, market, settling, bool(found["too_weak"]))
        rows.append({"channel": channel, "design": design, **timing, **place, **found, "note": notes})
    return rows


def _rehearse(
    fit: Fit, index: int, market: Market, arms: tuple[float, float], weeks: int, cooldown: int
) -> Rehearsal:
    panel = fit.panel
    in_panel = bool(market.geos) and set(market.geos) <= set(panel.geos)
    geos, scale = (market.geos, 1.0) if in_panel else ((), market.share)
    weekly = np.maximum(panel.spend[:, np.isin(panel.geos, geos or panel.geos), index], 0).sum(axis=1)
    totals = np.convolve(weekly, np.ones(weeks), "valid")[: len(weekly) - weeks - cooldown + 1]
    recent = totals[-_RECENT_WEEKS:]
    precision = market.precision(weeks + cooldown)
    if arms[0] > 0:
        # The other arm is a second cell of the same size, in place of all the remaining geos.
        precision = precision.times(float(np.sqrt(2 * (1 - min(market.share, 0.5)))))
    usual = np.quantile(recent[recent > 0], 0.5, method="higher") if recent.any() else 0.0
    start = panel.weeks[len(totals) - 1 - int(np.argmax(totals[::-1] == usual))].date()
    end = start + timedelta(weeks=weeks, days=-1)
    anchor = Anchor(
        "proposed",
        (panel.channels[index],),
        "lift",
        0.0,
        None,
        start,
        end,
        end + timedelta(weeks=cooldown),
        *arms,
        geos=geos,
    )
    lift = scale * fit.predict_anchors([anchor])[:, 0] if usual else np.zeros(fit.draws)
    return Rehearsal(anchor, weeks, float(scale * usual * (arms[1] - arms[0])), lift, scale, precision)


def _assess(stakes: Stakes, index: int, test: Rehearsal) -> dict[str, object]:
    fit, anchor = stakes.fit, test.anchor
    results = Results(np.outer(test.lift / test.precision.se, np.arange(len(fit.panel.channels)) == index))
    level, slope = results.narrowing(np.column_stack([fit.roas[:, index], fit.marginal_roas[:, index]]))
    # Each arm against usual spend: what the low one loses, less what the high one adds.
    against_usual = [
        replace(anchor, spend_low=0.0, spend_high=arm)
        for arm in (1.0, anchor.spend_low, anchor.spend_high)
        if arm
    ]
    effects = np.median(fit.predict_anchors(against_usual), axis=0) if test.spend else np.zeros(1)
    lost, gain = test.scale * (2 * effects[0] - effects[1:].sum()), stakes.choices.gain_from(results)
    saved = test.spend * (2 - anchor.spend_low - anchor.spend_high) / (anchor.spend_high - anchor.spend_low)
    return {
        "spend_low": anchor.spend_low,
        "spend_high": anchor.spend_high,
        "spend": test.spend,
        "lost_outcome": lost,
        "expected_lift": np.median(test.lift),
        "se": test.precision.se,
        "detectable_lift": test.precision.detectable,
        "detectable_roas": test.precision.detectable / test.spend if test.spend else np.nan,
        "power": test.power,
        "roas_narrowing": level,
        "marginal_narrowing": slope,
        "plan_gain": gain,
        "cost": stakes.cost(lost, saved),
        "gain": stakes.gain(gain),
        "too_weak": max(level, slope) < WORTHWHILE,
    }


def _notes(test: Rehearsal, market: Market, settling: int, too_weak: bool) -> str:
    if not test.spend:
        return "The channel has run too little of late to rehearse a test on. Wait for some weeks of spend."
    notes = []
    if too_weak:
        notes.append(
            "Too weak to change anything: it would narrow the estimate by under a tenth. Treat more of the "
            "market, or set the arms further apart."
        )
    elif test.power < POWER:
        notes.append(
            "It may well not tell the effect from zero, but its result would still narrow the estimate."
        )
    if test.weeks < settling + _PLATEAU_WEEKS:
        notes.append("It would end in warm-up: allow more weeks with experiments.max_weeks.")
    if not market.geos:
        notes.append("Its error is assumed from experiments.geo_noise; sales by geo would measure it.")
    return " ".join(notes)
