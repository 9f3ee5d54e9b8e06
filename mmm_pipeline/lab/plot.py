"""A study's grades as one picture."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

_MEASURES = {
    "log_error": "Mean absolute log error",
    "regret": "Regret of a ±30% plan",
    "untested_bias": "Bias, untested channels",
    "coverage": "Coverage of 80% intervals",
}
# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP*X"


def plot_grades(grades: pd.DataFrame, path: Path) -> None:
    """A row of panels for each world, with the number of tests along each."""
    worlds, models = grades["world"].unique(), list(grades["model"].unique())
    figure = Figure(figsize=(12, 0.9 + 1.7 * len(worlds)), layout="constrained")
    panels = figure.subplots(len(worlds), len(_MEASURES), sharex=True, squeeze=False)
    for row, world in zip(panels, worlds, strict=True):
        row[0].set_ylabel(world, fontweight="bold")
        for axes, measure in zip(row, _MEASURES, strict=True):
            axes.axhline(0.8 if measure == "coverage" else 0, color="0.7", linewidth=0.8)
            axes.spines[["top", "right"]].set_visible(False)
            for model, arms in grades[grades["world"] == world].groupby("model", sort=False):
                i = models.index(model)
                style = {
                    "color": _COLOURS[i % len(_COLOURS)],
                    "marker": _MARKERS[i % len(_MARKERS)],
                    "label": model,
                }
                axes.errorbar(arms["tests"], arms[measure], arms.get(f"{measure}_se"), **style)
    for top, bottom, title in zip(panels[0], panels[-1], _MEASURES.values(), strict=True):
        top.set_title(title, fontsize=11)
        bottom.set(xlabel="Tests", xticks=sorted(grades["tests"].unique()))
    lines = {
        label: line
        for axes in panels[:, 0]
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=90)
