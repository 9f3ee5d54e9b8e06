"""Which curves and terms a model has. Only these change the compiled graph: sizes, anchors and priors are data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..config.model import ModelSettings
from ..panel import Panel
from .adjustments import Adjustments
from .curves import CARRYOVERS, SATURATIONS, Curve
from .extensions import carryover_named, saturation_named, term_class
from .terms import ChangingEffects, DemandScaling, GeoEffects, SignedControls, Term

_PLAIN = {"flexible", "michaelis_menten", "s_shaped", "geometric"}


@dataclass(frozen=True, eq=False)
class ChannelCurves:
    """The curves that are compiled, and for each channel the position of its own among them."""

    curves: tuple[Curve, ...]
    kind: np.ndarray

    @classmethod
    def of(cls, compiled: Iterable[Curve], chosen: Sequence[Curve]) -> "ChannelCurves":
        curves = tuple(dict.fromkeys([*compiled, *chosen]))
        return cls(curves, np.array([curves.index(curve) for curve in chosen]))

    @property
    def named(self) -> np.ndarray:
        """(channel,): whether the settings name its curve by a class."""
        return np.array([self.curves[kind].name not in {*SATURATIONS, *CARRYOVERS} for kind in self.kind])


@dataclass(frozen=True)
class Structure:
    """The extras are compiled together, so that a machine needs few variants. An unused one does little work."""

    geos: bool
    extras: bool  # free Hill slopes, logistic curves, delayed carryover, frequency, or controls with a sign
    changes: bool
    funnel: bool
    named_curves: bool
    own_terms: tuple[str, ...]

    @classmethod
    def of(cls, panel: Panel, settings: ModelSettings, adjustments: Adjustments) -> "Structure":
        chosen = {
            settings.of_channel(name, setting)
            for name in panel.channels
            for setting in ("saturation", "carryover")
        }
        short = chosen & {*SATURATIONS, *CARRYOVERS}
        frequency = panel.frequency is not None and not np.isnan(panel.frequency).all()
        extras = bool(short - _PLAIN or frequency or settings.control_signs)
        changes = bool(adjustments.drift or any(own.changes for own in settings.channels.values()))
        funnel = bool(adjustments.links)
        return cls(not panel.is_national, extras, changes, funnel, chosen != short, settings.terms)

    @property
    def is_extended(self) -> bool:
        """Whether the graph holds code from outside this package."""
        return self.named_curves or bool(self.own_terms)

    def terms(self) -> list[type[Term]]:
        optional = (
            [GeoEffects] * self.geos + [ChangingEffects] * self.changes + [SignedControls] * self.extras
        )
        return [DemandScaling, *optional, *map(term_class, self.own_terms)]

    def saturations(self, names: Sequence[str]) -> ChannelCurves:
        return ChannelCurves.of(SATURATIONS.values() if self.extras else (), [*map(saturation_named, names)])

    def carryovers(self, names: Sequence[str], max_lags: Sequence[int]) -> ChannelCurves:
        return ChannelCurves.of(
            CARRYOVERS.values() if self.extras else (), [*map(carryover_named, names, max_lags)]
        )
