"""The places at which a response is wanted."""

from dataclasses import dataclass, field

import xarray as xr

from ..panel import Floats


@dataclass(frozen=True)
class Cells:
    """Some weeks of every channel and geo. Each array broadcasts to (channel, geo, week)."""

    exposure: Floats  # with a last axis of lags, and in units of the channel's usual active week
    size: Floats  # the geo's mean outcome
    log_demand: Floats  # the demand that season, trend and controls predict, against that mean
    log_frequency: Floats  # lagged like the exposure
    covariates: dict[str, xr.DataArray] = field(default_factory=dict)  # the terms' own data

    @property
    def count(self) -> int:
        return self.exposure[..., 0].size

    @property
    def named(self) -> dict[str, xr.DataArray]:
        """The data that terms read."""
        return {"log_demand": xr.DataArray(self.log_demand[0], dims=("geo", "week")), **self.covariates}
