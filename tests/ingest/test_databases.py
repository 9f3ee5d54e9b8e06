"""Sources in a database give what the same data give in a file, and a database at fault is named as such."""

import json
import socket
import sys
import traceback
from datetime import date

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import Settings
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import database_sums, read_source, record_load
from mmm_pipeline.tables import database, database_rows
from tests.ingest.databases import VARIABLE, Warehouse, postgres_server
from tests.support.cluster import HOST, free_ports

SALES = {"file": None, "url_env": VARIABLE, "table": "sales"}
ADS = {"url_env": VARIABLE, "table": "ads", "date": "day", "channel_column": "platform", "amount": "cost"}


@pytest.fixture(scope="module")
def server():
    with postgres_server() as started:
        yield started


@pytest.fixture
def postgres(server, monkeypatch):
    monkeypatch.setenv(VARIABLE, server.typed)
    return server


@pytest.fixture
def sqlite(folder, monkeypatch):
    monkeypatch.setenv(VARIABLE, "sqlite:///ware house.db")
    return Warehouse(f"sqlite:///{folder.path}/ware house.db")


@pytest.fixture(params=["sqlite", "postgres"])
def warehouse(request):
    return request.getfixturevalue(request.param)


def query(text, **more):
    return {"file": None, "url_env": VARIABLE, "query": text, **more}


def test_every_kind_of_source_gives_the_panel_of_its_file(folder, warehouse):
    drivers = folder.media[["week"]].assign(price=np.linspace(1.001, 1.02, 20), promo=[True, False] * 10)
    drivers["event"] = [None] * 18 + ["fair", "strike"]
    ads = folder.ads.assign(day=pd.to_datetime(folder.ads.day).dt.date)
    tables = {"sales": folder.sales, "media": folder.media, "ads": ads, "drivers": drivers}
    folder.write(**tables), warehouse.write(**tables)
    controls = {"date": "week", "controls": ["price", "promo", "event"]}
    expected = folder.read(spend=[folder.wide, folder.long], controls={"file": "drivers.csv", **controls})
    media = {"url_env": VARIABLE, "query": "SELECT * FROM media", "date": "week", "channels": ["tv", "radio"]}
    settings = {"spend": [media, ADS], "controls": {"url_env": VARIABLE, "table": "drivers", **controls}}
    assert folder.read(sales=SALES, **settings).panel.fingerprint == expected.panel.fingerprint
    project = folder.project(sales=SALES, **settings)
    assert Settings.model_validate_json(project.settings.model_dump_json()) == project.settings


def test_the_order_of_the_rows_changes_nothing_that_is_stored(folder, warehouse):
    project, fingerprints = folder.project(spend=ADS), set()
    for seed in range(2):
        warehouse.write(ads=folder.ads.sample(frac=1, random_state=seed))
        fingerprints.add(read_source(project, "spend 1").fingerprint)
        record_load(project, folder.read(spend=ADS))
    assert len(fingerprints) == len(list(project.state.glob("raw/v1/loads/*.parquet"))) == 1


def test_names_and_queries_reach_the_database_as_written(folder, warehouse):
    odd = folder.sales.rename(columns={"revenue": 'Net "sales" 100%'}).assign(note="50%(a)s :b; c")
    warehouse.write(odd=odd)
    warehouse.run('DROP TABLE IF EXISTS "Weekly; ""x"" %s"')
    warehouse.run('ALTER TABLE odd RENAME TO "Weekly; ""x"" %s"')
    text = """-- Sales; all of them
        WITH kept AS (SELECT * FROM "Weekly; ""x"" %s" WHERE note LIKE '5_%(a)s :b;%') SELECT * FROM kept; -- done"""
    for source in (SALES | {"table": 'Weekly; "x" %s'}, query(text)):
        outcome = folder.read(sales=source | {"outcome": 'Net "sales" 100%'}).panel.outcome
        assert outcome[:, 0].tolist() == folder.sales.revenue.tolist()


def test_postgres_types_are_read_as_the_database_shows_them(folder, postgres):
    postgres.write(sales=folder.sales)
    text = """SELECT week::timestamptz AS week, revenue::numeric(12, 2) AS revenue, gen_random_uuid() AS id,
        '{"a": 1}'::jsonb AS extra, ARRAY[1] AS tags FROM public.sales"""
    assert folder.read(sales=query(text)).panel.fingerprint == folder.read().panel.fingerprint
    assert folder.read(sales=SALES | {"table": "public.sales"}).panel.first_day == date(2024, 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM sales RETURNING *",
        "SELECT * FROM sales; DELETE FROM sales",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM sales RETURNING *",
    ],
)
def test_a_query_that_writes_is_refused(folder, warehouse, text):
    warehouse.write(sales=folder.sales)
    assert VARIABLE in folder.refusal(sales=query(text))
    assert warehouse.run("SELECT COUNT(*) FROM sales") == [(20,)]


def test_a_function_cannot_write_either(folder, postgres):
    postgres.write(sales=folder.sales).run("CREATE SEQUENCE IF NOT EXISTS counter")
    assert "read-only transaction" in folder.refusal(sales=query("SELECT *, nextval('counter') FROM sales"))


def test_faults_in_the_table_or_query_are_named(folder, warehouse, monkeypatch):
    warehouse.write(sales=pd.concat([folder.sales, folder.sales[3:4]]))
    assert "table sales, row 4 (2024-01-22) and row 5 are for the same date" in folder.refusal(sales=SALES)
    assert "returned no rows" in folder.refusal(sales=query("SELECT * FROM sales WHERE 1 = 0"))
    assert "table sails: the database could not read it (" in folder.refusal(sales=SALES | {"table": "sails"})
    assert 'Did you mean "revenue"?' in folder.refusal(sales=SALES | {"outcome": "revenu"})
    monkeypatch.setattr(database_rows, "MAX_ROWS", 10)
    assert "past the limit of 10" in folder.refusal(sales=SALES)


def test_a_slow_query_is_announced_and_then_given_up(folder, warehouse, monkeypatch, caplog):
    warehouse.write(sales=folder.sales)
    monkeypatch.setattr(database, "_SILENT_SECONDS", 0)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
    slow = "SELECT pg_sleep(600)" if warehouse.password else endless
    seconds = 3 if warehouse.password else 1  # The login must fit in, on a busy machine too.
    message = folder.refusal(sales=query(slow, timeout_seconds=seconds))
    assert f"did not finish within {seconds} seconds" in message and "timeout_seconds" in message
    assert "waiting for the database" in caplog.text


def test_a_server_that_is_silent_down_or_refuses_the_login_is_named_without_the_password(
    folder, postgres, monkeypatch
):
    def refusal(url, **more):
        monkeypatch.setenv(VARIABLE, url)
        with pytest.raises(InputError) as raised:
            read_source(folder.project(sales=SALES | more), "sales")
        assert raised.value.__context__ is None
        told = "".join(traceback.format_exception(raised.value))
        assert not any(part in told for part in postgres.password.split("/@#?"))
        return str(raised.value)

    login = f"mmm:{postgres.password}@{HOST}"
    assert "password authentication failed" in refusal(postgres.typed.replace("mmm:", "mmm:x"))
    assert "Connection refused" in refusal(f"postgresql://{login}:{free_ports(1)[0]}/db")
    with socket.create_server((HOST, 0)) as silent:
        url = f"postgresql://{login}:{silent.getsockname()[1]}/db"
        assert "did not answer within 0.3 seconds" in refusal(url, timeout_seconds=0.3)
    assert "does not hold a database's URL" in refusal(f"{login}/db")
    assert "does not hold a database's URL" in refusal(f"postgresql://{login}:port/db")
    assert "the driver for nosuchbase is missing" in refusal(f"nosuchbase://{login}/db")
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    assert "Install psycopg2-binary" in refusal(postgres.typed.replace("postgres:", "postgresql+psycopg2:"))
    assert "WAREHOUSE_URL, which url_env names, is not set" in refusal("")


def test_a_missing_sqlite_file_is_not_created(folder, sqlite):
    assert "there is no such file" in folder.refusal(sales=SALES)
    assert not (folder.path / "ware house.db").exists()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SALES | {"url_env": "postgresql://mmm:hunter22@db/x"}, "the name of an environment variable"),
        ({"file": "postgresql://mmm:hunter22@db/x"}, "there is no file"),
        (SALES | {"file": "sales.csv"}, "either file or url_env"),
        (SALES | {"table": None}, 'needs "table" or "query"'),
        ({"file": None}, 'needs "file", or "url_env"'),
    ],
)
def test_a_source_is_a_file_or_a_variable_with_a_table(folder, source, expected):
    message = folder.refusal(sales=source)
    assert expected in message and "hunter22" not in message


def test_a_file_source_is_stored_as_before_so_that_its_fingerprints_stay(folder):
    stored = json.loads(folder.project(sales={"asset": "dwh/weekly"}).settings.model_dump_json())["sales"]
    assert list(stored)[:3] == ["file", "date", "geo"]
    assert not {"url_env", "asset", "timeout_seconds"} & set(stored)


@pytest.fixture
def many_ads(folder, monkeypatch):
    """Six ads a day, which count as a large source that takes several batches."""
    monkeypatch.setattr(database, "BATCH_CELLS", 1_000)
    monkeypatch.setattr(database_sums, "LARGE_ROWS", 500)
    monkeypatch.setattr(database_sums, "date_step", lambda *_: 6)  # The last day is not among those searched.
    rng = np.random.default_rng(1)
    ads = pd.concat([folder.ads.assign(ad_id=folder.ads.index % 3 + first) for first in (100, 200)])
    ads = ads.assign(cost=rng.uniform(1, 90, len(ads)).round(2), views=rng.integers(1, 999, len(ads)))
    return ads.sort_values("day", kind="stable", ignore_index=True)


def test_a_large_source_is_summed_in_the_database(folder, warehouse, many_ads):
    many_ads.loc[700, "cost"], many_ads.loc[710, "views"] = -3.5, np.nan
    many_ads.loc[many_ads.index[-50:], "platform"] = many_ads.platform.str.upper()
    folder.write(ads=many_ads), warehouse.write(ads=many_ads)
    more = {"exposure": "views", "where_not": {"platform": "bing"}}
    reading = folder.read(spend=ADS | more)
    assert 'the database summed the rows over "campaign", "ad_id"' in " ".join(reading.notices)
    assert reading.sources["rows"].tolist() == [20, 2 * 140 + 3]
    pd.testing.assert_frame_equal(
        reading.panel.to_frame(), folder.table(spend=folder.long | more), rtol=1e-13
    )
    assert record_load(folder.project(spend=ADS | more), reading).checks[0].status == "pass"


def test_a_large_source_whose_date_has_several_columns_is_streamed(folder, sqlite, many_ads):
    days = pd.to_datetime(many_ads.pop("day")).dt
    ads, parts = (
        many_ads.assign(year=days.year, month=days.month, day=days.day),
        {"date": "year + month + day"},
    )
    folder.write(ads=ads), sqlite.write(ads=ads)
    pd.testing.assert_frame_equal(folder.table(spend=ADS | parts), folder.table(spend=folder.long | parts))


def test_text_among_the_numbers_of_sqlite_is_not_summed_as_zero(folder, sqlite, many_ads):
    sqlite.write(ads=many_ads).run("UPDATE ads SET cost = 'tbc' WHERE day = '2024-05-01' AND ad_id = 100")
    assert '(2024-05-01, google), column "cost": "tbc" is not a number' in folder.refusal(spend=ADS)


def with_daily_totals(ads, **labels):
    totals = (
        ads[ads.platform == "google"].groupby(["day", "platform"], as_index=False)[["cost", "views"]].sum()
    )
    return pd.concat([ads[ads.platform == "google"], totals.assign(**labels)])


def with_last_row(ads, **cells):
    return pd.concat([ads, ads[-1:].assign(**cells)])


HIDDEN_BY_SUMS = {
    "repeated row": lambda ads: with_last_row(ads, cost=7.0),
    "respelt row": lambda ads: with_last_row(ads, campaign="REACH "),
    "called total": lambda ads: with_last_row(ads, campaign="Total", ad_id=1),
    "blank totals": lambda ads: with_daily_totals(ads, campaign=None, ad_id=None),
    "unmarked totals": lambda ads: with_daily_totals(ads, campaign="Acme", ad_id=1),
    "grand total": lambda ads: with_last_row(ads, campaign="Acme", ad_id=1, cost=ads.cost.sum()),
    "forecast": lambda ads: with_last_row(ads.assign(kind="actual"), kind="forecast"),
    "currencies": lambda ads: with_last_row(ads.assign(currency="EUR"), currency="USD"),
    "negative exposure": lambda ads: with_last_row(ads, ad_id=1, views=-1),
    "respelt date": lambda ads: with_last_row(ads, day="2024-05-19 00:00"),
    "undated": lambda ads: with_last_row(ads, day=None),
    "text": lambda ads: with_last_row(ads.astype({"cost": str}), ad_id=1, cost="1,234.50"),
}


@pytest.mark.parametrize("fault", HIDDEN_BY_SUMS)
def test_summing_hides_nothing_that_a_file_would_show(folder, warehouse, many_ads, fault):
    def outcome(source):
        try:
            return folder.table(spend=source | {"exposure": "views"}).set_index("week").round(6).to_dict()
        except InputError as error:
            return error.problems[0][-35:]

    ads = HIDDEN_BY_SUMS[fault](many_ads)
    folder.write(ads=ads), warehouse.write(ads=ads)
    assert outcome(ADS) == outcome(folder.long)
