"""What each channel returned."""

from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..blocks import (
    CALIBRATED,
    EXPERIMENT,
    NAIVE,
    Beside,
    Block,
    Figure,
    Run,
    Text,
    beside_notes,
    crossed,
    figures,
    intervals,
    rows_of,
    table,
    words,
)
from ..charts import BLUE, GREY, Mark, Series, Style, curve_chart, interval_charts, legend_of, panel_charts
from ..svg import INK
from ..wording import ABSENT, listed, number, percent

_RANKS_SHOWN = 9


def returns(run: Run) -> Iterator[Block]:
    if (roas := run.get("roas")) is None:
        return
    units, name = run.units, run.units.return_name
    calibrated, naive = (roas[roas["model"] == model] for model in ("calibrated", "naive"))
    calibrated = calibrated.sort_values(["measured", "roas"], ascending=False)
    paid = calibrated[calibrated["measured"] & calibrated["roas"].notna()]
    meaning = (
        f"spend over the {units.outcome_name} that it caused (lower is better)"
        if units.counts
        else f"the {units.outcome_name} that a channel caused, over its spend"
    )
    notes = [
        Text(
            f"{name} is {meaning}, in the whole modelled period. Each figure is the median estimate: the "
            "truth is as likely above it as below."
        ),
        Text(
            "The calibrated model is the one to use. It fits the experiments, and allows that spend may "
            "follow demand. The naive model takes history at face value, as a usual MMM does."
        ),
    ]
    marks = run.return_marks(naive, "roas", NAIVE) + run.return_marks(paid, "roas", CALIBRATED)
    if tested := [mark for mark in _experiment_marks(run) if mark.row in set(paid["channel"])]:
        notes.append(
            Text("An experiment measures its own weeks and spend, so it need not equal the average.")
        )
    if unmeasured := calibrated.loc[~calibrated["measured"], "channel"].tolist():
        notes.append(Text(f"Unmeasured, having run too little to show an effect: {listed(unmeasured, 30)}."))
    charts = interval_charts(
        f"{name}, with {units.interval} intervals",
        paid["channel"].tolist(),
        marks + tested,
        say=units.shown_number,
        line=("Break-even", units.break_even) if units.break_even else None,
        may_be_log=True,
    )
    yield from beside_notes(charts, notes, "roas")
    shown = calibrated[calibrated["measured"]]
    driven = shown.get("total_roas", shown["roas"]).sub(shown["roas"]).abs() > 5e-3 * shown["roas"]
    if driven.any():
        yield Text(
            f"Some channels create demand for others. Total {name} counts what they bring that way too."
        )
    columns = [
        words("Channel", "channel"),
        figures("Spend", "spend", units.money),
        run.returns(name, "roas"),
        figures(f"Total {name}", "total", units.of_return),
        figures(f"Naive {name}", "naive", units.of_return),
        intervals(f"Contribution to {units.outcome_name}", "contribution", units.outcome),
        figures("Effect kept each week", "carryover", percent),
    ]
    added = {
        "naive": shown["channel"].map(naive.set_index("channel")["roas"]),
        "total": shown.get("total_roas", shown["roas"]).where(driven),
    }
    yield table(shown.assign(**added), columns)


def decomposition(run: Run) -> Iterator[Block]:
    if (parts := run.get("decomposition")) is None:
        return
    units, own = run.units, parts[parts["model"] == "calibrated"]
    weekly = own.pivot_table("value", "week", "kind", "sum")
    media = weekly["channel"]
    without = weekly.drop(columns=["channel", "noise"], errors="ignore").sum(axis=1)
    series = [
        Series(Style("With media", INK, "line"), weekly.index, without + media),
        Series(Style("Without", GREY, "dashes"), weekly.index, without),
        Series(Style("Added by media", BLUE, "band"), weekly.index, without, without, without + media),
    ]
    chart = curve_chart(
        f"Weekly {units.outcome_name}, as modelled", series, say_y=units.outcome, from_zero=True
    )
    # The channels are left out: `returns` gives each its one contribution.
    notes: list[Block] = [
        Text(
            f"The calibrated model credits media with "
            f"{percent(media.sum() / own['value'].sum())} of {units.outcome_name}. The rest would have come without it."
        )
    ]
    if len(drivers := own[own["kind"].isin(["control", "holiday", "event"])]):
        totals = drivers.groupby("part", as_index=False)["value"].sum().sort_values("value", ascending=False)
        columns = [
            words("Control, holiday or event", "part"),
            figures("Effect", "value", units.outcome, signed=True),
        ]
        notes.append(table(totals, columns))
    yield Beside([Figure(chart, "decomposition")], notes)
    if (controls := run.get("control_effects")) is not None:
        columns = [
            words("Control", "control"),
            intervals(
                f"Change in {units.outcome_name} for one unit more", "effect", partial(percent, signed=True)
            ),
            intervals("Elasticity", "elasticity", number),
        ]
        # A whole unit of a price index would be a leap that the model has never seen.
        yield table(controls.assign(effect=controls["effect"].where(controls["elasticity"].isna())), columns)


def effects_over_time(run: Run) -> Iterator[Block]:
    if (weeks := run.get("effect_weeks")) is None:
        return
    style = Style(f"Effect, with its {run.units.interval} interval", BLUE, "line")
    series = {
        str(name): [Series(style, own["week"], own["effect"], own["effect_low"], own["effect_high"])]
        for name, own in weeks.groupby("channel", sort=False)
    }
    yield Text("What the same spend would have done in each week, as a multiple of what it does today.")
    yield Figure(legend_of([style]), panels=panel_charts(series, say_y=number))


def ranking(run: Run) -> Iterator[Block]:
    if (ranks := run.get("ranking")) is None or ranks["channel"].nunique() < 2:
        return
    chances = ranks.pivot(index="channel", columns="rank", values="chance")
    chances = chances.loc[(chances @ chances.columns.to_numpy()).sort_values().index]
    bands = np.array_split(chances.columns.to_numpy(), min(len(chances), _RANKS_SHOWN))
    shares = pd.DataFrame({_band_name(band): chances[band].sum(axis=1) for band in bands})
    yield Text(
        f"The chance that each channel holds each rank by {run.units.return_name}, where 1 is the best. "
        "A row that is spread out means that the evidence cannot place the channel."
    )
    yield from crossed("Channel", shares.map(lambda share: f"{share:.0%}" if share > 0.005 else ""), shares)


def geos(run: Run) -> Iterator[Block]:
    if (by_geo := run.get("geo_roas")) is None:
        return
    units, own = run.units, by_geo[by_geo["model"] == "calibrated"]
    order = own.groupby("geo")["spend"].sum().sort_values(ascending=False).index
    roas = own.pivot(index="channel", columns="geo", values="roas")[order]
    yield Text(
        f"Calibrated {units.return_name} in each geo, the largest spender first. Darker is better within a "
        "channel. Geos are pooled, so small ones lean toward the rest; the workbook has the intervals."
    )
    above = roas.sub(roas.min(axis=1), axis=0)
    yield from crossed("Channel", roas.map(units.of_return), 0.7 * above.div(above.max(axis=1), axis=0))


def _experiment_marks(run: Run) -> Iterator[Mark]:
    """Each live result as a return on spend. A joint test belongs to no one row, and is not drawn."""
    anchors, units = run.get("anchors"), run.units
    z = NormalDist().inv_cdf((1 + units.settings.interval) / 2)
    for row in [] if anchors is None else rows_of(anchors[anchors["status"] == "live"]):
        values = np.array(row["estimate"] + np.array([0, -z, z]) * row["se"], float)
        values[0] = row["estimate"]
        if row["metric"] == "lift":
            values = values / (row["spend"] or np.nan)
        if (row["metric"] == "cpa") != units.counts:
            values = np.divide(1, values, out=np.where(np.isnan(values), np.nan, np.inf), where=values > 0)
        yield Mark(row["channel"], EXPERIMENT, values[0], values[1], values[2], row["id"])


def _band_name(ranks: np.ndarray) -> str:
    return str(ranks[0]) if len(ranks) == 1 else f"{ranks[0]}{ABSENT}{ranks[-1]}"
