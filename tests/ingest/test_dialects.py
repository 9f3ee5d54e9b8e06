"""A random panel, written in a random dialect, comes back as it was."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.ingest import record_load

NAMES = ["tv", "Télé (FR) & Co", "NO", "NA", "on", "a, b", 'the "big" one', "x;y", "007", "Ñandú"]
DATES = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y%m%d",
    "%Y-%m-%dT00:00+02:00",
]
NUMBERS = [
    lambda value: f"{value:.2f}",
    lambda value: f"{value:.2f}".replace(".", ","),
    lambda value: f"${value:,.2f} ",
    lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:,.2f}".translate(str.maketrans(",.", "\xa0,")),
    lambda value: f"({-value:,.2f})" if value < 0 else f"{value:,.2f}",
    lambda value: f"{value:.10e}",
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def as_daily(rng, frame, values):
    """Each week's figure falls on one of its days."""
    chosen = rng.integers(7, size=len(frame))
    return pd.concat(
        frame.assign(
            date=frame.date + pd.Timedelta(days=day),
            **{name: frame[name] * (chosen == day) for name in values},
        )
        for day in range(7)
    )


def write(rng, frame, values, path):
    frame = frame.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    kind = pick(rng, ["text", "text", "text", "xlsx", "parquet"])
    if kind == "parquet":
        return frame.to_parquet(path, index=False)
    if kind == "xlsx":
        with path.open("wb") as file:
            return frame.to_excel(file, index=False, startrow=int(rng.integers(3)), engine="xlsxwriter")
    number = pick(rng, NUMBERS)
    frame = frame.assign(
        date=frame.date.dt.strftime(pick(rng, DATES)), **{name: frame[name].map(number) for name in values}
    )
    total = [{"date": "Total"}.get(name, number(1e6) if name in values else "") for name in frame]
    above = pick(rng, [[], [["Weekly report"], []], [["Exported", "2024-06-01"]]])
    below = pick(rng, [[], [total], [[""] * frame.shape[1]] * 5])
    text = io.StringIO()
    dialect = {"delimiter": pick(rng, ",;\t|"), "lineterminator": pick(rng, ["\n", "\r\n"])}
    writer = csv.writer(text, quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **dialect)
    writer.writerows(
        [*above, list(map(pick(rng, [str, str.upper, " {} ".format]), frame)), *frame.to_numpy(), *below]
    )
    return path.write_bytes(text.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


@pytest.mark.parametrize("seed", range(60))
def test_a_random_panel_survives_a_random_dialect(folder, seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(NAMES).tolist()
    channels, geos = names[: rng.integers(1, 5)], names[5 : 5 + rng.integers(1, 4)]
    weeks = pd.date_range(
        pd.Timestamp("2021-01-01") + pd.Timedelta(days=int(rng.integers(900))),
        periods=int(rng.integers(5, 16)),
        freq="7D",
    )
    truth = pd.MultiIndex.from_product([weeks, geos], names=["date", "area"]).to_frame(index=False)
    truth[["revenue", *channels]] = (rng.lognormal(7, 2, (len(truth), len(channels) + 1)) - 20).round(2)

    shared = {"date": "date", "geo": "area"}
    media, values, spend = truth.drop(columns="revenue"), channels, {"channels": channels}
    if rng.random() < 0.5:
        media = media.melt(["date", "area"], var_name="medium", value_name="cost")
        values, spend = ["cost"], {"channel_column": "medium", "amount": "cost"}
    write(
        rng, as_daily(rng, media, values) if rng.random() < 0.5 else media, values, folder.path / "media.csv"
    )
    write(rng, truth[["date", "area", "revenue"]], ["revenue"], folder.path / "sales.csv")

    settings = {"sales": shared, "spend": shared | spend | {"file": "media.csv"}}
    reading = folder.read(**settings)
    panel = reading.panel
    assert (list(panel.weeks), set(panel.geos), set(panel.channels)) == (
        list(weeks),
        set(geos),
        set(channels),
    )
    ordered = truth.set_index(["date", "area"]).loc[pd.MultiIndex.from_product([weeks, panel.geos])]
    np.testing.assert_array_equal(panel.outcome.ravel(), ordered["revenue"])
    np.testing.assert_array_equal(panel.spend.reshape(len(truth), -1), ordered[list(panel.channels)])
    assert all(check.status == "pass" for check in record_load(folder.project(**settings), reading).checks)
