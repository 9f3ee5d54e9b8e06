"""The cache of compiled code, on a function that compiles in a moment."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numba
import pytest

import mmm_pipeline
from mmm_pipeline.locks import locked
from mmm_pipeline.model.compiled.code_cache import cached_cfuncs

UPGRADED = """
import pathlib, mmm_pipeline.model
with pathlib.Path("mmm_pipeline/model/graph.py").open("a") as source:
    source.write("# A later release.")
from mmm_pipeline.model.compiled.density import Density
Density(None, "key", {"x": (1,)}, {})
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def doubler(key="key"):
    def double(number):
        return 2 * number

    (compiled,) = cached_cfuncs(key, {double: numba.int64(numba.int64)})
    assert compiled.ctypes(21) == 42
    return compiled


@pytest.mark.parametrize("suffix", ["nbc", "nbi", "sha256"])
def test_damaged_code_is_never_run_and_is_compiled_again(cache, suffix):
    assert (doubler().cache_hits, doubler().cache_hits) == (0, 1)
    (path,) = cache.rglob(f"*.{suffix}")
    content, half = path.read_bytes(), path.stat().st_size // 2
    for damaged in (content[:half], b"", content[:half] + b"\xff" + content[half + 1 :], None):
        path.unlink() if damaged is None else path.write_bytes(damaged)
        assert (doubler().cache_hits, doubler().cache_hits) == (0, 1)


def test_only_a_fit_that_needs_the_very_code_being_compiled_waits(cache, caplog, monkeypatch):
    (cache / "home").write_text("a file, so that nothing can be written below it")
    monkeypatch.setenv("HOME", str(cache / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    doubler()
    (lock,) = cache.rglob("*.lock")
    others = threading.Thread(target=lambda: (doubler(), doubler("another")))
    same, waiting = threading.Thread(target=doubler), threading.Event()
    with locked(lock, "Unused."):
        others.start()
        others.join(60)
        assert not others.is_alive() and not caplog.messages
        lock.with_suffix(".sha256").unlink()
        monkeypatch.setattr(caplog.handler, "filters", [lambda record: waiting.set() or True])
        same.start()
        assert waiting.wait(60) and same.is_alive()
    same.join()
    assert caplog.messages == ["Another process is compiling the same model. Waiting for it to end."]


def test_a_package_that_changes_under_a_live_process_caches_nothing(tmp_path):
    package = Path(mmm_pipeline.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    ended = subprocess.run([sys.executable, "-c", UPGRADED], cwd=tmp_path, capture_output=True, text=True)
    assert "has changed since this process imported it. Restart" in ended.stderr
    assert not list(tmp_path.rglob("*.nb[ci]"))
