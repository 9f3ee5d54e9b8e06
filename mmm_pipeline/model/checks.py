"""Refuses what the model cannot fit, before any sampling."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..errors import InputError, suggest
from ..panel import Panel
from .drivers import country_holidays
from .media import Media
from .priors import stated_knots
from .replay import replay

MIN_WEEKS = 13


def check_settings(panel: Panel, settings: ModelSettings, anchors: Iterable[Anchor] = ()) -> None:
    """Raise one InputError with every way in which the `model` section or an anchor does not suit the panel."""
    problems = [*_data_problems(panel), *_name_problems(panel, settings), *_idle_priors(panel, settings)]
    if not problems:
        media = Media(panel, settings)
        sections = [settings.priors, *(channel.priors for channel in settings.channels.values())]
        trials = [(stated_knots, name, prior) for section in sections for name, prior in section if prior]
        for trial, *arguments in [*trials, *((replay, anchor, media) for anchor in anchors)]:
            try:
                trial(*arguments)  # type: ignore[operator]
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)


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
    for key, names, known in (
        ("channels", settings.channels, panel.channels),
        ("control_signs", settings.control_signs, panel.controls),
    ):
        for name in names:
            if name not in known:
                yield f'mmm.yaml, model.{key}: "{name}" is not in the data. {suggest(name, known)}'
    if settings.holidays:
        try:
            country_holidays(settings.holidays, range(0))
        except NotImplementedError:
            yield f'mmm.yaml, model.holidays: "{settings.holidays}" is unknown. Use a code such as DE, GB-ENG or US-CA.'


def _idle_priors(panel: Panel, settings: ModelSettings) -> Iterator[str]:
    """A prior on a parameter that the chosen curve or carryover does not have would be ignored."""
    for parameter, setting, needed in (("slope", "saturation", "hill"), ("delay", "carryover", "delayed")):
        users = {name for name in panel.channels if settings.of_channel(name, setting) == needed}
        places = [
            f"channels.{name}."
            for name, own in settings.channels.items()
            if getattr(own.priors, parameter) and name not in users
        ]
        for place in places + [""] * bool(getattr(settings.priors, parameter) and not users):
            yield f"mmm.yaml, model.{place}priors.{parameter}: this prior has no effect without `{setting}: {needed}`."
