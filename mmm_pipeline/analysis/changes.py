"""Why this run differs from the one before.

The earlier run's inputs become today's one cause at a time, with a refit after each, and a cause gets
the move of its own step. The last step is today's fit, so a week with one cause costs no refit. A move that
the sampler's own error could have made counts as sampling noise. The parts add up to the change.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ..anchors import Anchor, anchors_fingerprint
from ..config import Settings
from ..errors import InputError
from ..model import Fit, check_settings, fit_model
from ..panel import Floats, Panel
from ..results import Check, Findings
from .plan import make_plan

CAUSES = RESTATED, NEW_WEEKS, ANCHORS, SETTINGS, NOISE = (
    "restated_history",
    "new_weeks",
    "anchors",
    "settings",
    "sampling_noise",
)
COLUMNS = ["quantity", "channel", "previous", "current", "change", *CAUSES]
JUMP = "roas_jump"

_DATA_SETTINGS = {"sales", "spend", "controls", "week_start", "start", "exclude_weeks", "window_weeks"}
_NOISE_BAND = 2 * np.sqrt(2)  # two errors of a difference between two fits
_PLAN_BATCHES = 4
_JUMP_SDS = 4


@dataclass(frozen=True, eq=False)
class Basis:
    """What a run was made from. `version` is the product's."""

    panel: Panel
    anchors: tuple[Anchor, ...]
    settings: Settings
    version: str

    @property
    def model_key(self) -> tuple[str, ...]:
        """Equal where the posterior is the same, though the draws need not be."""
        model = self.settings.model.model_dump_json(exclude={"sampler", "validation"})
        return self.panel.fingerprint, anchors_fingerprint(self.anchors), model, self.version

    @property
    def key(self) -> tuple[str, ...]:
        return *self.model_key, self.settings.plan.model_dump_json(exclude={"scenarios"})


@dataclass(frozen=True, eq=False)
class Solved:
    """A basis with its calibrated fit, and its planned spend by channel."""

    basis: Basis
    fit: Fit
    planned_spend: pd.Series

    @property
    def roas(self) -> pd.Series:
        return self.by_channel(np.median(self.fit.roas, axis=0))

    @property
    def log_roas_sd(self) -> pd.Series:
        return self.by_channel(np.log(self.fit.roas).std(axis=0))

    def by_channel(self, values: Floats) -> pd.Series:
        return pd.Series(values, list(self.fit.panel.channels))


type Step = tuple[str, Solved, Solved]


def changes_findings(before: Solved | None, now: Solved) -> Findings:
    """The table `changes`, and the check on a jump in ROAS that the data alone caused."""
    if before is None:
        first = Check(JUMP, "pass", "There is no earlier run to compare with.")
        return Findings({"changes": pd.DataFrame(columns=COLUMNS)}, (first,))
    steps = _steps(before, now)
    channels = [name for name in now.fit.panel.paid if name in before.fit.panel.paid]
    ess = np.maximum(np.minimum(now.by_channel(np.array(now.fit.diagnostics.ess)), before.fit.draws), 1)
    # The error of a median is 1.25 times that of a mean.
    roas_error = 1.2533 * now.roas * now.log_roas_sd / np.sqrt(ess)
    moved = any(
        cause != NOISE and not old.planned_spend.equals(new.planned_spend) for cause, old, new in steps
    )
    plan_error = _plan_error(now) if moved else 0 * now.planned_spend
    table = pd.concat(
        [_split("roas", steps, roas_error, channels), _split("planned_spend", steps, plan_error, channels)]
    )
    return Findings({"changes": table.reset_index(drop=True)}, (_jump_check(steps, channels),))


def _steps(before: Solved, now: Solved) -> list[Step]:
    path: list[tuple[str, Solved]] = [(NOISE, before)]
    for cause, basis in _one_cause_at_a_time(before.basis, now.basis):
        last = path[-1][1]
        if basis.key == now.basis.key:
            path.append((NOISE if basis.key == last.basis.key else cause, now))
            break
        if basis.key != last.basis.key and (solved := _solve(basis, last, now)):
            path.append((cause, solved))
    return [(cause, old, new) for (_, old), (cause, new) in pairwise(path)]


def _one_cause_at_a_time(old: Basis, new: Basis) -> Iterator[tuple[str, Basis]]:
    basis = replace(old, version=new.version)
    yield SETTINGS, basis
    old_weeks = new.panel.select_weeks(slice(int(new.panel.weeks.searchsorted(old.panel.weeks[-1], "right"))))
    read_alike = old.settings.model_dump(include=_DATA_SETTINGS) == new.settings.model_dump(
        include=_DATA_SETTINGS
    )
    if len(old_weeks.weeks):
        # A rolling window drops a week for each that it gains, which is no restatement.
        start = int(old.panel.weeks.searchsorted(old_weeks.weeks[0])) if read_alike else 0
        if old.panel.select_weeks(slice(start, None)).fingerprint != old_weeks.fingerprint:
            yield RESTATED if read_alike else SETTINGS, replace(basis, panel=old_weeks)
    yield NEW_WEEKS, replace(basis, panel=new.panel)
    yield ANCHORS, replace(basis, panel=new.panel, anchors=new.anchors)
    yield SETTINGS, new


def _solve(basis: Basis, last: Solved, now: Solved) -> Solved | None:
    """None where the old settings do not suit the new data. The step's move then falls to the next one."""
    try:
        fit = next((known.fit for known in (last, now) if known.basis.model_key == basis.model_key), None)
        if fit is None:
            anchors = [anchor for anchor in basis.anchors if _suits(anchor, basis)]
            fit = fit_model(basis.panel, basis.settings.model, anchors, calibrated=True)
    except InputError:
        return None
    try:
        planned = pd.Series(make_plan(fit, basis.settings.plan).planned, list(fit.panel.channels))
    except InputError:  # Last week's limits can contradict this week's spend; its ROAS still counts.
        planned = last.planned_spend
    return Solved(basis, fit, planned)


def _suits(anchor: Anchor, basis: Basis) -> bool:
    panel = basis.panel
    if not (set(anchor.channels) <= set(panel.channels) and set(anchor.geos) <= set(panel.geos)):
        return False
    if (
        anchor.start
        and anchor.last_read
        and not panel.first_day <= anchor.start <= anchor.last_read <= panel.last_day
    ):
        return False
    try:
        check_settings(panel, basis.settings.model, [anchor])
    except InputError:
        return False
    return True


def _plan_error(now: Solved) -> pd.Series:
    """The Monte Carlo error of the plan, from the plans of a few batches of draws."""
    batches = np.array_split(np.arange(now.fit.draws), _PLAN_BATCHES)
    plans = [make_plan(now.fit.select(batch), now.basis.settings.plan).planned for batch in batches]
    return now.by_channel(np.std(plans, axis=0, ddof=1) / np.sqrt(_PLAN_BATCHES))


def _split(quantity: str, steps: list[Step], error: pd.Series, channels: list[str]) -> pd.DataFrame:
    def values(solved: Solved) -> pd.Series:
        return getattr(solved, quantity).reindex(channels)

    table = pd.DataFrame({"previous": values(steps[0][1]), "current": values(steps[-1][2])})
    table["change"] = table["current"] - table["previous"]
    table[list(CAUSES)] = 0.0
    for cause, old, new in steps:
        move = values(new) - values(old)
        real = move.abs() > _NOISE_BAND * error.reindex(channels)
        table[cause] += move.where(real, 0.0)
        table[NOISE] += move.where(~real, 0.0)
    return table.rename_axis("channel").reset_index().assign(quantity=quantity)[COLUMNS]


def _jump_check(steps: list[Step], channels: list[str]) -> Check:
    """A jump is large in itself, and far larger than what the new weeks could have taught."""
    before, now = steps[0][1], steps[-1][2]
    unexplained = [(old, new) for cause, old, new in steps if cause not in (ANCHORS, SETTINGS)]
    problems = []
    if unexplained:
        moves = pd.concat([np.log(new.roas / old.roas) for old, new in unexplained], axis=1)
        move = moves.sum(axis=1)
        was, became = unexplained[0][0].log_roas_sd, unexplained[-1][1].log_roas_sd
        new_share = (now.fit.panel.weeks > before.fit.panel.weeks[-1]).mean()
        # A posterior mean is a martingale: its expected squared move is the variance that new data remove.
        expected = np.sqrt(np.maximum(was**2 - became**2, was**2 * max(new_share, _JUMP_SDS**-2)))
        limit = np.maximum(np.log(now.basis.settings.gate.max_roas_ratio), _JUMP_SDS * expected)
        problems = [
            f'The ROAS of "{name}" went from {before.roas[name]:,.3g} to {now.roas[name]:,.3g}, '
            f"and the data alone multiplied it by {np.exp(move[name]):,.3g}."
            for name in channels
            if abs(move[name]) > limit[name] and name not in (*before.fit.unmeasured, *now.fit.unmeasured)
        ]
    if problems:
        problems.append(
            "No new anchor or setting explains that. Look for a changed unit or currency in "
            "restatements.csv; if the data are right, `mmm release` the run."
        )
    return Check.of(JUMP, problems, "No channel's ROAS jumped without a new anchor or setting.", "fail")
