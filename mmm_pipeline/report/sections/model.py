"""Whether the model predicts, and what the data taught it."""

from collections.abc import Iterator

import pandas as pd

from ..blocks import (
    CALIBRATED,
    NAIVE,
    Beside,
    Block,
    Figure,
    Run,
    Text,
    beside_notes,
    figures,
    intervals,
    table,
    words,
)
from ..charts import BLUE, Series, Style, curve_chart, interval_charts
from ..svg import INK, Chart
from ..wording import day, number, percent, yes_no

_ACTUAL = Style("Actual", INK, "dashes")


def predictive(run: Run) -> Iterator[Block]:
    units, backtests, fitted = run.units, run.get("backtests"), run.get("fitted_weeks")
    if backtests is None and fitted is None:
        return
    yield Text(
        f"A model can predict {units.outcome_name} well and still credit the wrong channels. So these "
        "scores can show that a model is broken, but must never be used to choose between the naive model "
        "and the calibrated one."
    )
    scores = [
        words("Model", "model"),
        figures("Mean error", "mape", percent),
        figures(f"Weeks inside the {units.interval} interval", "coverage", percent),
        figures("CRPS (lower is better)", "crps", units.outcome),
    ]
    if backtests is not None:
        yield Text(
            "Each model was refitted at past dates, and predicted the weeks that followed.", "In unseen weeks"
        )
        weeks = run.get("backtest_weeks")
        by_origin = table(backtests.sort_values(["origin", "model"]), [words("From", "origin", day), *scores])
        yield Beside([] if weeks is None else [_calibrated(run, weeks, "Forecast")], [by_origin])
    if fitted is not None:
        in_sample = run.get("in_sample")
        yield Text("", "In the fitted weeks")
        yield Beside(
            [_calibrated(run, fitted, "Fit", "fit")], [] if in_sample is None else [table(in_sample, scores)]
        )
    if (residuals := run.get("residual_checks")) is not None:
        columns = [
            words("Model", "model"),
            words("Statistic", "statistic"),
            figures("p-value", "p_value", number),
        ]
        yield table(residuals, columns, "Checks on the residuals")


def priors(run: Run) -> Iterator[Block]:
    units = run.units
    if (learned := run.get("prior_posterior")) is not None:
        note = Text(
            "The prior is what the model allowed before it saw any data, and the posterior is what it "
            "concluded. Where the two look alike, the answer is an assumption."
        )
        roas = learned[learned["parameter"] == "roas"]
        if (returns := run.get("roas")) is not None:
            roas = roas[roas["channel"].isin(returns.loc[returns["roas"].notna(), "channel"])]
        marks = run.return_marks(roas, "prior", NAIVE._replace(name="Prior"))
        marks += run.return_marks(roas, "posterior", CALIBRATED._replace(name="Posterior"))
        title = f"{units.return_name}, with {units.interval} intervals"
        charts = interval_charts(
            title, roas["channel"].tolist(), marks, say=units.shown_number, may_be_log=True
        )
        yield from beside_notes(charts, [note], "prior_posterior")
        columns = [
            words("Channel", "channel"),
            words("Parameter", "parameter"),
            intervals("Prior", "prior", number),
            intervals("Posterior", "posterior", number),
            figures("Narrower by", "narrowing", percent),
            words("Learned from data", "learned", yes_no),
        ]
        yield table(learned, columns, "Every parameter of every channel")
    if (implied := run.get("prior_outcome")) is not None:
        names = {f"implied{end}": f"predicted{end}" for end in ("", "_low", "_high")} | {"observed": "actual"}
        chart = weekly_chart(run, implied.rename(columns=names), "The priors alone")
        yield Beside(
            [Figure(chart)], [Text("The priors should cover what happened, without allowing the absurd.")]
        )


def _calibrated(run: Run, weeks: pd.DataFrame, name: str, key: str = "") -> Figure:
    return Figure(weekly_chart(run, weeks[weeks["model"] == "calibrated"], name), key)


def weekly_chart(run: Run, weeks: pd.DataFrame, name: str) -> Chart:
    """Actual against predicted, from the columns week, actual, predicted and its interval."""
    weeks, units = weeks.sort_values("week"), run.units
    style = Style(f"{name}, with {units.interval} interval", BLUE, "line")
    series = [
        Series(style, weeks["week"], weeks["predicted"], weeks["predicted_low"], weeks["predicted_high"]),
        Series(
            _ACTUAL if len(weeks) > 30 else _ACTUAL._replace(marker="dot"), weeks["week"], weeks["actual"]
        ),
    ]
    return curve_chart(f"Weekly {units.outcome_name}", series, say_y=units.outcome)
