import gc
from functools import partial
from pathlib import Path

import pytest

from tests.support import sharing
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
    return partial(sharing.made_once, tmp_path_factory.getbasetemp())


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
