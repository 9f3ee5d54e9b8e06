"""Fits one challenger, and asks it what the run's own models were asked."""

from textwrap import shorten

import pandas as pd

from ..analysis.plan import with_files_read
from ..analysis.validation.scores import SCORES
from ..config import Project
from ..config.plan import PlanSettings
from ..config.secrets import redact
from ..model import Fit
from ..results import Check, Findings
from .answers import Answers, Questions
from .own_model import answer_with_settings

_LONGEST_CAUSE = 600


def score_challenger(project: Project, name: str, calibrated: Fit, validation: Findings) -> Findings:
    """Return its rows of the comparison. Whatever goes wrong gives a check that asks for a look, and no error."""
    from .apart import answer_apart, cause_of  # The child runs that module as its script.

    settings, panel = project.settings, calibrated.panel
    if (own := settings.challengers.get(name)) is None:  # It has left mmm.yaml since the graph was loaded.
        return Findings(checks=(Check("challengers", "pass", "It is no longer in mmm.yaml."),))
    origins = backtest_weeks(validation, panel.weeks)
    known = PlanSettings(**with_files_read({"future": settings.plan.future}, project, panel)).known_controls
    asked = Questions(panel, calibrated.anchors, tuple(origins.values()), settings.interval, known)
    try:
        if own.function:
            answers = answer_apart(project, name, asked)
        else:
            answers = answer_with_settings(asked, own.applied_to(settings.model), use_anchors=own.anchors)
    except Exception as error:
        cause = shorten(redact(cause_of(error)), _LONGEST_CAUSE)
        summary = pd.DataFrame([{"model": name, "status": "failed", "detail": cause}])
        return Findings({"challengers": summary}, (_verdict(f'The challenger "{name}" failed. {cause}'),))
    problem = (
        "" if answers.converged else f'The challenger "{name}" has not converged, so its scores are rough.'
    )
    tables = _tables(answers, list(origins))
    for table in tables.values():
        table.insert(0, "model", name)
    return Findings(tables, (_verdict(problem),))


def backtest_weeks(validation: Findings, weeks: pd.DatetimeIndex) -> dict[pd.Timestamp, slice]:
    """Return for each origin of the run's own backtests the weeks that it predicted."""
    table = validation.tables.get("backtest_weeks", pd.DataFrame(columns=["origin", "week"]))
    lasts = table.groupby("origin")["week"].max()
    return {origin: slice(weeks.get_loc(origin), weeks.get_loc(last) + 1) for origin, last in lasts.items()}


def _tables(answers: Answers, origins: list[pd.Timestamp]) -> dict[str, pd.DataFrame]:
    backtests = answers.backtests.reindex(columns=["origin", "anchors", *SCORES])
    status = "converged" if answers.converged else "not converged"
    return {
        "challengers": pd.DataFrame([{"status": status, "anchors_used": answers.anchors_used}]),
        "challenger_roas": answers.roas[["channel", "roas", "roas_low", "roas_high"]].copy(),
        "challenger_backtests": backtests[backtests["origin"].isin(origins)].copy(),
        "challenger_anchors": pd.DataFrame(answers.held_out.items(), columns=["id", "predicted"]),
    }


def _verdict(problem: str) -> Check:
    return Check.of("challengers", filter(None, [problem]), "It was fitted and scored.")
