"""The baseline's regression in the cosine basis, gathered by bands of frequencies that share a variance."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from ..panel import Floats
from .baseline import LEVEL_SD, rotate, without_departures

_BAND_RATIO = 1.1


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthonormal waves over the weeks that the likelihood keeps, from the slowest to the quickest.

    The cosines are the eigenvectors of the Laplacian of a chain of weeks, which is a random walk's precision.
    Where weeks are left out, the link across them is weaker by their number, as it is in a random walk, and
    that chain's eigenvectors take the cosines' place. A gap thus adds no parameter, however long it is.
    """

    angles: Floats  # each wave's frequency, in radians a week
    matrix: Floats  # (wave, week); empty if no week is left out, since the DCT is then quicker

    @classmethod
    def over(cls, kept: NDArray[np.bool_]) -> "Basis":
        weeks = np.flatnonzero(kept)
        if kept.all():
            return cls(np.pi * weeks / len(weeks), np.empty((0, 0)))
        steps = np.diff(np.eye(len(weeks)), axis=0)
        roughness, waves = np.linalg.eigh(steps.T / np.diff(weeks) @ steps)
        matrix = np.zeros((len(weeks), len(kept)))
        matrix[:, weeks] = waves.T
        return cls(np.arccos(np.clip(1 - roughness / 2, -1, 1)), matrix)

    def transform(self, series: Floats) -> Floats:
        """From a last axis of all weeks to one of waves."""
        return series @ self.matrix.T if self.matrix.size else to_frequencies(series)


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


def frequencies(basis: Basis) -> tuple[Floats, Floats]:
    """For each wave, the cosine of its band's mean frequency, and the prior variance that the level adds."""
    weeks = len(basis.angles)
    starts = band_starts(weeks)
    widths = np.diff(starts, append=weeks)
    centres = np.repeat(np.add.reduceat(basis.angles, starts) / widths, widths)
    return np.cos(centres), (np.arange(weeks) == 0) * weeks * LEVEL_SD**2


def banded_regression(terms: Floats, outcome: SimpleNamespace, basis: Basis) -> SimpleNamespace:
    """From (term, geo, week) regressors. A band's products are taken once, here, and not for each gradient."""
    terms = basis.transform(rotate(outcome, terms))
    cosines, level = frequencies(basis)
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
        band_cosines=cosines[starts],
        band_level=level[starts],
        band_loading=outcome.loading[:2],
    )


def sampled_regression(terms: Floats, outcome: SimpleNamespace, basis: Basis) -> SimpleNamespace:
    """The regression on what `without_departures` leaves. Each band loses the observations that it takes."""
    terms = np.array([without_departures(outcome, term) for term in terms])
    bands = banded_regression(terms, outcome, basis)
    taken = (basis.transform(outcome.departures) ** 2).sum(axis=1).mean(axis=0)
    others = np.arange(len(outcome.departures)) > 0
    bands.band_size = np.bincount(bands.band, (1 - np.outer(others, taken)).ravel())
    return bands
