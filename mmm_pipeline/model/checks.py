"""Refuses what the model cannot fit, before any sampling."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..errors import InputError, suggest
from ..panel import Panel
from .design import MIN_WEEKS, Design
from .drivers import country_holidays
from .media import Media
from .priors import stated_quantiles
from .replay import replay


def check_settings(panel: Panel, settings: ModelSettings, anchors: Iterable[Anchor] = ()) -> None:
    """Raise one InputError with every way in which the `model` section or an anchor does not suit the panel."""
    problems = [*_data_problems(panel), *_name_problems(panel, settings), *_idle_priors(panel, settings)]
    if not problems:
        media = Media(panel, settings)
        sections = [settings.priors, *(channel.priors for channel in settings.channels.values())]
        trials: list[Any] = [
            (stated_quantiles, name, prior) for section in sections for name, prior in section if prior
        ]
        if Design(panel, settings, (), bias_terms=False).structure.is_extended:
            trials.append((_build, panel, settings))
        for trial, *arguments in [*trials, *((replay, anchor, media) for anchor in anchors)]:
            try:
                trial(*arguments)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)


def _build(panel: Panel, settings: ModelSettings) -> None:
    from .graph import build_model

    try:
        build_model(Design(panel, settings, (), bias_terms=False))
    except InputError:
        raise
    except Exception as error:  # A user's own code can raise anything.
        raise InputError(f"mmm.yaml, model: a curve or term that it names fails: {error!r}") from error


def _data_problems(panel: Panel) -> Iterator[str]:
    if (weeks := int((~panel.excluded).sum())) < MIN_WEEKS:
        yield f"The data cover {weeks} usable weeks, and a fit needs at least {MIN_WEEKS}. Add more history."
        return
    for geo, mean in zip(panel.geos, np.nanmean(panel.outcome, axis=0), strict=True):
        if mean <= 0:
            where = "" if panel.is_national else f' in geo "{geo}"'
            yield f"The outcome{where} averages {mean:g}, and must be above zero. Check sales.outcome in mmm.yaml."
    if not Media(panel, ModelSettings()).basis_spend[np.isin(panel.channels, panel.paid)].any():
        yield "No channel has any spend in the modelled period. Check the `spend` section of mmm.yaml."


def _name_problems(panel: Panel, settings: ModelSettings) -> Iterator[str]:
    named: tuple[tuple[str, Iterable[str], tuple[str, ...]], ...] = (
        ("channels", settings.channels, panel.channels),
        ("control_signs", settings.control_signs, panel.controls),
        ("controls", settings.controls, panel.controls),
        *(
            (f"channels.{name}.driven_by", own.driven_by, panel.channels)
            for name, own in settings.channels.items()
        ),
    )
    for key, names, known in named:
        for name in names:
            if name not in known:
                yield f'mmm.yaml, model.{key}: "{name}" is not in the data. {suggest(name, known)}'
    for name, prior in settings.controls.items():
        if name in settings.control_signs:
            yield f'mmm.yaml, model.controls: "{name}" also has a sign in control_signs. Keep only one of the two.'
        elif prior.elasticity and name in panel.controls and panel.control(name).min() <= 0:
            yield f'mmm.yaml, model.controls: "{name}" is not always above zero, so it has no elasticity. Use `effect`.'
    if settings.holidays:
        try:
            country_holidays(settings.holidays, range(0))
        except NotImplementedError:
            yield f'mmm.yaml, model.holidays: "{settings.holidays}" is unknown. Use a code such as DE, GB-ENG or US-CA.'


def _idle_priors(panel: Panel, settings: ModelSettings) -> Iterator[str]:
    """A prior on a parameter that the chosen curve or carryover does not have would be ignored."""
    for parameter, setting, needed in (
        ("slope", "saturation", "hill"),
        ("s_shape", "saturation", "flexible"),
        ("delay", "carryover", "delayed"),
    ):
        users = {name for name in panel.channels if settings.of_channel(name, setting) == needed}
        places = [
            f"channels.{name}."
            for name, own in settings.channels.items()
            if getattr(own.priors, parameter) and name not in users
        ]
        for place in places + [""] * bool(getattr(settings.priors, parameter) and not users):
            yield f"mmm.yaml, model.{place}priors.{parameter}: this prior has no effect without `{setting}: {needed}`."
