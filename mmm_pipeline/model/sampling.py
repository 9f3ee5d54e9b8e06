"""Runs nutpie on the compiled density."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow
from arviz_stats.base import array_stats
from nutpie.compile_pymc import CompiledPyMCModel
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from ..config.model import SamplerSettings
from ..panel import Floats
from .batches import reuse_memory
from .chains import MAX_DEPTH, LostChain, run_chains
from .compiled.density import Density
from .design import Design
from .diagnostics import Diagnostics
from .parameters import sampled_name, scores_at

# The scores are correlated, and a low-rank mass matrix gives about twice the effective draws per gradient. Once
# tuned, it needs 7 or 15 steps a draw. The cap on depth saves the hundreds that its first draws would take.
_LOW_RANK = {
    "adaptation": "low_rank",
    "mass_matrix_eigval_cutoff": 1.3,
    "mass_matrix_gamma": 0.3,
    "maxdepth": 5,
}
_MAX_LOW_RANK_SIZE = 150
# In a larger model most scores are geos' effects, which are nearly standard normal.
_NEARLY_NORMAL = {"exact_normal_trajectory": True}
_CLIMB_STEPS = 100
_JITTER = 0.05
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Chains:
    scores: dict[str, Floats]  # by parameter, each with (chain, draw) first
    stats: dict[str, Any]  # each (chain, draw)
    seconds: float

    def diagnostics(self) -> Diagnostics:
        """Both statistics work on ranks, so those of a score are those of its parameter."""
        axes = {"chain_axis": 0, "draw_axis": 1}
        every = np.concatenate([each.reshape(*each.shape[:2], -1) for each in self.scores.values()], axis=-1)
        return Diagnostics(
            rhat=float(np.max(np.nan_to_num(array_stats.rhat(every, **axes), nan=np.inf))),
            ess=tuple(np.nan_to_num(array_stats.ess(self.scores["roas"], **axes)).tolist()),
            divergences=int(self.stats["diverging"].sum()),
            draws=self.stats["diverging"].size,
            steps=float(self.stats["n_steps"].mean()),
            seconds=self.seconds,
        )


def one_blas_thread() -> AbstractContextManager[object]:
    """The chains already fill the cores, and BLAS threads inside them would only spin against each other."""
    return _THREAD_POOLS.limit(limits=1, user_api="blas")


def density_of(design: Design) -> Density:
    """Return the design's compiled density. Unless it holds a user's code, a kept one is found without PyMC."""

    def build() -> Any:
        from .graph import build_model

        return build_model(design)

    reuse_memory()
    if design.structure.is_extended:
        return Density.of(build)
    shapes = {sampled_name(name, each): design.shapes[name] for name, each in design.parameters.items()}
    data = {name: array.values for name, array in design.data.items()}
    lengths = {dim: len(labels) for dim, labels in design.coords.items()}
    return Density(build, asdict(design.structure), shapes, data | lengths)


def sample(design: Design, settings: SamplerSettings, *, plain: bool = False, every: int = 1) -> Chains:
    """`plain` keeps to a diagonal mass matrix and plain leapfrog steps, which have less to go wrong.

    One draw is kept for `every` so many that are made. If a chain gets lost, all start again, plain and elsewhere.
    """
    density = density_of(design)
    size, made = density.size, settings.draws * every
    options = settings.model_dump(exclude={"retries"}) | {"draws": made, "maxdepth": MAX_DEPTH}
    is_small = size <= min(_MAX_LOW_RANK_SIZE, settings.tune)
    first: Mapping[str, Any] = {} if plain else _LOW_RANK if is_small else _NEARLY_NORMAL
    model, started = _for_nutpie(density), time.perf_counter()
    try:
        draws, stats = run_chains(model, {**options, **first}, give_up=not plain)
    except LostChain:
        draws, stats = run_chains(model, options | {"seed": settings.seed + 1}, give_up=False)
    seconds = time.perf_counter() - started

    def stat(name: str) -> Any:
        """(chain, kept draw, draw made for it)."""
        chains = [pyarrow.array(batch.column(name))[-made:].to_numpy(False) for batch in stats]
        return np.reshape(chains, (settings.chains, -1, every))

    chains = (pyarrow.array(batch.column("scores"))[-made:].flatten().to_numpy(False) for batch in draws)
    points = np.array([chain.reshape(-1, every, size)[:, -1] for chain in chains])
    kept = {name: stat(name)[..., -1] for name in ("diverging", "energy", "step_size")}
    kept["n_steps"] = stat("n_steps").sum(axis=-1)
    return Chains(scores_at(design.parameters, density.split(points)), kept, seconds)


def _start(density: Density, seed: int) -> Floats:
    """Return a point uphill from a random one, since a chain that starts far out can get lost.

    Each chain climbs from its own point, so that R-hat still shows where there are several modes.
    """

    def downhill(point: Floats) -> tuple[float, Floats]:
        value, slope = density(point)
        return (-value, -slope) if np.isfinite(value) else (np.inf, np.zeros(len(point)))

    rng = np.random.default_rng(seed)
    point = rng.uniform(-1, 1, density.size)
    point = minimize(downhill, point, jac=True, method="L-BFGS-B", options={"maxfun": _CLIMB_STEPS}).x
    return point + rng.normal(0, _JITTER, density.size)


def _for_nutpie(density: Density) -> CompiledPyMCModel:
    size = density.size
    return CompiledPyMCModel(
        compiled_logp_func=density.function,
        compiled_expand_func=density.copy,
        initial_point_func=partial(_start, density),
        user_data=density.directory,
        shape_info=(["scores"], [slice(size)], [(size,)]),
        n_expanded=size,
        _n_dim=size,
        _shapes={"scores": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )
