"""A picture of a readout: warm-up, plateau and cooldown."""

from pathlib import Path

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ..errors import InputError
from .readout import Readout

_SHADES = {"warm-up": "#fde7c2", "plateau": "#d3ead8", "cooldown": "#d6e4f5"}
_INK = "#1f3a5f"


def plot_readout(readout: Readout, path: Path) -> None:
    """Write the plot in the format that the file's ending names."""
    tested = int((readout.path["stage"] != "history").sum())
    shown = readout.path.tail(tested + max(2 * tested, 26))
    dates, half = shown["date"], (shown["date"].iloc[1] - shown["date"].iloc[0]) / 2
    figure = Figure(figsize=(9, 8), layout="constrained")
    sales, effect, total = figure.subplots(3, sharex=True)
    sales.plot(dates, shown["actual"], color=_INK, label="treated geos")
    sales.plot(dates, shown["expected"], color="#888888", linestyle="--", label="without the test")
    effect.plot(dates, shown["effect"], color=_INK)
    total.plot(dates, shown["cumulative"], color=_INK)
    total.fill_between(dates, shown["cumulative_low"], shown["cumulative_high"], color=_INK, alpha=0.2, lw=0)
    labels = ("Outcome", "Effect of the spend", "Total effect, with 90% interval")
    for axes, label in zip((sales, effect, total), labels, strict=True):
        axes.set_ylabel(label)
        axes.spines[["top", "right"]].set_visible(False)
        if axes is not sales:
            axes.axhline(0, color="#888888", linewidth=0.8)
        for stage, shade in _SHADES.items():
            span: pd.Series = dates[shown["stage"] == stage]
            if len(span):
                axes.axvspan(span.iloc[0] - half, span.iloc[-1] + half, color=shade, zorder=0, label=stage)
    figure.legend(*sales.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    total.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    figure.suptitle(readout.id, parse_math=False)
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: the plot cannot be written. {error}") from error
