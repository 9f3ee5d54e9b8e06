"""The report below its first screen. Each section yields its blocks, and none where its tables are absent."""

from collections.abc import Callable, Iterator

from ..blocks import Block, Run
from .ahead import calendar, forecast, pacing, saved_scenarios
from .budget import budgets, curves, plan
from .evidence import causal, experiments, sensitivity
from .model import predictive, priors
from .next_test import next_test
from .operations import changes, checks, track_record
from .periods import looking_back
from .returns import decomposition, effects_over_time, geos, ranking, returns

type Section = Callable[[Run], Iterator[Block]]

FOR_EVERYONE: dict[str, Section] = {
    "Pacing": pacing,
    "Forecast": forecast,
    "Calendar": calendar,
    "Other budgets": budgets,
    "Saved scenarios": saved_scenarios,
    "ROAS by channel": returns,
    "Looking back": looking_back,
}
FOR_THE_ANALYST: dict[str, Section] = {
    "The plan in full": plan,
    "Response curves": curves,
    "Decomposition": decomposition,
    "Effects over time": effects_over_time,
    "Ranking": ranking,
    "ROAS by geo": geos,
    "Experiments": experiments,
    "What to test next": next_test,
    "Is it causal?": causal,
    "Does it predict?": predictive,
    "Prior and posterior": priors,
    "Sensitivity": sensitivity,
    "Since the last run": changes,
    "Track record": track_record,
    "Checks": checks,
}
