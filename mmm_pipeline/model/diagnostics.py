"""Whether the sampler's draws can be trusted."""

from dataclasses import dataclass

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.01


@dataclass(frozen=True)
class Diagnostics:
    """`rhat` is the worst of all parameters; `ess` is the bulk ESS of each channel's ROAS."""

    rhat: float
    ess: tuple[float, ...]
    divergences: int
    draws: int
    steps: float
    seconds: float
    attempts: int = 1

    @property
    def min_ess(self) -> float:
        return min(self.ess)

    @property
    def converged(self) -> bool:
        return (
            self.rhat <= MAX_RHAT
            and self.min_ess >= MIN_ESS
            and self.divergences <= MAX_DIVERGENT_SHARE * self.draws
        )
