"""Finds the curves and terms that the settings name by their class."""

import hashlib
import inspect
import pkgutil
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr

from ..config.model import ModelSettings
from ..errors import InputError, suggest
from ..panel import Floats
from .curves import CARRYOVERS, SATURATIONS, Curve
from .terms import Term

# A PyTensor function keeps its inputs between its steps, so two threads cannot share it.
_ONE_AT_A_TIME = threading.Lock()
_FUNCTIONS: WeakKeyDictionary[Term, dict[str, Any]] = WeakKeyDictionary()


def term_class(name: str) -> type[Term]:
    return _subclass("terms", name, Term)


def saturation_named(name: str) -> Curve:
    return SATURATIONS.get(name) or _saturation(_transformation("saturation", name))


def carryover_named(name: str, max_lag: int) -> Curve:
    return CARRYOVERS.get(name) or _carryover(_transformation("carryover", name), max_lag)


def code_digest(settings: ModelSettings) -> str:
    """Return a hash of the modules that hold the user's own classes, and nothing where there are none."""
    sections: list[Any] = [settings, *settings.channels.values()]
    named = {*settings.terms, *(name for own in sections for name in (own.saturation, own.carryover) if name)}
    sources = []
    for name in sorted(name for name in named if "." in name or ":" in name):
        try:
            sources.append(inspect.getsource(inspect.getmodule(_imported("", name)) or object))
        except (InputError, OSError, TypeError):
            sources.append(name)  # A notebook's class has no file, and `check_settings` reports a wrong name.
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:16] if sources else ""


def evaluate(term: Term, part: str, named: Mapping[str, xr.DataArray]) -> xr.DataArray | None:
    """Return the term's `log_effect` or `baseline` at these arrays, from its symbolic formula."""
    import pytensor
    from pytensor.xtensor import as_xtensor, xtensor

    with _ONE_AT_A_TIME:
        functions = _FUNCTIONS.setdefault(term, {})
        if part not in functions:
            inputs = {
                name: xtensor(name, dims=[*map(str, array.dims)], dtype="float64")
                for name, array in named.items()
            }
            formula = getattr(term, part)(SimpleNamespace(**inputs))
            functions[part] = formula is not None and pytensor.function(
                list(inputs.values()), as_xtensor(formula), mode="FAST_COMPILE", on_unused_input="ignore"
            )
        if not (function := functions[part]):
            return None
        values = function(**{name: array.to_numpy() for name, array in named.items()})
    return xr.DataArray(values, dims=function.outputs[0].variable.dims)


def _transformation(setting: str, name: str) -> type:
    from pymc_marketing.mmm.components import adstock, saturation

    module, base, short = {
        "saturation": (saturation, saturation.SaturationTransformation, SATURATIONS),
        "carryover": (adstock, adstock.AdstockTransformation, CARRYOVERS),
    }[setting]
    if "." in name or ":" in name:
        return _subclass(setting, name, base)
    stock = {
        found: kind
        for found, kind in vars(module).items()
        if inspect.isclass(kind) and issubclass(kind, base) and kind is not base
    }
    if name not in stock:
        raise InputError(f'mmm.yaml, model.{setting}: "{name}" is unknown. {suggest(name, [*short, *stock])}')
    return stock[name]


def _imported(setting: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # Importing runs the user's module, which can raise anything.
        raise InputError(
            f'mmm.yaml, model.{setting}: "{name}" cannot be imported: {error}. Write module.Class, and install '
            "the module or put its folder on PYTHONPATH."
        ) from error


def _subclass[T](setting: str, name: str, base: type[T]) -> type[T]:
    found = _imported(setting, name)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise InputError(f'mmm.yaml, model.{setting}: "{name}" must be a subclass of {base.__name__}.')
    return found


@cache
def _saturation(kind: type) -> Curve:
    transformation = kind()
    names = list(transformation.function_priors)

    def symbolic(stock: Any, scale: Any, *parameters: Any) -> Any:
        # Some curves have no slope at zero.
        return transformation.function(
            stock * scale + 1e-12, **dict(zip(names, parameters, strict=True)), dim="week"
        )

    priors = {f"{kind.__name__}_{name}": prior for name, prior in transformation.function_priors.items()}
    numeric = _numeric(symbolic, ("draw", "channel", "geo", "week"), [4] + [2] * (1 + len(names)))
    unscaled = transformation.requires_unscaled_input
    return Curve(kind.__name__, ("curve_scale", *priors), symbolic, numeric, priors, unscaled)


@cache
def _carryover(kind: type, max_lag: int) -> Curve:
    transformation = kind(l_max=max_lag + 1, normalize=False)
    names = list(transformation.function_priors)

    def symbolic(impulse: Any, *parameters: Any) -> Any:
        return transformation.function(impulse, **dict(zip(names, parameters, strict=True)), dim="lag")

    priors = {f"{kind.__name__}_{name}": prior for name, prior in transformation.function_priors.items()}
    numeric = _numeric(symbolic, ("draw", "channel", "lag"), [3] + [2] * len(names))
    return Curve(kind.__name__, tuple(priors), symbolic, numeric, priors)


def _numeric(
    symbolic: Callable[..., Any], dims: tuple[str, ...], ranks: Sequence[int]
) -> Callable[..., Floats]:
    """Return the curve as a function of arrays. Each argument runs over as many of `dims` as its rank."""

    @cache
    def function() -> Any:
        import pytensor
        from pytensor.xtensor import xtensor

        inputs = [xtensor(dims=dims[:rank], dtype="float64") for rank in ranks]
        output = symbolic(*inputs).transpose(*dims)
        return pytensor.function(inputs, output, mode="FAST_COMPILE", on_unused_input="ignore")

    def numeric(*arguments: Floats) -> Floats:
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        whole: list[Any] = [np.broadcast_to(argument, shape) for argument in arguments]
        inputs = [array[(..., *[0] * (len(dims) - rank))] for array, rank in zip(whole, ranks, strict=True)]
        with _ONE_AT_A_TIME:
            return function()(*inputs)

    return numeric
