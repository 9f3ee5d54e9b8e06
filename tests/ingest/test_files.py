"""Files as people save them give the clean file's table, or a message that names the cause."""

import duckdb
import pandas as pd
import pytest

from mmm_pipeline.ingest import files


def test_the_order_of_rows_and_columns_does_not_matter(folder):
    names = ["zeta", "Alpha", "tv 2", "Télé (FR) & Co"]
    media = folder.media[["week"]].assign(**{name: folder.media.tv * (i + 1) for i, name in enumerate(names)})
    clean = folder.write(media=media).read(spend=folder.wide | {"channels": names}).panel
    folder.write(media=media.sample(frac=1, random_state=1).iloc[:, ::-1], sales=folder.sales[::-1])
    shuffled = folder.read(spend=folder.wide | {"channels": names[::-1]}).panel
    assert shuffled.fingerprint == clean.fingerprint
    assert shuffled.channels == ("Alpha", "tv 2", "Télé (FR) & Co", "zeta")
    assert list(shuffled.to_frame()["tv 2"]) == list(media["tv 2"])


CLUTTER = {
    "title lines": lambda text: 'Sales report\n"1 Jan, 2024 - 19 May, 2024"\n\n' + text,
    "total rows": lambda text: text + "Total,500000\nTotal: account,500000\n",
    "comma-only rows": lambda text: text + ",\n" * 1000,
    "padded headers": lambda text: text.replace("week,revenue", " Week , REVENUE "),
    "a row of units": lambda text: text.replace("revenue\n", "revenue\n,EUR\n"),
    "a footnote": lambda text: text + "\nSource: finance\n",
    "a repeated header": lambda text: text.replace("2024-02-05", "week,revenue\n2024-02-05"),
}


@pytest.mark.parametrize("clutter", CLUTTER)
@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ","), ("utf-16", "\t")])
def test_clutter_around_the_table_changes_nothing(folder, clutter, encoding, separator):
    clean = folder.read().panel.fingerprint
    text = CLUTTER[clutter](folder.sales.to_csv(index=False)).replace(",", separator)
    (folder.path / "sales.csv").write_text(text, encoding=encoding, newline="\r\n")
    assert folder.read().panel.fingerprint == clean


def test_an_unnamed_total_is_known_by_its_sum_and_other_undated_money_is_refused(folder):
    text = folder.sales.to_csv(index=False)
    assert len(folder.write(sales=f"{text},{folder.sales.revenue.sum():.2f}\n").table()) == 20
    assert 'row 22, column "week": the date is blank' in folder.write(sales=text + ",123.5\n").refusal()
    assert '"next week" is not a date' in folder.write(sales=text + "next week,123.5\n").refusal()


def test_a_google_ads_export_needs_only_its_column_names(folder):
    rows = [
        f"Enabled\t{name}\t{day}\tUSD\t1,200\t{cost}"
        for day in folder.days
        for name, cost in (("A", "1,000.50"), ("B", "2.00"))
    ]
    totals = [
        f"Total: {kind}\t --\t{day}\tUSD\t2,400\t1,002.50"
        for day in folder.days
        for kind in ("Account", "Search")
    ]
    header = ["Campaign report", "All time", "Campaign status\tCampaign\tDay\tCurrency code\tImpr.\tCost"]
    (folder.path / "g.csv").write_text("\n".join(header + rows + totals), encoding="utf-16")
    table = folder.table(
        spend={"file": "g.csv", "date": "Day", "channels": {"google": "Cost"}, "exposure": "Impr."}
    )
    assert set(table.google) == {7 * 1002.5}
    assert set(table.google_exposure) == {7 * 2400}


def test_a_meta_export_needs_only_its_column_names(folder):
    header = '"Campaign name",Day,"Amount spent (EUR)","Reporting starts","Reporting ends"\n'
    rows = "".join(f'"{name}, DE",{day},4.25,{day},{day}\n' for day in folder.days[::-1] for name in "AB")
    folder.write(meta=f"{header},,1190,2024-01-01,2024-05-19\n{rows}")
    spend = {"file": "meta.csv", "date": "Day", "channels": {"meta": "Amount spent (EUR)"}}
    assert set(folder.table(spend=spend).meta) == {59.5}


def test_a_campaign_called_total_is_not_dropped_in_silence(folder):
    folder.write(ads=folder.ads.replace("Brand", "Total"))
    assert "total_rows: keep" in folder.refusal(spend=folder.long)
    assert set(folder.table(spend=folder.long | {"total_rows": "keep"}).google) == {210}


def test_workbooks_parquet_and_duckdb_give_the_csvs_panel(folder):
    clean = folder.read().panel.fingerprint
    typed = folder.sales.assign(week=pd.to_datetime(folder.sales.week))
    with pd.ExcelWriter(folder.path / "s.xlsx") as book:
        pd.DataFrame({"notes": ["about this file"]}).to_excel(book, sheet_name="Notes")
        typed.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    typed.assign(week=typed.week.dt.tz_localize("Europe/Berlin")).to_parquet(folder.path / "s.parquet")
    with duckdb.connect(folder.path / "s.duckdb") as database:
        database.execute("CREATE SCHEMA mart")
        database.execute(
            'CREATE TABLE mart."my sales" AS SELECT week::DATE AS week, revenue::DECIMAL(12, '
            "2) AS revenue FROM typed"
        )
    for source in (
        {"file": "s.xlsx"},
        {"file": "s.xlsx", "sheet": "data"},
        {"file": "s.parquet"},
        {"file": "s.duckdb", "table": "mart.my sales"},
        {"file": "s.duckdb", "query": 'SELECT * FROM mart."my sales";'},
    ):
        assert folder.read(sales=source).panel.fingerprint == clean, source
    assert 'Did you mean "mart.my sales"' in folder.refusal(sales={"file": "s.duckdb", "table": "my sales"})
    assert "one SELECT" in folder.refusal(sales={"file": "s.duckdb", "query": 'DROP TABLE mart."my sales"'})


def test_the_problems_of_all_sources_come_at_once(folder):
    message = folder.refusal(sales={"outcome": "revenu"}, spend=[folder.wide | {"file": "medai.csv"}])
    assert 'sales.csv: there is no column "revenu". Did you mean "revenue"?' in message
    assert 'no file "medai.csv". Did you mean "media.csv"?' in message


def test_reading_writes_nothing(folder):
    folder.project()
    before = sorted(folder.path.rglob("*"))
    assert folder.read().checks
    assert sorted(folder.path.rglob("*")) == before


class TestLargeFiles:
    """These are read with as few label columns as will tell their rows apart."""

    @pytest.fixture(autouse=True)
    def _every_file_is_large(self, monkeypatch):
        monkeypatch.setattr(files, "LARGE_BYTES", 0)

    def test_a_label_that_matters_only_late_in_the_file_is_still_used(self, folder):
        ads = folder.ads.assign(device="all")
        folder.write(ads=pd.concat([ads, ads.tail(1).assign(device="tablet")]))
        assert list(folder.table(spend=folder.long).meta[-2:]) == [35, 40]

    def test_a_repeated_row_is_still_refused(self, folder):
        folder.write(ads=pd.concat([folder.ads, folder.ads.tail(1)]))
        assert "row 421 and row 422" in folder.refusal(spend=folder.long)

    def test_totals_named_in_another_column_are_still_left_out(self, folder):
        totals = pd.DataFrame(
            {"day": folder.days, "platform": "meta", "campaign": "--", "cost": 35, "kind": "Total"}
        )
        folder.write(ads=pd.concat([folder.ads.assign(kind="ad"), totals]))
        assert set(folder.table(spend=folder.long).meta) == {35}
