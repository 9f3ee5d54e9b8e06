"""What each channel returned."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..blocks import (
    CALIBRATED,
    EXPERIMENT,
    MAX_ROWS,
    NAIVE,
    Block,
    Column,
    Figure,
    Run,
    Table,
    Text,
    figures,
    intervals,
    rows_of,
    table,
    words,
)
from ..charts import Mark, Series, curve_chart, interval_chart
from ..drawing import BLUE, GREY, INK, Style
from ..wording import ABSENT, listed, percent

_RANKS_SHOWN = 12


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
    yield Text(
        f"{name} is {meaning}, in the whole modelled period. The naive model is a usual MMM, which takes "
        "history at face value. The calibrated model also fits the experiments, and allows that spend may "
        "follow demand."
    )
    marks = run.return_marks(naive, "roas", NAIVE) + run.return_marks(paid, "roas", CALIBRATED)
    marks = [mark for mark in [*marks, *_experiment_marks(run)] if mark.row in set(paid["channel"])]
    chart = interval_chart(
        f"{name}, with {units.interval} intervals",
        paid["channel"].tolist(),
        marks,
        say=units.shown_number,
        line=("Break-even", units.break_even) if units.break_even else None,
        may_be_log=True,
    )
    caption = "An experiment measures its own weeks and levels of spend, so it need not equal the average."
    yield Figure(chart, caption * any(mark.style == EXPERIMENT for mark in marks), "roas")
    shown = calibrated[calibrated["measured"]]
    columns = [
        words("Channel", "channel"),
        figures("Spend", "spend", units.money),
        run.returns(f"Calibrated {name}", "roas"),
        figures(f"Naive {name}", "naive", units.of_return),
        figures(f"Marginal {name}, past spend", "marginal_roas", units.of_return),
        intervals(f"Contribution to {units.outcome_name}", "contribution", units.outcome),
        figures("Effect kept each week", "carryover", percent),
    ]
    yield table(shown.assign(naive=shown["channel"].map(naive.set_index("channel")["roas"])), columns)
    if unmeasured := calibrated.loc[~calibrated["measured"], "channel"].tolist():
        yield Text(f"Unmeasured, having run too little to show an effect: {listed(unmeasured, 30)}.")


def decomposition(run: Run) -> Iterator[Block]:
    if (parts := run.get("decomposition")) is None:
        return
    units, own = run.units, parts[parts["model"] == "calibrated"]
    weekly = own.pivot_table("value", "week", "kind", "sum")
    media = weekly["channel"]
    without = weekly.drop(columns=["channel", "noise"], errors="ignore").sum(axis=1)
    yield Text(
        f"The calibrated model credits media with {percent(media.sum() / own['value'].sum())} of "
        f"{units.outcome_name}. The rest would have come without it."
    )
    series = [
        Series(Style("Added by media", BLUE, "band"), weekly.index, without, without, without + media),
        Series(Style("Without media", GREY, "dashes"), weekly.index, without),
        Series(Style("With media", INK, "line"), weekly.index, without + media),
    ]
    chart = curve_chart(
        f"Weekly {units.outcome_name}, as modelled", series, say_y=units.outcome, from_zero=True
    )
    yield Figure(chart, key="decomposition")
    merged = parts["part"].where(parts["kind"] == "channel", "(all but media)")
    yield _part_totals(run, parts.assign(part=merged))
    if (drivers := own["kind"].isin(["control", "holiday", "event"])).any():
        yield _part_totals(run, parts, own.loc[drivers, "part"], "Each control, holiday and event")


def _part_totals(run: Run, parts: pd.DataFrame, only: pd.Series | None = None, fold: str = "") -> Table:
    totals = parts.pivot_table("value", "part", "model", "sum")
    shares = (totals / totals.sum()).assign(total=totals["calibrated"]).reset_index()
    if only is not None:
        shares = shares[shares["part"].isin(only)]
    columns = [
        words("Part", "part"),
        figures("Mean total", "total", run.units.outcome),
        figures("Share, calibrated", "calibrated", percent),
        figures("Share, naive", "naive", percent),
    ]
    return table(shares.sort_values("total", ascending=False), columns, fold)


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
    yield _shaded("Channel", shares.map(lambda share: f"{share:.0%}" if share > 0.005 else ""), shares)


def geos(run: Run) -> Iterator[Block]:
    if (by_geo := run.get("geo_roas")) is None:
        return
    units, own = run.units, by_geo[by_geo["model"] == "calibrated"]
    order = own.groupby("geo")["spend"].sum().sort_values(ascending=False).index
    roas = own.pivot(index="geo", columns="channel", values="roas").loc[order]
    yield Text(
        f"Calibrated {units.return_name} in each geo, the largest spender first. Darker is better within a "
        "channel. Geos are pooled, so small ones lean toward the rest; the workbook has the intervals."
    )
    spread = (roas.max() - roas.min()).replace(0, np.nan)
    yield _shaded("Geo", roas.map(units.of_return), (0.7 * (roas - roas.min()) / spread).fillna(0))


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


def _shaded(title: str, said: pd.DataFrame, shades: pd.DataFrame) -> Table:
    columns = [Column(title, str, numeric=False), *(Column(str(name), str) for name in said.columns)]
    cells = [list(row) for row in said.head(MAX_ROWS).itertuples()]
    return Table(columns, cells, len(said) - len(cells), shades=[[0.0, *row] for row in shades.to_numpy()])
