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

# The scores are nearly normal but correlated, and this gives over twice the effective draws per gradient.
_LOW_RANK = {"adaptation": "low_rank", "mass_matrix_eigval_cutoff": 1.5, "exact_normal_trajectory": True}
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


def sample(design: Design, settings: SamplerSettings, *, plain: bool = False) -> Chains:
    """`plain` keeps to a diagonal mass matrix, which needs less tuning and has less to go wrong."""
    data, size = design.arrays(), design.score_count
    density = Density(design.structure, data)
    model = CompiledPyMCModel(
        compiled_logp_func=density.function,
        compiled_expand_func=density.copy,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size) * data["jitter"],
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
    started = time.perf_counter()
    options = settings.model_dump(exclude={"retries"})
    if not plain and size <= min(_MAX_LOW_RANK_SIZE, settings.tune):
        options |= _LOW_RANK
    # A blocking call would swallow Ctrl-C, and hand back half a trace as if it were whole.
    sampler = nutpie.sample(model, **options, progress_bar=False, return_raw_trace=True, blocking=False)
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    seconds = time.perf_counter() - started
    draws, stats = trace.get_arrow_trace()

    def column(batches: Any, name: str) -> Any:
        chains = [pyarrow.array(batch.column(name))[-settings.draws :] for batch in batches]
        return np.array(
            [(chain.flatten() if name == "scores" else chain).to_numpy(False) for chain in chains]
        )

    points = column(draws, "scores").reshape(settings.chains, -1, size)
    kept = {name: column(stats, name) for name in ("diverging", "n_steps", "energy", "step_size")}
    return Chains(scores_at(np, design.sizes, points), kept, seconds)
