"""The cost of a gradient as the panel grows, and a default fit of 50 geos × 30 channels × 208 weeks.

python -m benchmarks.many_geos
"""

import resource
from dataclasses import replace
from time import process_time
from timeit import repeat

import numpy as np

from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.model.design import Design
from mmm_pipeline.model.kernel import Density
from mmm_pipeline.model.sampling import one_blas_thread
from mmm_pipeline.simulate import WORLDS, simulate

SIZES = ((10, 6, 104), (50, 6, 104), (50, 30, 104), (50, 30, 208))


def business_of(geos, channels, weeks):
    return simulate(replace(WORLDS["geo"], geos=geos, channels=channels, weeks=weeks), 2000)


def gradient_seconds(business):
    design = Design(business.panel, ModelSettings(), business.tests(5), bias_terms=True)
    density, point = Density(design.structure, design.arrays()), np.zeros(design.score_count)
    with one_blas_thread():
        return min(repeat(lambda: density(point), timer=process_time, number=10, repeat=3)) / 10


def main():
    for size in SIZES:
        seconds = gradient_seconds(business_of(*size))
        print(
            f"{size}: {1e3 * seconds:.2f} ms a gradient, {1e9 * seconds / np.prod(size):.0f} ns a cell",
            flush=True,
        )
    business = business_of(*SIZES[-1])
    fit = fit_model(business.panel, ModelSettings(), business.tests(5), calibrated=True)
    found, error = fit.diagnostics, np.abs(np.log(np.median(fit.roas, axis=0) / business.roas)).mean()
    print(
        f"R-hat {found.rhat:.3f}, lowest ROAS ESS {found.min_ess:.0f}, {found.divergences} divergences, "
        f"{found.attempts} attempts, {found.seconds:.0f} s, {found.steps:.0f} steps a draw, log error {error:.2f}, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"
    )


if __name__ == "__main__":
    main()
