"""The baseline's regressors, and the scale of the normal prior on each one's coefficient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..panel import Floats, Panel
from .confounding import SHIFTS, BiasTerms
from .drivers import Drivers
from .gaps import UNRECORDED_SD, unrecorded_carryover

TREND_SD = 0.15
# Of the effect of an event or of a yes-or-no control, as a share of demand. Black Friday can double sales.
SWITCH_SD = 0.5
_SCALES = {"season": "season", "control": "controls", "holiday": "holidays"}


@dataclass(frozen=True)
class Regressor:
    """The prior SD of its coefficient is `base` times the learned `scales`, each a prior's name and a label."""

    kind: str
    name: str
    base: float
    scales: tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A control with a stated sign cannot be integrated out, so it is kept apart and sampled."""

    panel: Panel
    drivers: Drivers
    exposure: Floats
    with_bias: bool
    tested: np.ndarray  # (geo, week): the cells whose spend an experiment set

    @cached_property
    def bias(self) -> BiasTerms:
        return BiasTerms(self.drivers, self.exposure, self.tested)

    @cached_property
    def signs(self) -> Floats:
        stated = self.drivers.settings.control_signs
        sign = {"positive": 1.0, "negative": -1.0, None: 0.0}
        return np.array(
            [sign[stated.get(name) if kind == "control" else None] for kind, name in self.drivers.terms]
        )

    @cached_property
    def terms(self) -> list[Regressor]:
        drivers = zip(self.drivers.terms, self.drivers.values, self.signs, self._stated[1], strict=True)
        terms = [
            Regressor(*term, sd, ()) if sd else _driver_term(*term, values)
            for term, values, sign, sd in drivers
            if not sign
        ]
        terms += [Regressor("unrecorded", "", UNRECORDED_SD, ())] * len(self._unrecorded(self.exposure))
        if self.with_bias:
            shared, factors = ("shared_bias", ""), range(self.bias.factor_count)
            channels = self.panel.channels
            terms += [
                Regressor("bias", name, 1.0, (("channel_bias", ""), ("own_bias", name))) for name in channels
            ]
            terms += [Regressor("bias", f"factor {i + 1}", 1.0, (shared,)) for i in factors]
            terms += [
                Regressor("bias", f"factor {i + 1}, {weeks:+d}", 1.0, (("shifted_bias", ""),))
                for weeks in SHIFTS
                for i in factors
            ]
        return terms

    @property
    def stated_means(self) -> Floats:
        """(driver,): the mean of each coefficient's prior, which is zero unless the settings state it."""
        return self._stated[0]

    @cached_property
    def _stated(self) -> Floats:
        """The mean and the SD of the prior that the settings state for each driver, or zeros."""
        found = np.zeros((2, len(self.drivers.terms)))
        for i, (kind, name) in enumerate(self.drivers.terms):
            if kind == "control" and (prior := self.drivers.settings.controls.get(name)):
                mean, sd = prior.stated.mean_and_sd
                step = self.drivers.step(i, relative=prior.elasticity is not None)
                found[:, i] = mean / step, max(sd / step, 1e-6)
        return found

    @cached_property
    def values(self) -> Floats:
        return self.at(self.drivers.values, self.exposure)

    @property
    def base_scale(self) -> Floats:
        return np.array([term.base for term in self.terms])

    @property
    def scale_map(self) -> Floats:
        mapped = [[scale in term.scales for scale in self.scales] for term in self.terms]
        return np.array(mapped, float).reshape(len(self.terms), -1)

    def at(self, driver_values: Floats, exposure: Floats) -> Floats:
        """The terms over the panel's weeks, and any that follow them."""
        parts = [driver_values[self.signs == 0], self._unrecorded(exposure)]
        if self.with_bias:
            parts.append(self.bias.at(exposure, driver_values))
        return np.concatenate(parts)

    def signed(self, driver_values: Floats) -> Floats:
        return (self.signs[:, None, None] * driver_values)[self.signs != 0]

    def _unrecorded(self, exposure: Floats) -> Floats:
        return unrecorded_carryover(self.panel, exposure)

    @cached_property
    def scales(self) -> list[tuple[str, str]]:
        """Each learned scale, by the name of its prior and any channel that it belongs to."""
        return list(dict.fromkeys(scale for term in self.terms for scale in term.scales))


def _driver_term(kind: str, name: str, values: Floats) -> Regressor:
    if kind == "trend":
        return Regressor(kind, name, TREND_SD, ())
    if kind == "event" or (kind == "control" and all(len(np.unique(series)) <= 2 for series in values)):
        return Regressor(kind, name, SWITCH_SD / np.ptp(values), ())
    # A season is smooth: its higher harmonics are smaller.
    base = 1 / np.sqrt(int(name.split()[1])) if kind == "season" else 1.0
    return Regressor(kind, name, base, ((_SCALES[kind], ""),))
