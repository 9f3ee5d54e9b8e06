import gc
import os
import pickle
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.deployment import isolate

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption(
        "--seed-shift",
        type=int,
        default=0,
        help="Add this to the seed of every fit, which changes the draws as another processor would.",
    )


def pytest_configure():
    isolate()
    # As in the `mmm` command: the libraries make millions of objects and little garbage.
    gc.set_threshold(200_000)


def pytest_unconfigure():
    gc.freeze()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Return what `make` builds in a new folder of this name. Of several workers, only the first to ask builds it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def shared(name, make):
        note = base / f"{name}.pickle"
        with FileLock(base / f"{name}.lock"):
            if not note.exists():
                note.write_bytes(pickle.dumps(make(base / name)))
        return pickle.loads(note.read_bytes())

    return shared


@pytest.fixture(scope="session", autouse=True)
def shifted_seeds(request):
    """Reaches this process and its forks. The settings, and so every fingerprint, stay as they are."""
    with pytest.MonkeyPatch.context() as patch:
        if shift := request.config.getoption("--seed-shift"):
            import nutpie

            sample = nutpie.sample
            patch.setattr(
                nutpie,
                "sample",
                lambda model, *, seed, **options: sample(model, seed=seed + shift, **options),
            )
        yield


@pytest.fixture(scope="session")
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return PUBLIC_DATA
