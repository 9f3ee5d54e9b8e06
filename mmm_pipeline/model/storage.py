"""A fit as one NetCDF file that ArviZ opens."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from pydantic import BaseModel

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..errors import DamagedFile, InputError
from ..panel import Panel
from .design import Design
from .diagnostics import Diagnostics

if TYPE_CHECKING:
    from .fit import Fit

FORMAT = 1
# What is solved from the parameters, with its dimensions.
DERIVED = {"coefficient": ("channel",), "elasticity": ("channel",), "geo_contribution": ("channel", "geo")}


class _Description(BaseModel, ser_json_inf_nan="constants"):
    calibrated: bool
    bias_terms: bool
    settings: ModelSettings
    anchors: tuple[Anchor, ...]
    diagnostics: Diagnostics


def save(fit: "Fit", path: Path) -> None:
    design = fit.design
    dims = (
        {name: (dim,) for name, dim in design.structure.blocks().items()}
        | design.structure.scores()
        | DERIVED
    )
    posterior = xr.Dataset(
        {
            name: (("chain", "draw", *dims[name]), values.reshape(fit.chains, -1, *values.shape[1:]))
            for name, values in fit.all_values().items()
            if values.size
        },
        coords={"chain": np.arange(fit.chains), "draw": np.arange(fit.draws // fit.chains)},
    ).assign_coords(channel=list(fit.panel.channels), geo=list(fit.panel.geos))
    description = _Description(
        calibrated=fit.calibrated,
        bias_terms=design.bias_terms,
        settings=fit.settings,
        anchors=fit.anchors,
        diagnostics=fit.diagnostics,
    )
    groups = {
        "/": xr.Dataset(attrs={"format": FORMAT, "description": description.model_dump_json()}),
        "posterior": posterior,
        "sample_stats": xr.Dataset({name: (("chain", "draw"), values) for name, values in fit.stats.items()}),
        "constant_data": fit.panel.to_dataset(),
    }
    # HDF5 can crash the process when a write fails, so the file is made in memory.
    Path(path).write_bytes(xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def _opened(path: Path) -> xr.DataTree:
    try:
        return xr.open_datatree(path, engine="h5netcdf")
    except OSError as error:
        if error.errno:  # HDF5 gives no number to a fault in the file's own contents.
            raise
        raise DamagedFile(
            f"{path} is damaged, or is not a saved fit. If it belongs to a stored run, `mmm sync` fits it again."
        ) from error


def load(path: Path) -> dict[str, Any]:
    """The fields of the stored Fit."""
    with _opened(path) as tree:
        if tree.attrs["format"] > FORMAT:
            raise InputError(
                f"{path} was written by a later release (format {tree.attrs['format']}). Upgrade to read it."
            )
        stored = _Description.model_validate_json(tree.attrs["description"])
        panel = Panel.from_dataset(tree["constant_data"].to_dataset())
        posterior = tree["posterior"]
        chains, draws = posterior.sizes["chain"], posterior.sizes["chain"] * posterior.sizes["draw"]
        values = {
            str(name): array.to_numpy().reshape(draws, *array.shape[2:])
            for name, array in posterior.data_vars.items()
        }
        stats = {str(name): array.to_numpy() for name, array in tree["sample_stats"].data_vars.items()}
    design = Design(panel, stored.settings, stored.anchors, stored.bias_terms)
    # NetCDF takes a dimension of no length as an unlimited one, so empty parameters are not stored.
    empty = {name: np.empty((draws, 0)) for name in design.structure.blocks() | design.structure.scores()}
    return {
        "design": design,
        "calibrated": stored.calibrated,
        "values": empty | values,
        "diagnostics": stored.diagnostics,
        "chains": chains,
        "stats": stats,
    }
