"""Who gets in. No run is needed for that, so the folder holds two projects that have none."""

import pytest
import requests
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.errors import InputError
from tests.support.serving import serving

SETTINGS = (
    "sales: {file: a.csv, date: week, outcome: sales}\nspend: {file: a.csv, date: week, channels: [tv]}\n"
)


@pytest.fixture
def folder(tmp_path):
    for name, text in {"R&D <b> 100%": SETTINGS, "broken": "sales: ["}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "mmm.yaml").write_text(text)
    return Portfolio(tmp_path)


def status(url, method="GET", auth=None, data=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return requests.request(method, url, auth=auth, data=data, headers=named, timeout=30).status_code


def test_a_folder_gets_a_list_and_each_project_its_own_pages(folder):
    with serving(folder) as url:
        listed, path = requests.get(url, timeout=30).text, "/projects/R%26D%20%3Cb%3E%20100%25/"
        assert f'href="{path}">R&amp;D &lt;b&gt; 100%</a>' in listed
        assert listed.index("bad input") < listed.index("not run")
        assert "No plan has been published yet" in requests.get(url + path, timeout=30).text
        assert "mmm.yaml" in requests.get(f"{url}/projects/broken/plan", timeout=30).text
        assert [status(f"{url}/projects/{name}/") for name in ("other", "%2E%2E")] == [404, 404]


def test_on_loopback_foreign_hosts_and_origins_are_refused(folder):
    with serving(folder) as url:
        assert [status(url, Host=host) for host in ("localhost:9", "[::1]", "127.0.0.1")] == [200] * 3
        for host in (
            "other.example",
            "127.0.0.1.other.example",
            "other.example@localhost",
            "192.0.2.1",
            "[x",
        ):
            assert status(url, Host=host) == 403
        assert status(url, Origin=url) == 200
        for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"{url}.other.example"):
            assert status(f"{url}/projects/broken/plan", "POST", Origin=origin) == 403
        assert status(f"{url}/projects/broken/plan", "POST", Sec_Fetch_Site="cross-site") == 403
        assert status(f"{url}/projects/broken/plan", "POST", data="x" * 1_000_001) == 413


def test_elsewhere_it_needs_the_password_and_a_name_of_its_own(folder, monkeypatch):
    monkeypatch.delenv("MMM_PASSWORD", raising=False)
    refusal = CliRunner().invoke(app, ["planner", str(folder.folder / "none"), "--host", "0.0.0.0"]).exception
    assert isinstance(refusal, InputError) and "MMM_PASSWORD" in str(refusal)
    monkeypatch.setenv("MMM_ALLOWED_HOSTS", "plans.example")
    login = (b"mmm", "sé:same".encode())
    with serving(folder, host="0.0.0.0", password="sé:same") as url:
        for path in ("/", "/static/planner.js", "/projects/broken/report"):
            assert [status(url + path, auth=each) for each in (None, ("mmm", "wrong"))] == [401, 401]
        hosts = ("plans.example", "192.0.2.1:4000", "other.example")
        assert [status(url, auth=login, Host=host) for host in hosts] == [200, 200, 403]
