"""How far an experiment narrows ROAS, on a simulation like that of Zhang et al. (2024), by each route.

    python -m benchmarks.prior_route

One channel, 100 geos and 104 weeks, with a seasonal control that spend follows. The paper reports a posterior
SD about five times smaller with a ROAS prior. The ratio rests on how precise the experiment is beside the
history, so it is shown for several errors.
"""

from datetime import timedelta

import numpy as np
import pandas as pd

from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import quick_fits
from mmm_pipeline.panel import Panel

GEOS, WEEKS, THIRD_QUARTER = 100, 104, slice(26, 39)


def simulated(rng):
    """The panel, the true ROAS, and the true ROAS of a holdout in the third quarter."""
    control = np.sin(2 * np.pi * np.arange(WEEKS) / 52)[:, None] + rng.normal(0, 0.5, (WEEKS, GEOS))
    spend = 10 * np.exp(0.2 * control + rng.normal(0, 0.15, control.shape))
    strength = rng.lognormal(np.log(50), 0.1, GEOS)

    def media(spend):
        kept = 0.5 ** np.arange(13)
        stock = np.apply_along_axis(
            np.convolve, 0, np.pad(spend, [(12, 0), (0, 0)], "mean"), kept / kept.sum(), "valid"
        )
        return strength * stock / (stock + 10)

    outcome = rng.normal(100, 5, GEOS) + 10 * control + media(spend) + rng.normal(0, 10, control.shape)
    paused = spend.copy()
    paused[THIRD_QUARTER] = 0
    weeks, geos = (
        pd.date_range("2023-01-02", periods=WEEKS, freq="7D"),
        tuple(f"g{i:03d}" for i in range(GEOS)),
    )
    panel = Panel(
        weeks,
        ("tv",),
        outcome,
        spend[..., None],
        geos,
        ("demand",),
        control[..., None],
        population=np.ones(GEOS),
    )
    in_window = (media(spend) - media(paused))[THIRD_QUARTER.start :].sum() / spend[THIRD_QUARTER].sum()
    return panel, media(spend).sum() / spend.sum(), in_window


def main():
    panel, roas, in_window = simulated(np.random.default_rng(2000))
    start, end = (panel.weeks[week].date() for week in (THIRD_QUARTER.start, THIRD_QUARTER.stop))
    window = {
        "start": start,
        "end": end - timedelta(days=1),
        "read_until": end + timedelta(weeks=12, days=-1),
    }
    arms = {"no experiment": ("likelihood", [])}
    for error in (0.15, 0.05):
        whole = Anchor("test", ("tv",), "roas", roas, error * roas)
        quarter = Anchor("test", ("tv",), "roas", in_window, error * in_window, **window)
        for route, anchor in (("prior", whole), ("window_prior", quarter), ("likelihood", quarter)):
            arms[f"{route}, {error:.0%} error"] = (route, [anchor])
    # The paper's model has no bias terms, and its experiment does not age.
    plain = {"bias_terms": False, "ageing": 0}
    fits = quick_fits(
        [
            (panel, ModelSettings(calibration=route, **plain), anchors, True)
            for route, anchors in arms.values()
        ]
    )
    print(f"True ROAS {roas:.2f}")
    for name, fit in zip(arms, fits, strict=True):
        narrowing = fits[0].roas.std() / fit.roas.std()
        print(f"{name}: {fit.roas.mean():.2f} ± {fit.roas.std():.3f}, {narrowing:.1f} times narrower")


if __name__ == "__main__":
    main()
