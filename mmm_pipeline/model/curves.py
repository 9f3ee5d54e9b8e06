"""Carryover and saturation, which are PyMC-Marketing's.

The library's functions take only symbolic tensors. So that a stored fit answers a what-if without importing PyMC,
the curves that have short names in the settings also have their closed form here, and tests hold the two equal.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import log
from typing import Any

import numpy as np

from ..panel import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """A function of an input and of the model's variables named in `arguments`, which all run over channels.

    A saturation maps each stock of exposure to its effect. A carryover maps an impulse to its echo over the
    dimension `lag`. `symbolic` takes tensors with named dimensions, and `numeric` arrays whose axes line up.
    """

    name: str
    arguments: tuple[str, ...]
    symbolic: Callable[..., Any]
    numeric: Callable[..., Floats]
    # Only a class that the settings name has these: its priors, and whether it takes exposure in its own units.
    priors: Mapping[str, Any] = field(default_factory=dict)
    unscaled: bool = False


def _library() -> Any:
    from pymc_marketing.mmm import transformers

    return transformers


def _odds(stock: Any, half_saturation: Any, s_shape: Any) -> Any:
    """Blend the odds of Hill curves with slopes of 1 and 2. A free slope would need a power, at twice the cost."""
    relative = stock * (1 / half_saturation)
    return relative * (1 + s_shape * (relative - 1))


def _share(odds: Floats) -> Floats:
    return odds / (1 + odds)


def _lags(impulse: Floats) -> Floats:
    return np.arange(impulse.shape[-1], dtype=float)


FLEXIBLE = Curve(
    "flexible",
    ("half_saturation", "s_shape"),
    lambda *inputs: _library().michaelis_menten(_odds(*inputs), alpha=1.0, lam=1.0),
    lambda *inputs: _share(_odds(*inputs)),
)
HILL = Curve(
    "hill",
    ("half_saturation", "slope"),
    lambda stock, half, slope: _library().hill_function(stock, slope=slope, kappa=half),
    lambda stock, half, slope: _share((stock / half) ** slope),
)
LOGISTIC = Curve(
    "logistic",
    ("half_saturation",),
    lambda stock, half: _library().inverse_scaled_logistic_saturation(stock, lam=half),
    lambda stock, half: np.tanh(log(3) / 2 * stock / half),
)
GEOMETRIC = Curve(
    "geometric",
    ("carryover",),
    lambda impulse, keep: _library().geometric_adstock(impulse, keep, l_max=impulse.values.size, dim="lag"),
    lambda impulse, keep: keep ** _lags(impulse),
)
DELAYED = Curve(
    "delayed",
    ("carryover", "delay"),
    lambda impulse, keep, delay: _library().delayed_adstock(
        impulse, keep, delay, l_max=impulse.values.size, dim="lag"
    ),
    lambda impulse, keep, delay: keep ** ((_lags(impulse) - delay) ** 2),
)
SATURATIONS = {
    "flexible": FLEXIBLE,
    "michaelis_menten": FLEXIBLE,
    "s_shaped": FLEXIBLE,
    "hill": HILL,
    "logistic": LOGISTIC,
}
CARRYOVERS = {"geometric": GEOMETRIC, "delayed": DELAYED}


def driven_ratio(share: Any, pull: Any, usual_pull: Any) -> Any:
    """Return a driven channel's exposure over its usual one, when its drivers' pull changes: see `funnel.py`."""
    return (1 + share * (pull - 1)) / (1 + share * (usual_pull - 1))


def normalised(echo: Any, lag_mask: Any) -> Any:
    """Return (channel, lag) weights that add up to one, and stop at each channel's longest lag."""
    weights = (echo + 1e-12) * lag_mask
    return weights / weights.sum(axis=-1, keepdims=True)
