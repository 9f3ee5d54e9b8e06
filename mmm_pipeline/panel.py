"""The weekly table that every fit starts from."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

# A channel that ran in fewer weeks has had too little chance to show its effect.
LEAST_ACTIVE_WEEKS = 8
NATIONAL = "national"
EARLIER_WEEKS = 52  # the longest carryover that the model takes

_DIMS = {
    "outcome": ("week", "geo"),
    "spend": ("week", "geo", "channel"),
    "control_values": ("week", "geo", "control"),
    "exposure": ("week", "geo", "channel"),
    "frequency": ("week", "geo", "channel"),
    "population": ("geo",),
    "earlier_exposure": ("earlier_week", "geo", "channel"),
}


@dataclass(frozen=True, eq=False)
class Panel:
    """Consecutive weeks, labelled by their first day, by geo. National data has the one geo `NATIONAL`.

    outcome: (week, geo). NaN in excluded weeks, and only there.
    spend: (week, geo, channel). Zero for organic channels. A refund can make it negative.
    control_values: (week, geo, control), or None without controls.
    exposure: (week, geo, channel), what reached people: impressions, GRPs, reach or sends, and spend for the
        channels that have no such measure. None if no channel has one.
    frequency: (week, geo, channel), mean frequency where the exposure is reach, and NaN for other channels.
    population: (geo,).
    earlier_exposure: (earlier week, geo, channel), the exposure, or else the spend, of up to 52 weeks that are
        on file and end where the panel starts. It carries into the first weeks. None if there are none.
    """

    weeks: pd.DatetimeIndex
    channels: tuple[str, ...]
    outcome: Floats
    spend: Floats
    geos: tuple[str, ...] = (NATIONAL,)
    controls: tuple[str, ...] = ()
    control_values: Floats | None = None
    organic: tuple[str, ...] = ()
    exposure: Floats | None = None
    frequency: Floats | None = None
    population: Floats | None = None
    earlier_exposure: Floats | None = None

    def __post_init__(self) -> None:
        for name, values in self._arrays().items():
            expected = tuple(len(self._coords()[dim]) for dim in _DIMS[name])
            if values.shape != expected:
                raise ValueError(f"{name} has shape {values.shape}, but {_DIMS[name]} is {expected}")

    @property
    def is_national(self) -> bool:
        return len(self.geos) == 1

    @property
    def paid(self) -> tuple[str, ...]:
        return tuple(channel for channel in self.channels if channel not in self.organic)

    @property
    def excluded(self) -> NDArray[np.bool_]:
        """(week,): the weeks whose outcome is left out. Their spend still carries over."""
        return np.asarray(np.isnan(self.outcome).any(axis=1))

    @property
    def first_day(self) -> date:
        return self.weeks[0].date()

    @property
    def last_day(self) -> date:
        return self.weeks[-1].date() + timedelta(days=6)

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of every name and number."""
        names = (self.first_day, self.geos, self.channels, self.controls, self.organic)
        digest = hashlib.sha256(repr(names).encode())
        for name, values in self._arrays().items():
            digest.update(name.encode() + np.where(np.isnan(values), np.nan, values + 0.0).tobytes())
        return digest.hexdigest()[:16]

    def has_exposure(self, channel: str) -> bool:
        """Whether something other than its spend measures the channel's exposure."""
        i = self.channels.index(channel)
        return self.exposure is not None and not np.array_equal(self.exposure[..., i], self.spend[..., i])

    def control(self, name: str) -> xr.DataArray:
        """One control, by week and geo."""
        if self.control_values is None or name not in self.controls:
            raise KeyError(f'"{name}" is not among the controls {self.controls}')
        return xr.DataArray(self.control_values[..., self.controls.index(name)], dims=("week", "geo"))

    def select_weeks(self, weeks: slice) -> "Panel":
        cut = {name: values[weeks] for name, values in self._arrays().items() if _DIMS[name][0] == "week"}
        if first := weeks.indices(len(self.weeks))[0]:
            before = (self.spend if self.exposure is None else self.exposure)[:first]
            known = [before] if self.earlier_exposure is None else [self.earlier_exposure, before]
            cut["earlier_exposure"] = np.concatenate(known)[-EARLIER_WEEKS:]
        return replace(self, weeks=self.weeks[weeks], **cut)  # type: ignore[arg-type]

    def to_frame(self) -> pd.DataFrame:
        """`week`, `geo` if any, `outcome`, spend under each paid channel's name, then the rest."""
        columns = {"week": np.repeat(self.weeks.to_numpy(), len(self.geos))}
        if not self.is_national:
            columns["geo"] = np.tile(self.geos, len(self.weeks))
        columns["outcome"] = self.outcome.ravel()
        columns |= {name: self.spend[..., self.channels.index(name)].ravel() for name in self.paid}
        if self.control_values is not None:
            columns |= {name: self.control_values[..., i].ravel() for i, name in enumerate(self.controls)}
        for i, name in enumerate(self.channels):
            if self.exposure is not None and self.has_exposure(name):
                columns[name if name in self.organic else f"{name}_exposure"] = self.exposure[..., i].ravel()
            if self.frequency is not None and not np.isnan(self.frequency[..., i]).all():
                columns[f"{name}_frequency"] = self.frequency[..., i].ravel()
        if self.population is not None:
            columns["population"] = np.tile(self.population, len(self.weeks))
        return pd.DataFrame(columns)

    def to_dataset(self) -> xr.Dataset:
        """The whole panel, in a form that NetCDF holds without loss."""
        arrays = {name: (_DIMS[name], values) for name, values in self._arrays().items()}
        organic = np.array([name in self.organic for name in self.channels], dtype="int8")
        coords = {dim: labels for dim, labels in self._coords().items() if len(labels)}
        return xr.Dataset({**arrays, "organic": ("channel", organic)}, coords=coords)

    @classmethod
    def from_dataset(cls, data: xr.Dataset) -> "Panel":
        def labels(dim: str) -> tuple[str, ...]:
            return tuple(map(str, data[dim].values)) if dim in data.coords else ()

        channels = labels("channel")
        return cls(
            weeks=pd.DatetimeIndex(data["week"].values),
            geos=labels("geo"),
            channels=channels,
            controls=labels("control"),
            organic=tuple(name for name, flag in zip(channels, data["organic"].values, strict=True) if flag),
            **{name: data[name].to_numpy() for name in _DIMS if name in data},
        )

    def _arrays(self) -> dict[str, Floats]:
        return {name: values for name in _DIMS if (values := getattr(self, name)) is not None and values.size}

    def _coords(self) -> dict[str, pd.Index | list[str]]:
        return {
            "earlier_week": pd.RangeIndex(
                0 if self.earlier_exposure is None else -len(self.earlier_exposure), 0
            ),
            "week": self.weeks,
            "geo": list(self.geos),
            "channel": list(self.channels),
            "control": list(self.controls),
        }
