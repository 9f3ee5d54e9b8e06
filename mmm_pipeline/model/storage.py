"""A fit as one NetCDF file that ArviZ opens."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from pydantic import BaseModel

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..errors import DamagedFile, InputError
from ..panel import Floats, Panel
from .adjustments import Adjustments
from .design import Design
from .diagnostics import Diagnostics
from .inference_data import by_chain, sample_stats

if TYPE_CHECKING:
    from .fit import Fit

# Format 2 added the adjustments, `roas_level` and `s_shape`, and holds single numbers without the dimension "one".
FORMAT = 2


class _Description(BaseModel, ser_json_inf_nan="constants"):
    calibrated: bool
    bias_terms: bool
    settings: ModelSettings
    anchors: tuple[Anchor, ...]
    diagnostics: Diagnostics
    adjustments: Adjustments = Adjustments()


def save(fit: "Fit", path: Path) -> None:
    design = fit.design
    # NetCDF takes a dimension of no length as an unlimited one, so empty parameters are not stored.
    posterior = by_chain(
        fit, {name: draws for name, draws in fit.all_values().items() if draws.size}, fit.chains
    )
    description = _Description(
        calibrated=fit.calibrated,
        bias_terms=design.bias_terms,
        settings=fit.settings,
        anchors=fit.anchors,
        diagnostics=fit.diagnostics,
        adjustments=design.adjustments,
    )
    groups = {
        "/": xr.Dataset(attrs={"format": FORMAT, "description": description.model_dump_json()}),
        "posterior": posterior,
        "sample_stats": sample_stats(fit),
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
        written_in = tree.attrs["format"]
    design = Design(panel, stored.settings, stored.anchors, stored.bias_terms, stored.adjustments)
    empty = ["term_scale", "missing_outcome", *design.dims]
    values = {name: np.empty((draws, 0)) for name in empty} | values
    if written_in == 1:
        values = _from_format_1(design, values)
    return {
        "design": design,
        "calibrated": stored.calibrated,
        "values": values,
        "diagnostics": stored.diagnostics,
        "chains": chains,
        "stats": stats,
    }


def _from_format_1(design: Design, values: dict[str, Floats]) -> dict[str, Floats]:
    values |= {name: values[name][:, 0] for name in ("demand_power", "roas_spread")}
    shaped = [design.settings.of_channel(name, "saturation") == "s_shaped" for name in design.panel.channels]
    values["s_shape"] = np.broadcast_to(np.array(shaped, float), values["roas"].shape)
    # The level was integrated out. Nothing that a fit answers depends on it.
    values["roas_level"] = np.zeros(len(values["roas"]))
    sampled = values["missing_outcome"]
    if sampled.size and sampled.shape[1] == design.unseen.sum():
        # The outcome of whole weeks may have been sampled too, which is now drawn when it is needed.
        values["missing_outcome"] = sampled[:, design.kept[np.nonzero(design.unseen)[1]]]
    return values
