"""The baseline's regression in the cosine basis, gathered by bands of frequencies that share a variance."""

from types import SimpleNamespace

import numpy as np

from ..panel import Floats
from .baseline import LEVEL_SD, rotate, without_departures

_BAND_RATIO = 1.1


def geo_rotation(own_scale: Floats) -> dict[str, Floats]:
    """What `baseline.rotate` needs, and each series' loading on the geos' own process and on any shared one."""
    geos, shared = len(own_scale), 1 / own_scale
    first = np.arange(geos) == 0
    mirror = shared + first * np.linalg.norm(shared)
    return {
        "own_scale": own_scale[:, None],
        "mirror": mirror[:, None] / np.linalg.norm(mirror),
        "loading": np.column_stack([np.ones(geos), first * (shared @ shared)])[:, :geos],
    }


def to_frequencies(series: Floats) -> Floats:
    from scipy.fft import dct

    return dct(series, norm="ortho")


def to_weeks(spectrum: Floats) -> Floats:
    from scipy.fft import idct

    return idct(spectrum, norm="ortho")


def band_starts(weeks: int) -> np.ndarray:
    """Each band's first frequency. Frequencies within a tenth of each other share one variance."""
    starts = [0]
    while (start := max(starts[-1] + 1, int(starts[-1] * _BAND_RATIO))) < weeks:
        starts.append(start)
    return np.array(starts)


def frequencies(weeks: int) -> dict[str, Floats]:
    """For each frequency, the cosine at its band's centre and the prior variance that the level adds."""
    starts = band_starts(weeks)
    widths = np.diff(starts, append=weeks)
    centres = np.repeat(starts + (widths - 1) / 2, widths)
    return {"cosines": np.cos(np.pi * centres / weeks), "level": (centres == 0) * weeks * LEVEL_SD**2}


def banded_regression(terms: Floats, outcome: SimpleNamespace) -> SimpleNamespace:
    """From (term, geo, week) regressors. A band's products are taken once, here, and not for each gradient."""
    terms = to_frequencies(rotate(outcome, terms))
    count, geos, weeks = terms.shape
    starts = band_starts(weeks)
    # The first series has the trend that geos share, and the second stands for all the others.
    kind = np.minimum(np.arange(geos), 1)
    band = (kind[:, None] * len(starts) + np.searchsorted(starts, np.arange(weeks), "right") - 1).ravel()
    terms = terms.reshape(count, -1)
    upper = np.triu_indices(count)
    pair = np.zeros((count, count), int)
    pair[upper] = pair.T[upper] = np.arange(len(upper[0]))
    parts = (terms[:, band == number] for number in range(band.max() + 1))
    return SimpleNamespace(
        terms=terms,
        pair=pair,
        band=band,
        band_products=np.array([(part @ part.T)[upper] for part in parts]),
        band_cosines=outcome.cosines[starts],
        band_level=outcome.level[starts],
        band_loading=outcome.loading[:2],
    )


def sampled_regression(terms: Floats, outcome: SimpleNamespace) -> SimpleNamespace:
    """The regression on what `without_departures` leaves. Each band loses the observations that it takes."""
    bands = banded_regression(np.array([without_departures(np, outcome, term) for term in terms]), outcome)
    taken = (to_frequencies(outcome.departures) ** 2).sum(axis=1).mean(axis=0)
    others = np.arange(len(outcome.departures)) > 0
    bands.band_size = np.bincount(bands.band, (1 - np.outer(others, taken)).ravel())
    return bands
