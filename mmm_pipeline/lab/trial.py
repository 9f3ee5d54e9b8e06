"""One model, on one business, with some tests."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..config.plan import PlanSettings
from ..model import fit_model
from ..simulate import Business
from .estimate import MAX_MOVE, Estimate, roas_summary

PEER = "pymc-marketing"
# Each model's departures from the settings under study.
VARIANTS: dict[str, dict[str, object]] = {
    "naive": {},
    "calibrated": {},
    "no-bias-terms": {"bias_terms": False},
    "additive": {"form": "additive"},
    "multiplicative": {"form": "multiplicative"},
    "prior-route": {"calibration": "prior"},
    "window-prior-route": {"calibration": "window_prior"},
    "no-ageing": {"ageing": 0.0},
    "hill": {"saturation": "hill"},
    # Told the true demand of every week, which leaves nothing to confound it: the most that a model could know.
    "oracle": {"bias_terms": False, "form": "multiplicative", "season_order": 0, "ageing": 0.0},
}
MODELS = (*VARIANTS, PEER)


@dataclass(frozen=True, eq=False)
class Trial:
    world: str
    business: Business
    model: str
    tests: int
    settings: ModelSettings

    @cached_property
    def anchors(self) -> tuple[Anchor, ...]:
        return self.business.tests(self.tests)

    @cached_property
    def key(self) -> str:
        """Names the data and the model, so that a kept estimate is never one of other data or older code."""
        panel = self.business.panel
        numbers = [panel.outcome.sum(), panel.spend.sum(), *(anchor.estimate for anchor in self.anchors)]
        if self.model == PEER:
            maker = version(PEER) + _code("lab/peer.py", "lab/estimate.py")
        else:
            code = _code("model/**/*.py", "analysis/plan/*.py", "lab/trial.py", "lab/estimate.py")
            maker = code + self.settings.model_dump_json()
        digest = hashlib.sha256(
            (" ".join(f"{number:.7g}" for number in numbers) + maker).encode()
        ).hexdigest()
        return f"{self.world}/{self.business.seed[-1]}/{self.model}/{self.tests}/{digest[:12]}"

    def run(self) -> Estimate:
        if self.model == PEER:
            from .peer import estimate_with_peer

            return estimate_with_peer(self.business, self.anchors)
        from ..analysis.plan import make_plan

        settings = self.settings.model_copy(update=VARIANTS[self.model])
        panel = self.business.panel
        if self.model == "oracle":
            demand = np.log(self.business.market.demand[self.business.history])
            panel = replace(panel, controls=("demand",), control_values=demand[..., None])
        fit = fit_model(panel, settings, self.anchors, calibrated=self.model != "naive")
        current = self.business.current_plan.sum(axis=(0, 1))

        def multiples(limits: PlanSettings) -> list[float]:
            planned = make_plan(fit, limits.changed({"baseline": "latest"})).planned
            return np.divide(planned, current, out=np.ones(len(current)), where=current > 0).tolist()

        return Estimate(
            **roas_summary(fit.roas),
            bold_plan=multiples(
                PlanSettings(max_move=MAX_MOVE, max_move_untested=MAX_MOVE, max_loss_chance=1)
            ),
            default_plan=multiples(PlanSettings()),
            converged=fit.diagnostics.converged,
            ess=fit.diagnostics.min_ess,
            seconds=fit.diagnostics.seconds,
        )


@cache
def _code(*patterns: str) -> str:
    sources = sorted(path for pattern in patterns for path in Path(__file__).parents[1].glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
