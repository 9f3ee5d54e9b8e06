"""How far each channel's ROAS moves under other reasonable specifications."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...config.model import ModelSettings, PriorSetting
from ...model import Fit, quick_fits
from ...model.design import Design
from ...results import Check, Findings
from ..roas import summarise

_NO_SHAPE = {"slope": None, "s_shape": None}


def alternatives(settings: ModelSettings, any_slope: bool) -> dict[str, ModelSettings]:
    """Another curve, form and lag length each way. `any_slope` says which compiled model there is to reuse."""

    def changed(**changes: object) -> ModelSettings:
        cleared = dict.fromkeys(set(changes) & {"saturation", "max_lag"})
        channels = {name: own.model_copy(update=cleared) for name, own in settings.channels.items()}
        for name, own in channels.items() if "saturation" in changes else ():
            channels[name] = own.model_copy(update={"priors": own.priors.model_copy(update=_NO_SHAPE)})
        return settings.model_copy(update={"channels": channels} | changes)

    def curves(saturation: str, slope: float) -> ModelSettings:
        if not any_slope:
            return changed(saturation=saturation)
        pinned = settings.priors.model_copy(update={"slope": PriorSetting(between=(slope, slope))})
        return changed(saturation="hill", priors=pinned)

    other_lag = 4 if settings.max_lag > 6 else 12
    shapes = {"concave curves": ("michaelis_menten", 1.0), "S-shaped curves": ("s_shaped", 2.0)}
    found = {name: curves(*shape) for name, shape in shapes.items() if shape[0] != settings.saturation}
    found |= {form: changed(form=form) for form in ("additive", "multiplicative") if form != settings.form}
    return found | {f"carryover of {other_lag} weeks": changed(max_lag=other_lag)}


def _compiled_curves(design: Design) -> tuple[object, ...]:
    return design.saturations.curves, design.carryovers.curves


def specification_findings(calibrated: Fit, interval: float) -> Findings:
    panel, others = calibrated.panel, alternatives(calibrated.settings, calibrated.design.structure.extras)
    # A curve that is named by its class is part of the compiled graph, and another would take a compile.
    curves = _compiled_curves(calibrated.design)
    others = {
        name: each
        for name, each in others.items()
        if _compiled_curves(replace(calibrated.design, settings=each)) == curves
    }
    fits = quick_fits([(panel, settings, calibrated.anchors, True) for settings in others.values()])
    own = summarise("roas", calibrated.roas, interval)
    frames = []
    for name, fit in zip(["as set", *others], [calibrated, *fits], strict=True):
        roas = summarise("roas", fit.roas, interval)
        outside = (roas["roas"] < own["roas_low"]) | (roas["roas"] > own["roas_high"])
        columns = {"specification": name, "channel": panel.channels, **roas}
        frame = pd.DataFrame(
            columns | {"change": roas["roas"] / own["roas"] - 1, "outside_interval": outside}
        )
        frames.append(frame[np.isin(panel.channels, panel.paid)])
    table = pd.concat(frames, ignore_index=True)
    problems = [
        f"With {row.specification}, the ROAS of {row.channel} moves by {row.change:+.0%}, out of its interval."
        for row in table[table["outside_interval"]].itertuples()
    ]
    passed = (
        f"Other specifications move ROAS by at most {table['change'].abs().max():.0%}, within its interval."
    )
    return Findings({"specifications": table}, (Check.of("specification", problems, passed),))
