"""An anchor beside what the sales and spend files show on its dates."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from ..anchors import Anchor
from ..panel import Floats, Panel

CONFIRM = "If the row is right as it stands, put yes in a column called confirmed."

_NEIGHBOURS = 4
_SPEND_TOLERANCE = 1.3
_REBUILT_SPEND_TOLERANCE = 1.6
_LEAST_PART = 0.35


@dataclass(frozen=True, eq=False)
class Record:
    """`regional` is set where a test ran in some geos and the panel cannot tell them from the rest."""

    anchor: Anchor
    panel: Panel
    regional: bool

    @cached_property
    def tested(self) -> Floats:
        """(week,): the share of each week's days in the test."""
        return self._share_until(self.anchor.end)

    @cached_property
    def spend(self) -> Floats:
        return self._total(self.panel.spend)

    @cached_property
    def activity(self) -> Floats:
        """(week,): spend, or for an organic channel its exposure."""
        return self.spend if self.is_paid or self.panel.exposure is None else self._total(self.panel.exposure)

    @property
    def is_paid(self) -> bool:
        return any(name in self.panel.paid for name in self.anchor.channels)

    @property
    def spend_misleads(self) -> bool:
        """Whether the fit takes a `spend` that is likely wrong: to divide a lift by, or to rebuild the usual spend."""
        anchor = self.anchor
        # A test in a part of the market costs less than the files show, and its return is right all the same.
        in_part = not anchor.geos and _LEAST_PART * self.money < (anchor.spend or 0) < self.money
        return (
            any(self.spend_disagreements())
            and (anchor.metric == "lift" or self.shown_arm != 1)
            and not in_part
        )

    @property
    def shown_arm(self) -> float:
        """The files' total as a multiple of usual spend. Where they show both arms, that total is the usual one."""
        return {"low": self.anchor.spend_low, "high": self.anchor.spend_high}.get(self.anchor.recorded, 1.0)

    @property
    def outcome(self) -> float:
        """All sales in the test's geos, while it was read."""
        weekly = self.panel.outcome[:, self._geos].sum(axis=1)
        usual = float(np.nanmean(weekly))
        return float(np.fmax(weekly, usual) @ self._share_until(self.anchor.last_read))

    @cached_property
    def money(self) -> float:
        """Between the arms, as the files suggest it."""
        usual = self.spend @ self.tested
        if self.shown_arm != 1:
            usual = self._around(self.spend, self.tested) * self.tested.sum()
        return float(np.nan_to_num(usual) * (self.anchor.spend_high - self.anchor.spend_low))

    @cached_property
    def level(self) -> float:
        """Activity in the test, as a multiple of that in the weeks around it. NaN where there was none."""
        return self._level(self.tested)

    def refusals(self) -> Iterator[str]:
        """Records from which the test cannot be replayed."""
        anchor, name = self.anchor, "+".join(self.anchor.channels)
        if self.shown_arm != 1:
            if self.is_paid and not anchor.spend and not self.money > 0:
                yield (
                    f"{name} has no spend in the weeks around the test to rebuild its usual spend from. "
                    "Fill in spend."
                )
        elif anchor.start is None:
            if not self.activity @ self.tested > 0:
                yield (
                    f"{name} never ran in the period that this result averages over. Retire it, or give its "
                    "dates."
                )
        elif not self.activity @ self.tested > 0 or (
            anchor.spend_low == 0 and self.level < 0.1 and self._stands_out
        ):
            yield (
                f"recorded is {anchor.recorded}, but the spend files show {name} all but off from "
                f"{anchor.start} to {anchor.end}. If that is the test's own pause, set recorded to low; if "
                "not, correct the dates."
            )

    def contradictions(self) -> Iterator[str]:
        """Where the files look more like another arm than the one that `recorded` names."""
        anchor = self.anchor
        if anchor.start is None or anchor.recorded == "both" or np.isnan(self.level):
            return
        share = min(anchor.spend / self.money, 1) if self.regional and anchor.spend and self.money else 1
        if self.regional and (not anchor.spend or share < 0.2):
            return
        arms = {"usual": 1.0, "low": anchor.spend_low, "high": anchor.spend_high}
        misses = {name: abs(self.level - (1 + share * (arm - 1))) for name, arm in arms.items()}
        nearest = min(misses, key=misses.__getitem__)
        if misses[nearest] < misses[anchor.recorded] / 2 and (self.shown_arm != 1 or self._stands_out):
            yield (
                f'Anchor "{anchor.id}" has recorded: {anchor.recorded}, but on its dates the files show '
                f"{self.level:.0%} of the spend in the weeks around it, which looks like {nearest}. Correct "
                f"recorded or the dates. {CONFIRM}"
            )

    def spend_disagreements(self) -> Iterator[str]:
        anchor = self.anchor
        if not anchor.spend or not self.money > 0:
            return
        tolerance = _SPEND_TOLERANCE if self.shown_arm == 1 else _REBUILT_SPEND_TOLERANCE
        too_little = anchor.spend < self.money / tolerance and not self.regional
        if too_little or anchor.spend > self.money * tolerance:
            regional = " If the test was regional, fill in geos." if too_little and not anchor.geos else ""
            yield (
                f'Anchor "{anchor.id}" has a spend of {anchor.spend:,.0f}, but the spend files put about '
                f"{self.money:,.0f} between its arms. Check its units, dates and arms.{regional} {CONFIRM}"
            )

    @cached_property
    def _geos(self) -> list[int]:
        return [self.panel.geos.index(name) for name in self.anchor.geos or self.panel.geos]

    @property
    def _stands_out(self) -> bool:
        """Whether the level is rare for this channel. One that runs in flights is often off anyway."""
        weeks = np.flatnonzero(self.tested)
        shifts = [
            s for s in range(-weeks[0], len(self.tested) - weeks[-1]) if abs(s) > len(weeks) + _NEIGHBOURS
        ]
        others = np.array([self._level(np.roll(self.tested, shift)) for shift in shifts])
        as_far = others <= self.level + 0.05 if self.level < 1 else others >= self.level - 0.05
        return bool(as_far.sum() <= 0.1 * len(others))

    def _total(self, values: Floats) -> Floats:
        channels = [self.panel.channels.index(name) for name in self.anchor.channels]
        return np.maximum(values[:, self._geos][..., channels], 0).sum(axis=(1, 2))

    def _share_until(self, last: date | None) -> Floats:
        panel, anchor = self.panel, self.anchor
        period = (anchor.start, last) if anchor.start and last else anchor.averaged_over
        first, final = ((day - panel.first_day).days for day in period or (panel.first_day, panel.last_day))
        day = np.arange(7 * len(panel.weeks)).reshape(-1, 7)
        return np.asarray(((day >= first) & (day <= final)).mean(axis=1))

    def _level(self, tested: Floats) -> float:
        """Days of a part week that lie outside the test are taken to have been usual."""
        usual = self._around(self.activity, tested)
        if not usual > 0:
            return np.nan
        return float(1 + tested @ (self.activity / usual - 1) / (tested @ tested))

    @staticmethod
    def _around(weekly: Floats, tested: Floats) -> float:
        weeks = np.flatnonzero(tested)
        near = np.concatenate([weekly[: weeks[0]][-_NEIGHBOURS:], weekly[weeks[-1] + 1 :][:_NEIGHBOURS]])
        return float(near.mean()) if len(near) else np.nan
