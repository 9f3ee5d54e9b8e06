"""The experiments: what they said, how they were used, and which to run next."""

from collections.abc import Iterator

import pandas as pd

from ..blocks import (
    CALIBRATED,
    EXPERIMENT,
    NAIVE,
    Block,
    Column,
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
from ..charts import BLUE, Mark, Series, Style, interval_charts, legend_of, panel_charts
from ..summary import Row
from ..wording import ABSENT, chance, counted, day, number, percent, yes_no

RESULT = Column(
    "Result ± error",
    lambda row: f"{number(row['estimate'])} ± {number(row['se'])}".removesuffix(f" ± {ABSENT}"),
)
NAMING = (words("Experiment", "id"), words("Channel", "channel"), words("Measure", "metric"))


def experiments_on_record(run: Run) -> Iterator[Block]:
    if (anchors := run.get("anchors")) is None:
        return
    yield Text("Every result on record. Only the live ones are fitted.")
    dates = Column("Dates", _dates, numeric=False)
    yield table(anchors, [*NAMING, dates, RESULT, words("Status", "status"), words("Why", "reason")])


def experiments(run: Run) -> Iterator[Block]:
    if run.get("anchors") is None:
        return
    yield from experiments_on_record(run)
    if (audit := run.get("anchor_audit")) is not None:
        yield Text(
            "The model replays each experiment as it was run. Its weight is its share of what the model "
            "knows of that result; the rest comes from history and the other experiments.",
            "How each one was used",
        )
        columns = [
            NAMING[0],
            RESULT._replace(title="Result ± error as used"),
            intervals("Calibrated model", "predicted", number),
            figures("Naive model", "predicted_naive", number),
            figures("Weight", "weight", percent),
            figures("Effect inside the read", "share_read", percent),
            Column("Warning", _warnings, numeric=False),
        ]
        yield table(audit, columns)
    if (conflicts := run.get("anchor_conflicts")) is not None:
        yield Text("These pairs differ by more than their errors allow.", "Experiments that disagree")
        columns = [
            words("One", "first"),
            words("The other", "second"),
            NAMING[1],
            figures("Errors apart", "z", number),
        ]
        yield table(conflicts, columns)
    if (paths := run.get("readout_paths")) is not None:
        yield Text(
            "The running total of each test's effect, from its first day.", "Geo tests read by this run"
        )
        yield _readouts(run, paths[paths["stage"] != "history"])
    if (geos := run.get("readout_compliance")) is not None and not geos["complied"].all():
        columns = [
            NAMING[0],
            words("Geo", "geo"),
            figures("Times usual spend, as designed", "multiple", number),
            figures("As delivered", "delivered", number),
        ]
        yield table(geos[~geos["complied"]], columns, "Geos that did not spend as designed")
    yield from _credit(run)


def causal(run: Run) -> Iterator[Block]:
    if (audit := run.get("anchor_audit")) is None:
        if "anchor_audit" in run.tables:
            yield Text(
                "Unknown. Only an experiment can show whether the model has cause and effect right, and "
                "none is live. A close fit to past sales is no evidence of it."
            )
        return
    note = Text(
        "Only experiments can answer this. Each is left out in turn, and the model predicts its result "
        f"from the rest. Of {counted(len(audit), 'result')}, {(~audit['conflict'].astype(bool)).sum()} "
        "agreed with that prediction. A wide interval means that history says little, and that the "
        "experiment was needed."
    )
    marks = [mark for row in rows_of(audit) for mark in _held_out_marks(row)]
    title = "Predicted minus measured, in standard errors of the experiment"
    yield from beside_notes(
        interval_charts(title, audit["id"].tolist(), marks), [note], "held_out_experiments"
    )
    columns = [*NAMING, RESULT, intervals("Predicted without it", "predicted_without", number)]
    yield table(audit, [*columns, words("Conflict", "conflict", yes_no)], "The figures")


def sensitivity(run: Run) -> Iterator[Block]:
    units, name = run.units, run.units.return_name
    if (scaled := run.get("sensitivity")) is not None and run.get("anchor_audit") is not None:
        yield Text(
            f"Each channel's {name} and planned spend, had the experiments' errors been smaller or larger "
            "than stated.",
            "To the experiments' errors",
        )
        cells = scaled.assign(
            cell=[
                f"{units.of_return(row['roas'])} · {units.money(row['planned_spend'])}"
                for row in rows_of(scaled)
            ],
            title=[f"Errors × {each:g}" for each in scaled["error_scale"]],
        )
        yield from _by_channel(cells, "title")
        columns = [words("Channel", "channel"), figures("Errors ×", "error_scale", "{:g}".format)]
        columns += [run.returns(name, "roas"), figures("Chance of being the best", "chance_best", chance)]
        yield table(scaled.sort_values(["channel", "error_scale"]), columns, "With intervals")
    if (specifications := run.get("specifications")) is not None:
        yield Text(
            f"{name} under other curves, forms and lags. A star marks a value outside the model's own "
            "interval.",
            "To the model's form",
        )
        said = [
            units.of_return(row["roas"]) + " *" * bool(row["outside_interval"])
            for row in rows_of(specifications)
        ]
        yield from _by_channel(specifications.assign(cell=said), "specification")
    if (slopes := run.get("level_slope")) is not None:
        yield Text(
            "A shortcut would rescale the naive model's curves to the experiments. The calibrated model "
            "refits them, which can change the slope as well as the level, and so the plan.",
            "To refitting the curves",
        )
        columns = [
            words("Channel", "channel"),
            Column(
                "Rescaling would change the slope by",
                lambda row: percent(row["marginal_rescaled"] / row["marginal_refitted"] - 1, signed=True),
            ),
            figures("Plan, refitted", "planned_refitted", units.money),
            figures("Plan, rescaled", "planned_rescaled", units.money),
        ]
        yield table(slopes, columns)
    if (plans := run.get("level_slope_plans")) is not None:
        gain = intervals(
            "Gain, by the calibrated model", "gain", lambda value: units.outcome(value, signed=True)
        )
        yield table(plans, [words("Curves behind the plan", "curves"), gain])


def _credit(run: Run) -> Iterator[Block]:
    if (balloon := run.get("balloon")) is None:
        return
    outcome = run.units.outcome
    yield Text(
        "Credit that leaves one channel must go somewhere: to other channels, or to the baseline. If it "
        "lands on untested channels, their figures may be inflated. These are changes in the mean.",
        "Where the credit moved",
    )
    columns = [
        words("Channel", "channel"),
        words("Tested", "tested", yes_no),
        figures("By allowing for demand", "moved_by_bias_terms", outcome, signed=True),
        figures("By the experiments", "moved_by_experiments", outcome, signed=True),
    ]
    baseline = -balloon[["moved_by_bias_terms", "moved_by_experiments"]].sum()
    yield table(pd.DataFrame([*rows_of(balloon), {"channel": "(the baseline)", **baseline}]), columns)


def _readouts(run: Run, paths: pd.DataFrame) -> Figure:
    style = Style(f"Effect on {run.units.outcome_name}, with its interval", BLUE, "line")
    series = {
        str(name): [
            Series(style, own["date"], own["cumulative"], own["cumulative_low"], own["cumulative_high"])
        ]
        for name, own in paths.groupby("id", sort=False)
    }
    return Figure(legend_of([style]), panels=panel_charts(series, say_y=run.units.outcome))


def _held_out_marks(row: Row) -> list[Mark]:
    def apart(key: str) -> float:
        return (row[key] - row["estimate"]) / row["se"]

    without = CALIBRATED._replace(name="Calibrated model, fitted without it")
    return [
        Mark(row["id"], EXPERIMENT._replace(name="Experiment, ± 2 errors"), 0.0, -2.0, 2.0),
        Mark(
            row["id"],
            without,
            apart("predicted_without"),
            apart("predicted_without_low"),
            apart("predicted_without_high"),
        ),
        Mark(row["id"], NAIVE, apart("predicted_naive")),
    ]


def _by_channel(frame: pd.DataFrame, across: str) -> Iterator[Block]:
    """The column `cell`, with a row for each channel."""
    wide = frame.pivot(index="channel", columns=across, values="cell")[frame[across].unique()]
    return crossed("Channel", wide.fillna(ABSENT).rename(columns=lambda title: title[0].upper() + title[1:]))


def _dates(row: Row) -> str:
    return "undated" if day(row["start"]) == ABSENT else f"{day(row['start'])} to {day(row['end'])}"


def _warnings(row: Row) -> str:
    found = {"conflicts with the rest": row["conflict"], "read too soon": row["short_read"]}
    return ", ".join(warning for warning, applies in found.items() if applies)
