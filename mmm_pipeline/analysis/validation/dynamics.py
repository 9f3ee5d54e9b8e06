"""What the model saw in the channels: effects that moved, commissions, and links that nobody declared."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...model import Fit
from ...model.detection import link_advice
from ...model.detection.drift import undeclared_shifts
from ...results import Check, Findings
from ..roas import summarise

# A drifting effect is named as changed where it lies on one side of its start with this chance.
_SURE = 0.9


def dynamics_findings(fit: Fit, interval: float) -> Findings:
    followers = [
        f'The cost of "{name}" follows the outcome, as a commission does, so history cannot measure it. Test it, '
        f"or set model.channels.{name}.follows_outcome to say whether it does."
        for name in fit.design.adjustments.followers
        if name in fit.unmeasured and _stated(fit, name, "follows_outcome") is None
    ]
    checks = (
        Check.of(
            "effect_changes", _changes(fit), "No channel's effect shows a change that was not declared."
        ),
        Check.of("commissions", followers, "No channel's cost follows the outcome unnoticed."),
        Check.of(
            "funnel",
            link_advice(fit.panel, fit.settings, fit.anchors),
            "The data show no link between channels that was not declared.",
        ),
    )
    return Findings({"effect_weeks": _effect_weeks(fit, interval)} if fit.design.steps else {}, checks)


def _effect_weeks(fit: Fit, interval: float) -> pd.DataFrame:
    """Return a row for each week of each channel that can change, with its effect as a multiple of today's."""
    frames = [
        pd.DataFrame({"channel": name, "week": fit.panel.weeks} | summarise("effect", draws, interval))
        for name, draws in fit.effect_paths().items()
    ]
    return pd.concat(frames, ignore_index=True)


def _changes(fit: Fit) -> Iterator[str]:
    shifts = {shift.channel: shift for shift in undeclared_shifts(fit.design)}
    for name, shift in shifts.items():
        yield (
            f'The effect of "{name}" seems to have {"risen" if shift.score > 0 else "fallen"} around {shift.day}. '
            f"If something changed then, add the day to model.channels.{name}.changes."
        )
    for name, path in fit.effect_paths().items():
        if (
            name in fit.design.adjustments.drifting
            and name not in shifts
            and not _stated(fit, name, "drifts")
        ):
            rose = float((path[:, 0] < 1).mean())
            if max(rose, 1 - rose) >= _SURE:
                yield (
                    f'The tests of "{name}" disagree, so its effect was let move. It is now about '
                    f"{1 / np.median(path[:, 0]):.1f} times what it was at first. If you know the day of a change, "
                    f"add it to model.channels.{name}.changes."
                )


def _stated(fit: Fit, channel: str, setting: str) -> object:
    return getattr(fit.settings.channels.get(channel), setting, None)
