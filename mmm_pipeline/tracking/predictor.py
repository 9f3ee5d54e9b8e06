"""What `mlflow.pyfunc.load_model` gives: a stored fit that predicts the outcome of a spend table."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.roas import summarise
from ..errors import InputError, suggest
from ..model import Fit
from ..panel import Floats
from ..tables.names import unescaped

_DRAWS = 500


class Predictor:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit.thin(_DRAWS)

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The outcome, with a 90% interval, in the weeks right after the fitted ones.

        The table has a row for each week, or for each `week` and `geo`, and a column for each paid channel.
        Controls are optional, and are otherwise forecast.
        """
        panel, table = self.fit.panel, pd.DataFrame(model_input).rename(columns=_name)
        if "geo" in table:
            table["geo"] = table["geo"].map(_name)
        self._check_columns(table)
        table = self._with_numbers(table)
        week, geo = self._cells(table)
        shape = (week.max() + 1, len(panel.geos))

        def filled(defaults: Floats, names: tuple[str, ...]) -> Floats:
            values = defaults.copy()
            for position, name in enumerate(names):
                if name in table:
                    values[week, geo, position] = table[name]
            return values

        spend = filled(np.zeros((*shape, len(panel.channels))), panel.channels)
        unknown = np.full((*shape, len(panel.controls)), np.nan)
        coming = self.fit.future_panel(spend, filled(unknown, panel.controls))
        outcome = summarise("outcome", self.fit.forecast(coming)[:, week, geo], 0.9)
        places = {} if panel.is_national else {"geo": np.array(panel.geos)[geo]}
        return pd.DataFrame({"week": coming.weeks[week], **places, **outcome}, index=table.index)

    def _check_columns(self, table: pd.DataFrame) -> None:
        panel = self.fit.panel
        needed = [*panel.paid, *(() if panel.is_national else ("week", "geo"))]
        known = [*needed, *panel.controls, "week"]
        problems = [f'The spend table has no column "{name}".' for name in needed if name not in table]
        problems += [
            f'Column "{name}" is unknown. {suggest(str(name), known)}' for name in table if name not in known
        ]
        problems += [f'Column "{name}" is there twice.' for name in table.columns[table.columns.duplicated()]]
        problems += [f'Column "{name}" has a blank.' for name in table if table[name].isna().any(axis=None)]
        if problems or table.empty:
            raise InputError(*problems or ["The spend table has no rows."])

    def _with_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with its amounts as floats. Text such as "1,000" is refused, since it has two readings."""
        panel, problems, numbers = self.fit.panel, [], {}
        for name in (name for name in (*panel.channels, *panel.controls) if name in table):
            is_spend = name in panel.channels
            values = numbers[name] = np.array([_number(cell, is_spend) for cell in table[name]])
            faults = {"is not a plain, finite number, such as 1000.5": ~np.isfinite(values)}
            if is_spend:
                faults["is negative, and spend cannot be"] = np.isfinite(values) & (values < 0)
            for fault, found in faults.items():
                if found.any():
                    row = int(found.argmax())
                    problems.append(f'Column "{name}", row {row + 1}: "{table[name].iloc[row]}" {fault}.')
        if problems:
            raise InputError(*problems)
        return table.assign(**numbers)

    def _cells(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's week, counted from the first coming one, and its geo."""
        panel = self.fit.panel
        first = panel.weeks[-1] + pd.Timedelta(weeks=1)
        days = (
            (_days(table["week"]) - first).dt.days.to_numpy()
            if "week" in table
            else 7 * np.arange(len(table))
        )
        geo = (
            np.zeros(len(table), int) if panel.is_national else pd.Index(panel.geos).get_indexer(table["geo"])
        )
        expected = [
            (7 * week, place)
            for week in range(len(table) // len(panel.geos))
            for place in range(len(panel.geos))
        ]
        if sorted(zip(days.tolist(), geo.tolist(), strict=True)) != expected:
            each = "" if panel.is_national else f" and each of the geos {', '.join(panel.geos)}"
            raise InputError(f"The spend table needs one row for each week from {first:%Y-%m-%d} on{each}.")
        return days // 7, geo


def _number(cell: Any, is_spend: bool) -> float:
    """Return NaN for a cell that is not plainly a number. A control may be True or False."""
    if isinstance(cell, bool | np.bool_):
        return np.nan if is_spend else float(cell)
    if isinstance(cell, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", cell):
        return np.nan  # "1.000" is a thousand in much of the world.
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _days(weeks: pd.Series) -> pd.Series:
    days = pd.to_datetime(weeks, format="ISO8601", errors="coerce")
    if days.isna().any():
        raise InputError(f'Column "week": "{weeks[days.isna()].iloc[0]}" is not a date such as 2025-03-17.')
    return days.dt.tz_localize(None)


def _name(label: Any) -> Any:
    """A run's own CSV files escape names that look like formulas."""
    return unescaped(label) if isinstance(label, str) else label


def _load_pyfunc(path: str) -> Predictor:
    """MLflow calls this by name."""
    return Predictor(Fit.load(Path(path)))
