"""A panel, the settings and the anchors, laid out as the parts of one model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..panel import Floats, Panel
from . import priors
from .adjustments import Adjustments
from .baseline import LEVEL_MEAN
from .cells import Cells
from .changes import Step, steps_of
from .data import model_data
from .drivers import Drivers
from .evidence import by_prior
from .gaps import unrecorded_carryover
from .linear import LinearTerms
from .media import Media
from .parameters import parameters_of
from .priors import Parameter
from .replay import shown_in_history
from .spectrum import Basis, banded_regression, geo_rotation
from .structure import ChannelCurves, Structure
from .terms import Term

MIN_WEEKS = 13
# As a share of demand. Infinity would make the gradient NaN.
_NO_CEILING = 1e6
_LEAST_CEILING = 0.3  # for weeks of closure or refunds
_CEILING_WEEKS = 13
_CEILING_SLACK = 0.15


@dataclass(frozen=True, eq=False)
class Design:
    panel: Panel
    settings: ModelSettings
    anchors: tuple[Anchor, ...]
    bias_terms: bool
    adjustments: Adjustments = field(default_factory=Adjustments)

    @cached_property
    def structure(self) -> Structure:
        return Structure.of(self.panel, self.settings, self.adjustments)

    @cached_property
    def terms(self) -> list[Term]:
        return [kind(self) for kind in self.structure.terms()]

    @cached_property
    def saturations(self) -> ChannelCurves:
        return self.structure.saturations(self._setting("saturation"))

    @cached_property
    def carryovers(self) -> ChannelCurves:
        return self.structure.carryovers(self._setting("carryover"), self._setting("max_lag"))

    @cached_property
    def curve_data(self) -> dict[str, Floats]:
        """What the curves take beside their parameters, by channel."""
        # The priors of PyMC-Marketing's curves are meant for exposure over its largest value.
        largest = np.maximum(self.media.exposure.max(axis=(1, 2)), 1.0)
        unscaled = [self.saturations.curves[kind].unscaled for kind in self.saturations.kind]
        return {"curve_scale": np.where(unscaled, self.media.unit.mean(axis=(1, 2)), 1 / largest)}

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.settings, self.adjustments.drift)

    @cached_property
    def media(self) -> Media:
        return Media(self.panel, self.settings, self.adjustments)

    @cached_property
    def drivers(self) -> Drivers:
        usual = np.where(self.odd[:, None], np.nan, self.panel.outcome)
        return Drivers(replace(self.panel, outcome=usual), self.settings)

    @cached_property
    def linear(self) -> LinearTerms:
        return LinearTerms(self.panel, self.drivers, self.media.exposure, self.bias_terms, self.tested)

    @cached_property
    def history(self) -> Cells:
        media = self.media
        return Cells(
            exposure=media.lagged(media.with_lead_in(media.exposure)),
            size=media.size[None, :, None],
            log_demand=self.drivers.log_demand[None],
            log_frequency=media.lagged(media.padded(media.log_frequency)),
            covariates=self.covariates(self.panel),
        )

    def covariates(self, panel: Panel) -> dict[str, xr.DataArray]:
        """Return the terms' data in the weeks of `panel`."""
        named = (item for term in self.terms for item in term.data(panel).items())
        return {name: xr.DataArray(np.asarray(array, float), dims=array.dims) for name, array in named}

    @cached_property
    def odd(self) -> Any:
        """(week,): the weeks whose outcome is too far out to learn from."""
        return self.panel.weeks.isin(pd.DatetimeIndex(self.adjustments.odd_weeks))

    @cached_property
    def tested(self) -> Any:
        """(geo, week): the cells whose spend and outcome hold an experiment."""
        shown = (shown_in_history(anchor, self.panel) for anchor in self.anchors)
        return np.any([np.zeros(self.panel.outcome.T.shape, bool), *shown], axis=0)

    @cached_property
    def unseen(self) -> Any:
        """(geo, week): the cells whose outcome is left out."""
        return np.isnan(self.panel.outcome.T) | self.tested | self.odd

    @cached_property
    def kept(self) -> Any:
        """(week,): the weeks in the likelihood. Their unseen cells are sampled, and the other weeks cost nothing."""
        kept = ~self.unseen.all(axis=0)
        # A test that shows in the history can cover all of it.
        return kept if kept.sum() >= MIN_WEEKS else ~self.panel.excluded

    @cached_property
    def basis(self) -> Basis:
        return Basis.over(self.kept)

    @cached_property
    def outcome(self) -> SimpleNamespace:
        """The outcome's side of the likelihood. Shares are of the demand that is predicted for the cell."""
        demand = self.media.size[:, None] * np.exp(self.drivers.log_demand)
        share = np.where(self.unseen, 1.0, self.panel.outcome.T / demand)
        # How noisy each geo is beside the others, from the weekly changes that are its own.
        changes = np.diff(share - share.mean(axis=0))
        own_noise = np.sqrt((changes**2).mean(axis=1)) + 1e-6
        return SimpleNamespace(
            share=share,
            prior_mean=self.prior_mean(self.drivers.values),
            demand=demand,
            ceiling=self._ceiling(share, demand),
            departures=self.drivers.departures(
                self.kept, unrecorded_carryover(self.panel, self.media.exposure)
            ),
            missing=np.flatnonzero(self.unseen & self.kept),
            **geo_rotation(own_noise / np.exp(np.log(own_noise).mean())),
        )

    def prior_mean(self, driver_values: Floats) -> Floats:
        """Return the (geo, week) share that the baseline is expected to be before the fit."""
        # Taking out what the first estimate of demand put in centres the coefficients' priors on zero.
        stated = np.tensordot(self.linear.stated_means, driver_values, 1)
        return LEVEL_MEAN - self.drivers.shared_demand_at(driver_values) + stated

    @cached_property
    def regression(self) -> SimpleNamespace:
        return banded_regression(self.linear.values, self.outcome, self.basis)

    @cached_property
    def pooled(self) -> Floats:
        """(channel,): 1 where the prior on ROAS is the default, which the channels share."""
        tested = {a.channels[0] for a in self.anchors if by_prior(a, self.settings, self.panel)}
        own = tested | set(self.panel.organic)
        return np.array(
            [name not in own and not self.settings.prior_of("roas", name) for name in self.panel.channels],
            float,
        )

    @cached_property
    def coords(self) -> dict[str, Any]:
        """The labels along the dimensions that have them."""
        return {
            "channel": list(self.panel.channels),
            "geo": list(self.panel.geos),
            "week": self.panel.weeks,
            "process": ["own", "shared"][: len(self.panel.geos)],
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        of_terms = {
            str(dim): size for array in self.history.covariates.values() for dim, size in array.sizes.items()
        }
        labelled = {dim: len(labels) for dim, labels in self.coords.items()}
        return of_terms | labelled | {"scale": len(self.linear.scales), "missing": len(self.outcome.missing)}

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self)

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of the parameters that terms can read. They are known without working out any prior."""
        own = {name: parameter.dims for term in self.terms for name, parameter in term.parameters().items()}
        return {"roas": ("channel",)} | own

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(self.sizes[dim] for dim in each.dims) for name, each in self.parameters.items()}

    @cached_property
    def data(self) -> dict[str, xr.Variable]:
        return model_data(self)

    def by_channel(self, name: str) -> Parameter:
        """Return a parameter whose prior the settings can state for each channel."""
        return priors.along(name, "channel", [self.prior(name, channel) for channel in self.panel.channels])

    def prior(self, name: str, channel: str | None = None) -> Floats:
        return priors.quantiles_of(name, self.settings, channel, self.confounding(channel))

    def confounding(self, channel: str | None = None) -> float:
        """Return how surely the budget, or this channel, follows demand, from 0 to 1."""
        budget, *own = self.linear.bias.following
        return max(budget, own[self.panel.channels.index(channel)]) if channel else budget

    def _ceiling(self, share: Floats, demand: Floats) -> Floats:
        """Return the most that media can explain in each week, where that is known.

        It is the outcome. The barrier guards against hidden demand, so where there is no sign of any it gives way
        a little, and a week that is low by chance counts as the weeks around it.
        """
        weekly = pd.Series((np.maximum(share, _LEAST_CEILING) * demand).sum(axis=0) / demand.sum(axis=0))
        around = weekly.where(self.kept).rolling(_CEILING_WEEKS, min_periods=1, center=True).mean()
        trusting = np.maximum(weekly, around) * (1 + _CEILING_SLACK)
        most = trusting + self.confounding() * (weekly - trusting)
        return np.where(self.kept, most, _NO_CEILING) * demand.sum(axis=0)

    def _setting(self, name: str) -> list[Any]:
        return [self.settings.of_channel(channel, name) for channel in self.panel.channels]
