"""`mmm init` on the exports of ad platforms and shops: the right spend and outcome, with no question."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import load_project
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ingest.draft import start_project

FAULTS = Path(__file__).resolve().parents[3] / "shared" / "faults"

# Each header is followed by the figure that it holds.
EXPORTS = {
    "google": "Day=day|Campaign=name|Budget=budget|Currency code=usd|Impr.=seen|Avg. cost=cpc|Cost=cost"
    "|Conversions=sold|Cost / conv.=cpc|Conv. value=claim",
    "google api": "segments.date=day|campaign.name=name|campaign_budget.amount_micros=budget"
    "|metrics.cost_micros=micros|metrics.average_cpc=cpc",
    "google de": "Tag=day|Kampagne=name|Budget=budget|Klicks=clicks|Durchschn. CPC=cpc|Kosten=cost"
    "|Kosten/Conv.=cpc",
    "google fr": "Jour=day|Campagne=name|Budget=budget|Clics=clicks|CPC moy.=cpc|Coût=cost|Coût/conv.=cpc",
    "google jp": "日=day|キャンペーン=name|予算=budget|表示回数=seen|費用=cost",
    "meta": "Reporting starts=day|Reporting ends=day|Campaign name=name|Ad set budget=budget|Reach=seen"
    "|Cost per results=cpc|Amount spent (USD)=cost|Purchases conversion value=claim|Purchase ROAS=cpc",
    "meta es": "Día=day|Nombre de la campaña=name|Presupuesto=budget|Costo por resultado=cpc"
    "|Importe gastado (USD)=cost",
    "meta de": "Berichtsstart=day|Kampagnenname=name|Kosten pro Ergebnis=cpc|Ausgegebener Betrag (EUR)=cost",
    "meta pt": "Dia=day|Nome da campanha=name|Orçamento=budget|Valor usado (BRL)=cost|Impressões=seen",
    "tiktok": "By Day=day|Campaign name=name|Campaign Budget=budget|Cost=cost|CPC (destination)=cpc|CPM=cpc"
    "|Cost per conversion=cpc|Currency=usd",
    "linkedin": "Start Date (in UTC)=day|Campaign Name=name|Daily Budget=budget|Campaign Start Date=launch"
    "|Total Budget=budget|Total Spent=cost|Average CPM=cpc",
    "amazon": "Date=day|Campaign Name=name|Budget=budget|Cost Per Click (CPC)=cpc|Spend=cost"
    "|Total Advertising Cost of Sales (ACOS)=cpc|7 Day Total Sales=claim",
    "x": "Time period=day|Campaign name=name|Daily budget=budget|billed_charge_local_micro=micros",
    "pinterest": "Date=day|Campaign name=name|SPEND_IN_MICRO_DOLLAR=micros|SPEND_IN_DOLLAR=cost|ECPC_IN_DOLLAR=cpc",
    "snap": "Start Time=day|End Time=next|Campaign Id=id|Campaign Name=name"
    "|Amount Spent=cost|Swipe Ups=clicks|eCPSU=cpc",
    "microsoft": "TimePeriod=day|AccountNumber=account|CampaignName=name|AverageCpc=cpc|Spend=cost|Revenue=claim"
    "|ReturnOnAdSpend=cpc",
    "dv360": "Date=day|Insertion Order=name|Advertiser Currency=usd|Media Cost (Advertiser Currency)=cost",
    "ga4": "Date=compact|Session campaign=name|Ads cost=cost|Ads cost per click=cpc"
    "|Total revenue=claim|Event count=seen",
}


def ad_rows(days, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([days, ["Brand", "Generic"]], names=["day", "name"]).to_frame(
        index=False
    )
    cost = rng.uniform(80, 200, len(rows)).round(2)
    return rows.assign(
        cost=cost,
        micros=(cost * 1e6).round().astype(int),
        budget=rows.name.map({"Brand": 200, "Generic": 250}),
        id=rows.name.map({"Brand": 40123, "Generic": 40987}),
        seen=(cost * 31).astype(int),
        clicks=(cost / 2).astype(int),
        sold=rng.integers(9, size=len(rows)),
        cpc=rng.uniform(1, 3, len(rows)).round(2),
        claim=(cost * rng.uniform(2, 5, len(rows))).round(2),
        compact=rows.day.str.replace("-", ""),
        next=pd.to_datetime(rows.day) + pd.Timedelta(days=1),
        launch="2023-11-01",
        usd="USD",
        account="F11",
    )


def laid_out(rows, layout):
    return pd.DataFrame(
        {header: rows[own] for header, own in (part.split("=") for part in layout.split("|"))}
    )


@pytest.mark.parametrize("platform", EXPORTS)
def test_only_the_cost_of_an_ad_export_is_drafted(folder, platform):
    rows = ad_rows(folder.days)
    panel = folder.write(export=laid_out(rows, EXPORTS[platform])).drafted("export", "sales").panel
    assert (panel.channels, panel.controls) == (("export",), ())
    assert panel.spend.sum() == pytest.approx(rows.cost.sum())
    assert list(panel.outcome[:, 0]) == list(folder.sales.revenue)


@pytest.mark.parametrize(
    "layout",
    [
        "Week=week|Orders=units|Gross sales=gross|Discounts=off|Returns=off|Net sales=revenue|Shipping charges=tax"
        "|Taxes=tax|Total sales=gross|Average order value=price",
        "semana=week|unidades_vendidas=units|ingreso_total=revenue",
        "Woche=week|Absatz=units|Nettoumsatz=revenue|Umsatz Vorjahr=gross",
        "Semaine=week|Commandes=units|Chiffre d'affaires=revenue",
        "week=week|sales_target=gross|revenue_ytd=ytd|revenue=revenue|sales tax=tax",
        "week=week|online revenue=online|store revenue=store|all revenue=revenue",
    ],
)
def test_the_businesss_own_revenue_is_the_outcome(folder, layout):
    revenue = folder.sales.revenue
    online = (revenue * np.linspace(0.2, 0.5, 20)).round(2)
    rows = folder.sales.assign(
        units=revenue // 50, gross=1.2 * revenue, off=-0.1 * revenue, tax=0.1 * revenue
    )
    rows = rows.assign(price=50, ytd=revenue.cumsum(), online=online, store=revenue - online)
    folder.write(shop=laid_out(rows, layout), google=laid_out(ad_rows(folder.days), EXPORTS["google"]))
    panel = folder.drafted("google", "shop").panel
    assert (list(panel.outcome[:, 0]), panel.channels, panel.controls) == (list(revenue), ("google",), ())


def test_captions_and_footers_of_analytics_exports_are_not_data(folder):
    rows = ad_rows(folder.days)
    total = f"{rows.cost.sum():.2f}"
    header, body = (
        laid_out(rows, "Date=compact|Campaign=name|Ads cost=cost").to_csv(index=False).split("\n", 1)
    )
    footer = f",,{total}\n\nReport Time:,2024/05/20 10:00 UTC\nGroup By:,Date\nFilter by Partner ID:,,12345\n"
    for text in (f"# ---\n# Acme\n\n{header}\n,,{total},Gesamtsumme\n{body}", f"{header}\n{body}{footer}"):
        assert folder.write(export=text).drafted("export", "sales").panel.spend.sum() == pytest.approx(
            float(total)
        )


@pytest.mark.skipif(not FAULTS.is_dir(), reason="the sample exports are not in ../shared/faults")
def test_the_sample_exports_give_their_true_spend(tmp_path):
    sales = FAULTS / "exports" / "sales.csv"
    for export in set(sales.parent.glob("*.csv")) - {sales}:
        start_project(tmp_path, [sales, export], replace=True)
        spend = read_project(load_project(tmp_path)).panel.spend.sum()
        assert spend == pytest.approx(1_489_532.82 if "part_week" in export.name else 1_509_804.08), (
            export.name
        )
    start_project(tmp_path, sorted((FAULTS / "spanish_init").glob("*.csv")), replace=True)
    project = load_project(tmp_path)
    assert project.settings.sales.outcome == "ingreso_total"
    assert read_project(project).panel.channels == ("google_ads", "meta_ads")
