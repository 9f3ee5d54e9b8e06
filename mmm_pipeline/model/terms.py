"""The terms that scale media's effect or add to the baseline. A user's own term is written in the same way."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import xarray as xr

from ..panel import Panel
from . import priors
from .priors import Parameter

if TYPE_CHECKING:
    from .design import Design


class Term:
    """A part of the model, with its own priors and data.

    `log_effect` and `baseline` get the terms' parameters and data as attributes of `v`. They are `pymc.dims`
    tensors, whose named dimensions broadcast as in xarray. The result may have the dimensions `geo` and `week`,
    and for `log_effect` also `channel`.
    """

    priors: ClassVar[Mapping[str, Any]] = {}
    """A `Prior` for each of the term's parameters, by name."""

    plain_arithmetic: ClassVar[bool] = False
    """Whether its formulas also work on `DataArray`s, which saves a stored fit from importing PyMC."""

    def __init__(self, design: "Design") -> None:
        self.design = design

    def parameters(self) -> dict[str, Parameter]:
        if not self.priors:
            return {}
        from .distributions import as_parameter

        sizes = self.design.sizes
        return {
            name: as_parameter(name, prior, tuple(getattr(prior, "dims", None) or ()), sizes)
            for name, prior in self.priors.items()
        }

    def data(self, panel: Panel) -> dict[str, xr.DataArray]:
        """Return what the term reads in the weeks of `panel`, which is the history or the weeks after it."""
        return {}

    def log_effect(self, v: Any) -> Any:
        """Return the log of a factor on media's effect. It must not depend on spend."""
        return None

    def baseline(self, v: Any) -> Any:
        """Return what the term adds to the outcome, as a share of the demand that is predicted for the week."""
        return None


class DemandScaling(Term):
    """Media works in proportion to a power of demand: 0 is an additive model, and 1 a multiplicative one."""

    plain_arithmetic = True

    def parameters(self) -> dict[str, Parameter]:
        settings, name = self.design.settings, "demand_power"
        if settings.form == "blend":
            return {name: priors.scalar(name, priors.quantiles_of(name, settings))}
        return {name: priors.scalar(name, priors.fixed_at(name, float(settings.form == "multiplicative")))}

    def log_effect(self, v: Any) -> Any:
        return v.demand_power * v.log_demand


class GeoEffects(Term):
    """A channel's effect differs between geos, and is pooled on the log scale."""

    plain_arithmetic = True

    def parameters(self) -> dict[str, Parameter]:
        return {
            "geo_spread": self.design.by_channel("geo_spread"),
            "geo_score": Parameter(("channel", "geo")),
        }

    def log_effect(self, v: Any) -> Any:
        return v.geo_spread * v.geo_score


class ChangingEffects(Term):
    """A channel's effect takes steps on the log scale. After the last of them it stays at today's."""

    plain_arithmetic = True

    def parameters(self) -> dict[str, Parameter]:
        steps, settings = self.design.steps, self.design.settings
        sizes = [
            priors.WALK if step.drift_sd else priors.quantiles_of("jump", settings, step.channel)
            for step in steps
        ]
        return {"drift": self.design.by_channel("drift"), "change": Parameter(("step",), np.array(sizes))}

    def data(self, panel: Panel) -> dict[str, xr.DataArray]:
        steps = self.design.steps
        channel = [[step.channel == name for name in panel.channels] for step in steps]
        return {
            "step_channel": xr.DataArray(channel, dims=("step", "channel")),
            "step_declared": xr.DataArray([not step.drift_sd for step in steps], dims="step"),
            "step_drift_sd": xr.DataArray([step.drift_sd for step in steps], dims="step"),
            "step_progress": xr.DataArray([step.progress(panel) for step in steps], dims=("step", "week")),
        }

    def log_effect(self, v: Any) -> Any:
        size = v.change * (v.step_declared + v.step_drift_sd * v.drift) * v.step_channel
        return size.dot(v.step_progress, dim="step")


class SignedControls(Term):
    """A control whose sign is stated has no normal prior, so it is sampled and not integrated out."""

    plain_arithmetic = True

    def parameters(self) -> dict[str, Parameter]:
        row = priors.quantiles_of("signed_effect", self.design.settings)
        return {"signed_effect": priors.along("signed_effect", "signed", [row] * self.design.sizes["signed"])}

    def data(self, panel: Panel) -> dict[str, xr.DataArray]:
        values = self.design.linear.signed(self.design.drivers.at(panel))
        return {"signed_control": xr.DataArray(values, dims=("signed", "geo", "week"))}

    def baseline(self, v: Any) -> Any:
        return (v.signed_effect * v.signed_control).sum("signed")
