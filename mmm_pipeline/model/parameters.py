"""The model's parameters, and the way between their values and the variables that the sampler moves."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..panel import Floats
from . import priors
from .baseline import ridge
from .evidence import by_prior
from .gaps import on_file
from .priors import ROAS_LEVEL_SD, Parameter
from .structure import ChannelCurves

if TYPE_CHECKING:
    from .design import Design

type Draws = Mapping[str, Floats]

# The sampler moves the noise and the quick trend together: see `baseline.ridge`.
_TOGETHER = {"noise": "noise_size", "trend": "noise_ratio"}


def parameters_of(design: "Design") -> dict[str, Parameter]:
    """Return every parameter by name, with ROAS first."""
    sizes = design.sizes
    found = {
        "roas": priors.along(
            "roas", "channel", [_roas_prior(design, name) for name in design.panel.channels]
        ),
        "roas_level": Parameter(()),
        "roas_spread": priors.scalar("roas_spread", design.prior("roas_spread")),
        **dict(_of_curves(design, design.carryovers)),
        **dict(_of_curves(design, design.saturations)),
        **{
            name: priors.along(name, "process", [design.prior(name)] * sizes["process"])
            for name in ("noise", "trend", "trend_memory", "slow_trend")
        },
        "term_scale": priors.along(
            "term_scale", "scale", [_scale_prior(design, *scale) for scale in design.linear.scales]
        ),
        "missing_outcome": Parameter(("missing",)),
    }
    if design.structure.extras:
        found["frequency_power"] = design.by_channel("frequency_power")
    if design.structure.funnel:
        rows = [_driven_share_prior(design, name) for name in design.panel.channels]
        found["driven_share"] = priors.along("driven_share", "channel", rows)
    for term in design.terms:
        own = term.parameters()
        if taken := sorted(own.keys() & {*found, *design.sizes}):
            raise InputError(
                f'The term {type(term).__name__} has a parameter "{taken[0]}". That name is taken.'
            )
        found |= own
    return found


def sampled_name(name: str, parameter: Parameter) -> str:
    return _TOGETHER.get(name, name if parameter.quantiles is None else f"{name}_score")


def scores_at(parameters: Mapping[str, Parameter], sampled: Draws) -> dict[str, Floats]:
    """Return each parameter's score, from the sampler's variables."""
    scores = {name: sampled[sampled_name(name, parameter)] for name, parameter in parameters.items()}
    noise = sampled["noise_size"] - ridge(np, sampled["noise_ratio"])
    return scores | {"noise": noise, "trend": noise + sampled["noise_ratio"]}


def sampled_at(parameters: Mapping[str, Parameter], values: Draws) -> dict[str, Floats]:
    """Return the sampler's variables, from the parameters' values."""
    scores = {name: parameter.score_of(values[name]) for name, parameter in parameters.items()}
    ratio = scores["trend"] - scores["noise"]
    scores |= {"noise": scores["noise"] + ridge(np, ratio), "trend": ratio}
    return {sampled_name(name, parameter): scores[name] for name, parameter in parameters.items()}


def values_at(parameters: Mapping[str, Parameter], scores: Draws) -> dict[str, Floats]:
    return {name: parameter.at(scores[name]) for name, parameter in parameters.items()}


def prior_scores(design: "Design", draws: int, rng: np.random.Generator) -> dict[str, Floats]:
    scores = {name: rng.standard_normal((draws, *shape)) for name, shape in design.shapes.items()}
    spread = design.parameters["roas_spread"].at(scores["roas_spread"])
    pooled = ROAS_LEVEL_SD * scores["roas_level"][:, None] + spread[:, None] * scores["roas"]
    return scores | {"roas": np.where(design.pooled, pooled, scores["roas"])}


def _of_curves(design: "Design", chosen: ChannelCurves) -> Iterator[tuple[str, Parameter]]:
    """Yield the curves' parameters. Each is fixed in the channels whose curve does not have it."""
    default = "carryover" if chosen is design.carryovers else "half_saturation"
    arguments = [default, *(name for curve in chosen.curves for name in curve.arguments)]
    for name in dict.fromkeys(name for name in arguments if name not in design.curve_data):
        if declared := [curve.priors[name] for curve in chosen.curves if name in curve.priors]:
            from .distributions import as_parameter

            parameter = as_parameter(name, declared[0], ("channel",), design.sizes)
        elif name == "s_shape":
            rows = [_s_shape_prior(design, channel) for channel in design.panel.channels]
            parameter = priors.along(name, "channel", rows)
        else:
            parameter = design.by_channel(name)
        used = np.array([name in chosen.curves[kind].arguments for kind in chosen.kind])[:, None]
        median = parameter.table[:, [len(priors.KNOTS) // 2]]
        yield name, Parameter(parameter.dims, np.where(used, parameter.table, median), parameter.link)


def _s_shape_prior(design: "Design", channel: str) -> Floats:
    saturation = design.settings.of_channel(channel, "saturation")
    if saturation == "flexible":
        return design.prior("s_shape", channel)
    return priors.fixed_at("s_shape", float(saturation == "s_shaped"))


def _driven_share_prior(design: "Design", channel: str) -> Floats:
    link = next((link for link in design.adjustments.links if link.channel == channel), None)
    if link is None:
        return priors.fixed_at("driven_share", 0.0)
    return priors.normal_on_log_scale("driven_share", link.share, link.share_sd)


def _scale_prior(design: "Design", name: str, channel: str) -> Floats:
    # A test can show a bias that nothing else does.
    tested = any(channel in anchor.channels for anchor in design.anchors)
    return priors.quantiles_of(name, design.settings) if tested else design.prior(name, channel or None)


def _roas_prior(design: "Design", channel: str) -> Floats:
    panel, settings, media = design.panel, design.settings, design.media
    if channel in panel.organic:
        own = settings.channels[channel].priors.roas if channel in settings.channels else None
        return priors.stated_quantiles("roas", own) if own else priors.quantiles_of("organic_share", settings)
    by_tests = any(a.channels == (channel,) and by_prior(a, settings, panel) for a in design.anchors)
    if not by_tests and (stated := settings.prior_of("roas", channel)):
        return priors.stated_quantiles("roas", stated)
    spend = media.basis_spend[np.isin(panel.channels, panel.paid)].sum()
    centre = priors.PAID_SHARE * media.size.sum() * on_file(panel).sum() / spend
    # Where tests are the prior they take the default's place, so it is made too wide to matter.
    return (
        priors.normal_on_log_scale("roas", centre, 5.0)
        if by_tests
        else priors.default_roas(centre, design.confounding())
    )
