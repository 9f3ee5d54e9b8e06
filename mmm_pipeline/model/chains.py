"""Watches nutpie's chains while they run: it says how far they are, and gives up on one that is lost."""

import logging
import time
from typing import Any

import numpy as np
import nutpie
import pyarrow

# A draw takes at most 2 ** MAX_DEPTH steps, which bounds the time of an attempt. A sound chain takes 7 to 31.
MAX_DEPTH = 7
# A chain is lost when its steps pass this allowance. Steps, unlike seconds, give the same draws on a busy machine.
_STEPS_TO_START, _STEPS_A_DRAW = 8000, 60
_QUIET_SECONDS = 5.0
_LOOK_SECONDS = 0.25


class LostChain(Exception):
    pass


def run_chains(model: Any, options: dict[str, Any], *, give_up: bool) -> tuple[Any, Any]:
    """Return each chain's draws and statistics, warm-up included, as Arrow tables."""
    progress: list[tuple[int, int, int]] = []

    def note(chains: Any) -> None:
        progress[:] = [(chain.finished_draws, chain.total_draws, chain.total_num_steps) for chain in chains]

    # A blocking call would swallow Ctrl-C, and hand back half a trace as if it were whole.
    sampler = nutpie.sample(
        model, **options, progress_bar=False, progress_callback=note, return_raw_trace=True, blocking=False
    )
    said, pause = time.monotonic(), _QUIET_SECONDS
    try:
        while (trace := _finished(sampler)) is None:
            if give_up and any(_is_lost(steps, draws) for draws, _, steps in progress):
                raise LostChain
            if progress and time.monotonic() - said > pause:
                done, total, _ = np.sum(progress, axis=0)
                logging.getLogger(__name__).warning(
                    "Sampling: %d%% of the draws are made.", 100 * done // total
                )
                said, pause = time.monotonic(), min(2 * pause, 30.0)
    except BaseException:
        sampler.cancel()
        raise
    draws, stats = trace.get_arrow_trace()
    for chain in stats if give_up else ():  # It may have been lost between two looks.
        steps = np.cumsum(pyarrow.array(chain.column("n_steps")).to_numpy(False))
        if _is_lost(steps, np.arange(1, len(steps) + 1)).any():
            raise LostChain
    return draws, stats


def _is_lost(steps: Any, draws: Any) -> Any:
    return steps > _STEPS_TO_START + _STEPS_A_DRAW * draws


def _finished(sampler: Any) -> Any:
    try:
        return sampler.wait(timeout=_LOOK_SECONDS)
    except TimeoutError:
        return None
