"""The marketing mix model. Nothing here imports PyMC until a model has to be compiled."""

from . import sources  # noqa: F401  It notes which code the imports below bring in.
from .checks import check_settings
from .diagnostics import Diagnostics
from .fit import Fit
from .fitting import fit_model, prior_fit, quick_fits

__all__ = ["Diagnostics", "Fit", "check_settings", "fit_model", "prior_fit", "quick_fits"]
