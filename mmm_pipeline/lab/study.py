"""A study: worlds × businesses × tests × models."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from ..config.cluster import default_slots
from ..config.model import ModelSettings
from ..errors import InputError, suggest
from ..panel import Panel
from ..simulate import WORLDS, simulate
from .estimate import Estimate
from .store import append_estimate, read_estimates
from .trial import MODELS, PEER, Trial

ESTIMATES_FILE = "estimates.jsonl"
MAX_BUSINESSES = 1000


@dataclass(frozen=True, eq=False)
class Study:
    """With `spend_of`, every business has that panel's spend, and only its sales are simulated."""

    worlds: Sequence[str]
    seeds: Sequence[int]
    tests: Sequence[int]
    models: Sequence[str]
    settings: ModelSettings = field(default_factory=ModelSettings)
    spend_of: Panel | None = None

    def __post_init__(self) -> None:
        problems = [
            f'There is no {kind} called "{name}". {suggest(name, known)}'
            for kind, names, known in (("world", self.worlds, WORLDS), ("model", self.models, MODELS))
            for name in names
            if name not in known
        ]
        if not 1 <= len(self.seeds) <= MAX_BUSINESSES:
            problems.append(f"A study takes from 1 to {MAX_BUSINESSES} businesses a world.")
        if problems:
            raise InputError(*problems)

    def trials(self) -> Iterator[Trial]:
        """Tests do nothing to the naive model, so it is fitted once. The peer is graded on national data."""
        for world in self.worlds:
            for seed in self.seeds:
                business = simulate(world, seed, spend_of=self.spend_of)
                counts = sorted({min(count, len(business.panel.channels)) for count in self.tests})
                for model in self.models:
                    if model != PEER or business.panel.is_national:
                        for tests in [0] if model == "naive" else counts:
                            yield Trial(world, business, model, tests, self.settings)


def held_estimates(folder: Path) -> dict[str, Estimate]:
    """By their trials' keys, from any `.jsonl` file in the folder."""
    return read_estimates(sorted(folder.glob("*.jsonl")))


def run_study(
    study: Study,
    folder: Path,
    on_progress: Callable[[int, int], None] = lambda _done, _total: None,
    file: str = ESTIMATES_FILE,
    slots: int | None = None,
) -> list[tuple[Trial, Estimate]]:
    """Fit what the folder does not hold yet, and add it to `file` there."""
    folder.mkdir(parents=True, exist_ok=True)
    estimates, trials = held_estimates(folder), list(study.trials())
    if not trials:
        raise InputError(f"{PEER} is graded on national data only. Choose another world or model.")
    waiting = [trial for trial in trials if trial.key not in estimates]
    on_progress(len(trials) - len(waiting), len(trials))
    # The sampler releases the interpreter's lock. The peer compiles as it goes, which threads cannot share.
    pool = ThreadPoolExecutor(1 if PEER in study.models else slots or default_slots())
    try:
        running = {pool.submit(trial.run): trial for trial in waiting}
        for count, future in enumerate(as_completed(running), len(trials) - len(waiting) + 1):
            key = running[future].key
            estimates[key] = future.result()
            append_estimate(folder / file, key, estimates[key])
            on_progress(count, len(trials))
    finally:
        pool.shutdown(cancel_futures=True)
    return [(trial, estimates[trial.key]) for trial in trials]
