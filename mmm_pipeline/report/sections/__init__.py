"""The report below its first screen. Each section yields its blocks, and none where its tables are absent."""

from collections.abc import Callable, Iterator

from ..blocks import Block, Run
from .budget import budgets, curves, plan
from .evidence import causal, experiments, next_test, sensitivity
from .model import predictive, priors
from .operations import changes, checks, track_record
from .returns import decomposition, geos, ranking, returns

type Section = Callable[[Run], Iterator[Block]]

FOR_EVERYONE: dict[str, Section] = {
    "Other budgets": budgets,
    "ROAS by channel": returns,
}
FOR_THE_ANALYST: dict[str, Section] = {
    "The plan in full": plan,
    "Response curves": curves,
    "Decomposition": decomposition,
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
