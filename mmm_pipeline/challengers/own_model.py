"""A challenger that is the calibrated model under other settings."""

import numpy as np
import pandas as pd

from ..analysis.audit.conflicts import leave_one_out
from ..analysis.audit.variants import MUTED, variants
from ..analysis.roas import roas_table
from ..analysis.validation.backtests import backtest_findings
from ..config.model import ModelSettings
from ..model import fit_model
from .answers import Answers, Questions


def answer_with_settings(asked: Questions, settings: ModelSettings, *, use_anchors: bool) -> Answers:
    fit = fit_model(asked.panel, settings, asked.anchors if use_anchors else (), calibrated=True)
    predicted = fit.predict_anchors(asked.anchors) if asked.anchors else np.empty((fit.draws, 0))
    held_out = np.median(predicted, axis=0)
    if fit.anchors:
        without = variants(fit, predicted, list(np.where(np.eye(len(fit.anchors)), MUTED, 1.0)))
        held_out = leave_one_out(fit, predicted, without, asked.interval)["predicted_without"].to_numpy()
    backtests = backtest_findings(fit, asked.interval, asked.known_controls).tables.get(
        "backtests", pd.DataFrame(columns=["model"])
    )
    return Answers(
        roas_table([fit], asked.interval),
        backtests[backtests["model"] == fit.name],
        {anchor.id: float(value) for anchor, value in zip(asked.anchors, held_out, strict=True)},
        len(fit.anchors),
        fit.diagnostics.converged,
    )
