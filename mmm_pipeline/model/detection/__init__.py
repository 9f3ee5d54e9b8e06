"""What a panel shows before it is fitted: odd weeks, commissions, links between channels and effects that moved.

These are plain regressions at default curves. They take milliseconds, and decide which terms the model gets.
"""

from collections.abc import Iterable
from dataclasses import replace

from ...anchors import Anchor
from ...config.model import ModelSettings
from ...panel import Panel
from ..adjustments import Adjustments
from ..design import Design
from .drift import drift_of
from .followers import followers_of
from .links import links_of
from .odd_weeks import odd_weeks_of
from .suggestions import suggested_links


def adjusted(design: Design) -> Design:
    """Return the design with its adjustments. Each is looked for in the light of those before it."""
    found = Adjustments(followers=followers_of(design))
    for name, find in (("odd_weeks", odd_weeks_of), ("links", links_of), ("drift", drift_of)):
        found = replace(found, **{name: find(replace(design, adjustments=found))})  # type: ignore[arg-type]
    return replace(design, adjustments=found)


def link_advice(panel: Panel, settings: ModelSettings, anchors: Iterable[Anchor]) -> list[str]:
    """Return a sentence for each link between channels that the data show and the settings do not."""
    design = Design(panel, settings, tuple(anchors), bias_terms=False)
    return [
        f'"{channel}" rises and falls after "{driver}". If "{driver}" creates its demand, as TV fills brand '
        f"search, add it to model.channels.{channel}.driven_by."
        for driver, channel in suggested_links(design)
    ]
