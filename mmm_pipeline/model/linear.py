"""The baseline's regressors, and the scale of the normal prior on each one's coefficient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..panel import Floats
from .confounding import SHIFTS, BiasTerms
from .drivers import Drivers
from .gaps import UNRECORDED_SD, unrecorded_carryover

TREND_SD = 0.15
# Of the effect of an event or of a yes-or-no control, as a share of demand. Black Friday can double sales.
SWITCH_SD = 0.5
_SCALES = {"season": "season", "control": "controls", "holiday": "holidays"}


@dataclass(frozen=True)
class Term:
    """The prior SD of its coefficient is `base` times the learned `scales`, each a prior's name and a label."""

    kind: str
    name: str
    base: float
    scales: tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A control with a stated sign cannot be integrated out, so it is kept apart and sampled."""

    drivers: Drivers
    exposure: Floats
    with_bias: bool

    @cached_property
    def bias(self) -> BiasTerms:
        return BiasTerms(self.drivers, self.exposure)

    @cached_property
    def signs(self) -> Floats:
        stated = self.drivers.settings.control_signs
        sign = {"positive": 1.0, "negative": -1.0, None: 0.0}
        return np.array(
            [sign[stated.get(name) if kind == "control" else None] for kind, name in self.drivers.terms]
        )

    @cached_property
    def terms(self) -> list[Term]:
        drivers = zip(self.drivers.terms, self.drivers.values, self.signs, strict=True)
        terms = [_driver_term(*term, values) for term, values, sign in drivers if not sign]
        terms += [Term("unrecorded", "", UNRECORDED_SD, ())] * len(self._unrecorded(self.exposure))
        if self.with_bias:
            shared, factors = ("shared_bias", ""), range(self.bias.factor_count)
            channels = self.drivers.panel.channels
            terms += [
                Term("bias", name, 1.0, (("channel_bias", ""), ("own_bias", name))) for name in channels
            ]
            terms += [Term("bias", f"factor {i + 1}", 1.0, (shared,)) for i in factors]
            terms += [
                Term("bias", f"factor {i + 1}, {weeks:+d}", 1.0, (("shifted_bias", ""),))
                for weeks in SHIFTS
                for i in factors
            ]
        return terms

    @cached_property
    def values(self) -> Floats:
        return self.at(self.drivers.values, self.exposure)

    @property
    def scales(self) -> list[str]:
        """The name of each learned scale's prior."""
        return [name for name, _ in self._scales]

    @property
    def base_scale(self) -> Floats:
        return np.array([term.base for term in self.terms])

    @property
    def scale_map(self) -> Floats:
        mapped = [[scale in term.scales for scale in self._scales] for term in self.terms]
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
        return unrecorded_carryover(self.drivers.panel, exposure)

    @cached_property
    def _scales(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(scale for term in self.terms for scale in term.scales))


def _driver_term(kind: str, name: str, values: Floats) -> Term:
    if kind == "trend":
        return Term(kind, name, TREND_SD, ())
    if kind == "event" or (kind == "control" and all(len(np.unique(series)) <= 2 for series in values)):
        return Term(kind, name, SWITCH_SD / np.ptp(values), ())
    # A season is smooth: its higher harmonics are smaller.
    base = 1 / np.sqrt(int(name.split()[1])) if kind == "season" else 1.0
    return Term(kind, name, base, ((_SCALES[kind], ""),))
