"""A draft is right, or it asks, and then nothing runs until the question is deleted."""

import re

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project


def decoys(table, rng):
    """Columns that people keep beside sales and spend, none of which is a channel or the outcome."""
    revenue, tv, radio, count = table.revenue, table.tv, table.radio, len(table)

    def noise(size):
        return (size * rng.uniform(0.5, 1.5, count)).round(2)

    return {
        **{name: np.arange(count) + 1 for name in ("", "#", "Nr.", "wk_no", "fila", "search")},
        **dict.fromkeys(("target", "Zielwert", "revenue_copy", "y", "video"), revenue),
        **dict.fromkeys(("ROAS", "mer", "efficiency", "revenue/spend"), revenue / (tv + radio)),
        **{
            name: noise(900)
            for name in ("c1", "c2", "stock", "google_trends", "tv_awareness", "warehouse cost")
        },
        **{
            name: noise(2000)
            for name in ("tv_budget", "TV plan", "tv_spend_ly", "radio_grps", "competitor tv spend")
        },
        **dict.fromkeys(("Total", "Gesamt", "alles", "media_spend", "offline spend"), tv + radio),
        **{name: noise(3) for name in ("tv_cpm", "Cost per lead", "% promo", "avg spend")},
        **dict.fromkeys(("cogs", "cost", "gross profit", "display"), 0.4 * revenue),
        "tv_spend_eur": 0.9 * tv,
        "tv net": 0.85 * tv,
        "cumulative spend": tv.cumsum(),
        "print": tv.cumsum(),
        "log_tv_spend": np.log(tv),
        "year": 2024,
    }


@pytest.mark.parametrize("seed", range(50))
def test_a_draft_that_loads_has_the_right_roles(folder, seed):
    rng = np.random.default_rng(seed)
    table = folder.sales.merge(folder.media)
    extra = decoys(table, rng)
    chosen = {name: extra[name] for name in [list(extra)[seed % len(extra)], *rng.choice(list(extra), 1)]}
    suffix = rng.choice(["", "_spend", " cost"])
    table = table.rename(columns={"tv": f"tv{suffix}", "radio": f"radio{suffix}"}).assign(**chosen)
    draft = folder.write(data=table.sample(frac=1, axis=1, random_state=rng)).draft("data")
    if draft.questions:
        with pytest.raises(InputError, match="Settle each"):
            load_project(folder.path)
        return
    panel = read_project(load_project(folder.path)).panel
    assert list(panel.outcome[:, 0]) == list(folder.sales.revenue)
    assert np.allclose(panel.spend[:, 0], folder.media[["radio", "tv"]])


def test_columns_that_are_plainly_no_channels_raise_no_question(folder):
    table = folder.sales.merge(folder.media)
    extra = decoys(table, np.random.default_rng(0))
    plain = [
        "",
        "wk_no",
        "fila",
        "target",
        "ROAS",
        "revenue/spend",
        "Total",
        "alles",
        "tv_cpm",
        "cogs",
        "year",
    ]
    folder.write(data=table.assign(**{name: extra[name] for name in plain}))
    assert folder.drafted("data").panel.channels == ("radio", "tv")


def test_check_refuses_until_the_question_is_deleted(folder):
    folder.write(media=folder.media.assign(c1=folder.media.tv[::-1].to_numpy(), c2=[0, 1] * 10))
    path = folder.draft("sales", "media").path
    with pytest.raises(InputError, match=r'(?s)line 3: Is "c1", "c2" in media.csv money.*delete it'):
        load_project(folder.path)
    path.write_text(re.sub(r"(?s)  - >-.*?(?=name:)", "", path.read_text(encoding="utf-8"), count=1))
    assert read_project(load_project(folder.path)).panel.channels == ("radio", "tv")


def spend_file(folder, **columns):
    return pd.DataFrame({"week": folder.weeks} | columns)


DOUBTS = {
    "only a budget": (lambda f: {"google": spend_file(f, Budget=f.media.tv)}, 'every row of "Budget"'),
    "two costs": (
        lambda f: {
            "dv360": spend_file(f, **{"Media Cost": f.media.tv, "Total Media Cost": 1.2 * f.media.tv})
        },
        "Which is what was spent",
    ),
    "micros unsaid": (lambda f: {"snap": spend_file(f, spend=1e6 * f.media.tv)}, "micros"),
    "thousands unsaid": (lambda f: {"media": spend_file(f, tv=f.media.tv / 1000)}, "thousands"),
    "to date": (lambda f: {"google": spend_file(f, cost=f.media.tv.cumsum())}, "running total"),
    "one export twice": (
        lambda f: {"media": f.media, "copy": spend_file(f, spend=f.media.tv)},
        "Are they the same money",
    ),
    "one export in parts": (lambda f: {"old": f.media[:10], "new": f.media[10:]}, "one export in parts"),
    "two revenues": (lambda f: {"media": f.media, "ga4": f.sales}, "Which is the outcome"),
    "an unknown language": (
        lambda f: {"media": f.media, "hirdetes": spend_file(f, **{"költség": f.media.tv + 7})},
        "What does hirdetes.csv hold",
    ),
    "GRPs": (lambda f: {"media": f.media.assign(tv=f.media.tv // 20)}, "only whole numbers"),
    "a channel without spend": (
        lambda f: {"media": f.media.assign(meta_impressions=9)},
        "no spend beside it",
    ),
    "a part of the spend": (
        lambda f: {"meta": spend_file(f, spend=f.media.tv, social_spend=f.media.radio / 9)},
        "Is the rest media spend",
    ),
    "payroll": (
        lambda f: {"long": f.media.assign(payroll=900).melt("week", var_name="channel", value_name="cost")},
        'Is "payroll" in long.csv a channel',
    ),
    "figures of all kinds": (
        lambda f: {"long": f.media.melt("week", var_name="channel").assign(metric="spend")},
        'every row of "value"',
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_guess_that_cannot_be_backed_is_a_question(folder, doubt):
    files, question = DOUBTS[doubt][0](folder), DOUBTS[doubt][1]
    assert question in " ".join(folder.write(**files).draft("sales", *files).questions)


def test_what_a_platform_claims_is_never_the_outcome_unasked(folder):
    draft = folder.write(ads=folder.ads.assign(leads=3, revenue=90)).draft("ads")
    assert "may be only what the ads claim" in draft.questions[0]


def test_sundays_are_settled_by_a_daily_file_or_asked_about(folder):
    sundays = folder.sales.assign(week=pd.to_datetime(folder.sales.week) + pd.Timedelta(days=6))
    assert list(folder.write(sales=sundays).drafted("sales", "ads").panel.weeks.astype(str)) == folder.weeks
    assert "their last day" in folder.write(ads=folder.ads[30:]).draft("sales", "ads").questions[0]


def test_each_sheet_of_a_workbook_is_drafted(folder):
    with pd.ExcelWriter(folder.path / "book.xlsx") as book:
        pd.DataFrame({"about": ["Our figures"]}).to_excel(book, sheet_name="Notes", index=False)
        folder.sales.to_excel(book, sheet_name="Sales", index=False)
        folder.media.to_excel(book, sheet_name="Offline", index=False)
        folder.ads.to_excel(book, sheet_name="Online", index=False)
    assert folder.drafted("book.xlsx").panel.channels == ("google", "meta", "radio", "tv")


def test_exports_named_by_month_become_one_source(folder):
    folder.write(ads_jan=folder.ads[:210], ads_march=folder.ads[189:])
    assert folder.drafted("sales", "ads_jan", "ads_march").panel.spend.sum() == 140 * 35


def test_secrets_and_results_are_kept_out_of_git_and_an_ignore_file_is_never_replaced(folder):
    folder.draft("sales", "media")
    ignore = folder.path / ".gitignore"
    assert {".env", ".mmm/", "out/"} <= set(ignore.read_text().splitlines())
    ignore.write_text("mine\n")
    folder.draft("sales", "media")
    assert ignore.read_text() == "mine\n"
