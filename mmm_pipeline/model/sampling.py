"""Runs nutpie on the compiled density."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow
from arviz_stats.base import array_stats
from nutpie.compile_pymc import CompiledPyMCModel
from threadpoolctl import ThreadpoolController

from ..config.model import SamplerSettings
from ..panel import Floats
from .design import Design
from .diagnostics import Diagnostics
from .kernel import Density
from .parameters import scores_at

# The scores are nearly normal but correlated, and these give over twice the effective draws per gradient.
_NEARLY_NORMAL = {"exact_normal_trajectory": True}
_LOW_RANK = {"adaptation": "low_rank", "mass_matrix_eigval_cutoff": 1.3, "mass_matrix_gamma": 0.3}
# Once tuned, that needs 7 or 15 steps a draw. The cap saves the hundreds that its first draws would take.
_LOW_RANK_DEPTH = {"maxdepth": 5}
_MAX_LOW_RANK_SIZE = 150
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Chains:
    scores: Floats  # (chain, draw, parameter)
    stats: dict[str, Any]  # each (chain, draw)
    seconds: float

    def diagnostics(self, channels: int) -> Diagnostics:
        """Both statistics work on ranks, so those of a score are those of its parameter. ROAS comes first."""
        axes = {"chain_axis": 0, "draw_axis": 1}
        return Diagnostics(
            rhat=float(np.max(np.nan_to_num(array_stats.rhat(self.scores, **axes), nan=np.inf))),
            ess=tuple(np.nan_to_num(array_stats.ess(self.scores[..., :channels], **axes)).tolist()),
            divergences=int(self.stats["diverging"].sum()),
            draws=self.stats["diverging"].size,
            steps=float(self.stats["n_steps"].mean()),
            seconds=self.seconds,
        )


def one_blas_thread() -> AbstractContextManager[object]:
    """The chains already fill the cores, and BLAS threads inside them would only spin against each other."""
    return _THREAD_POOLS.limit(limits=1, user_api="blas")


def sample(design: Design, settings: SamplerSettings, *, plain: bool = False, every: int = 1) -> Chains:
    """`plain` keeps to a diagonal mass matrix and plain leapfrog steps, which have less to go wrong.

    One draw is kept for `every` so many that are made.
    """
    size, made = design.score_count, settings.draws * every
    options = settings.model_dump(exclude={"retries"}) | {"draws": made}
    if not plain:
        options |= _NEARLY_NORMAL
        if size <= min(_MAX_LOW_RANK_SIZE, settings.tune):
            options |= _LOW_RANK | _LOW_RANK_DEPTH
    data = design.arrays()
    density = Density(design.structure, data)
    model = _for_nutpie(density, data["jitter"])
    started = time.perf_counter()
    # A blocking call would swallow Ctrl-C, and hand back half a trace as if it were whole.
    sampler = nutpie.sample(model, **options, progress_bar=False, return_raw_trace=True, blocking=False)
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    seconds = time.perf_counter() - started
    draws, stats = trace.get_arrow_trace()

    def stat(name: str) -> Any:
        """(chain, kept draw, draw made for it)."""
        chains = [pyarrow.array(batch.column(name))[-made:].to_numpy(False) for batch in stats]
        return np.reshape(chains, (settings.chains, -1, every))

    chains = (pyarrow.array(batch.column("scores"))[-made:].flatten().to_numpy(False) for batch in draws)
    points = np.array([chain.reshape(-1, every, size)[:, -1] for chain in chains])
    kept = {name: stat(name)[..., -1] for name in ("diverging", "energy", "step_size")}
    kept["n_steps"] = stat("n_steps").sum(axis=-1)
    return Chains(scores_at(np, design.sizes, points), kept, seconds)


def _for_nutpie(density: Density, jitter: Floats) -> CompiledPyMCModel:
    size = len(jitter)
    return CompiledPyMCModel(
        compiled_logp_func=density.function,
        compiled_expand_func=density.copy,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size) * jitter,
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
