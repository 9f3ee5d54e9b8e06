"""How this run compares with earlier ones, and its checks."""

from collections.abc import Iterator

import pandas as pd

from ...results import checks_table
from ..blocks import Block, Figure, Run, Text, figures, intervals, table, words
from ..wording import counted, day, number, percent
from .evidence import NAMING, RESULT
from .model import weekly_chart

_CAUSES = {
    "restated_history": "Restated history",
    "new_weeks": "New weeks",
    "anchors": "Experiments",
    "settings": "Settings",
    "sampling_noise": "Sampling noise",
}
_RESTATEMENTS_SHOWN = 100


def changes(run: Run) -> Iterator[Block]:
    units = run.units
    if (found := run.get("changes")) is not None and not found["change"].any():
        yield Text("Every return and every planned spend is as in the published run.")
    elif found is not None:
        yield Text(
            "How each figure differs from the published run's, and why. The causes add up to the change."
        )
        returns = f"{units.outcome_name} per unit of spend" if units.counts else "ROAS"
        for quantity, title, say in (
            ("planned_spend", "Planned spend", units.money),
            ("roas", returns, number),
        ):
            own = found[found["quantity"] == quantity]
            columns = [
                words(title, "channel"),
                figures("Before", "previous", say),
                figures("Now", "current", say),
            ]
            causes = {"change": "Change"} | {key: name for key, name in _CAUSES.items() if own[key].any()}
            yield table(own, columns + [figures(name, key, say, signed=True) for key, name in causes.items()])
    if (restated := run.get("restatements")) is not None:
        yield Text(
            f"{counted(len(restated), 'figure')} in {counted(restated['week'].nunique(), 'past week')} "
            "changed in the source files. This run uses the new values, and the old ones stay on record.",
            "Restated history",
        )
        columns = [
            words("Week", "week", day),
            *([words("Geo", "geo")] if restated["geo"].nunique() > 1 else []),
            words("What", "measure"),
            words("Name", "name"),
            figures("Before", "previous", number),
            figures("Now", "current", number),
            figures("Change", "change", number, signed=True),
        ]
        largest = restated.sort_values("change", key=abs, ascending=False).head(_RESTATEMENTS_SHOWN)
        yield table(largest.sort_values("week"), columns, "The largest restatements")


def track_record(run: Run) -> Iterator[Block]:
    if (weeks := run.get("track_record_weeks")) is not None:
        freshest = weeks.sort_values("weeks_ahead").drop_duplicates("week")
        yield Text(
            f"Published models have since met {counted(len(freshest), 'week')} that they had not seen. They "
            f"missed by {percent(freshest['error_share'].abs().mean())} on average, and their "
            f"{run.units.interval} intervals held {percent(freshest['covered'].mean())} of those weeks."
        )
        if len(freshest) > 2:
            yield Figure(weekly_chart(run, freshest, "Forecast at the time"))
    if (tests := run.get("track_record_anchors")) is not None:
        yield Text("Each experiment, as the last model that was published without it predicted it.")
        columns = [*NAMING, RESULT, intervals("Predicted", "predicted", number), words("By run", "model_run")]
        yield table(tests.sort_values("model_run").drop_duplicates("id", keep="last"), columns)


def checks(run: Run) -> Iterator[Block]:
    found = checks_table(run.checks)
    passed = found["status"] == "pass"
    columns = [words("Status", "status"), words("Check", "check"), words("Detail", "detail")]
    if len(found):
        yield Text(
            f"{passed.sum()} of {counted(len(found), 'check')} passed. A fail holds the run; a review does "
            "not."
        )
    if not passed.all():
        yield table(found[~passed].sort_values("status", kind="stable"), columns)
    if passed.any():
        yield table(found[passed], columns, "The checks that passed")
    if (diagnostics := run.get("diagnostics")) is not None:
        columns = [
            words("Model", "model"),
            figures("Worst R-hat", "rhat", "{:.3f}".format),
            figures("Lowest ESS", "min_ess", "{:,.0f}".format),
            figures("Divergences", "divergences", str),
            figures("Draws", "draws", "{:,}".format),
            figures("Attempts", "attempts", str),
        ]
        yield table(diagnostics, columns, "The sampler")
    if run.notices:
        yield table(pd.DataFrame({"notice": run.notices}), [words("Notices from this run", "notice")])
