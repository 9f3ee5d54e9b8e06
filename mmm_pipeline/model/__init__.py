"""The marketing mix model. Nothing here imports PyMC until a model has to be compiled."""

from .checks import check_settings
from .compiled import sources  # noqa: F401  It notes which code these imports bring in.
from .diagnostics import Diagnostics
from .fit import Fit
from .fitting import fit_model, prior_fit, quick_fits
from .terms import Term

__all__ = ["Diagnostics", "Fit", "Term", "check_settings", "fit_model", "prior_fit", "quick_fits"]
