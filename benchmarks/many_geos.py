"""The cost of a gradient as the panel grows, and default fits of 50 geos × 30 channels × 208 weeks.

python -m benchmarks.many_geos
"""

import resource
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from time import thread_time
from timeit import repeat

import numpy as np

from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.model.design import Design
from mmm_pipeline.model.sampling import density_of, one_blas_thread
from mmm_pipeline.simulate import WORLDS, simulate

SIZES = ((10, 6, 104), (50, 6, 104), (50, 30, 104), (50, 30, 208))
SEEDS = (2000, 2001, 2002)


def business_of(geos, channels, weeks, seed=SEEDS[0]):
    return simulate(replace(WORLDS["geo"], geos=geos, channels=channels, weeks=weeks), seed)


def gradient_seconds(business, **settings):
    """In a thread, as nutpie calls it: memory is dearer to allocate there."""
    design = Design(business.panel, ModelSettings(**settings), business.tests(5), bias_terms=True)
    density = density_of(design)
    point = np.zeros(density.size)
    with one_blas_thread(), ThreadPoolExecutor(1) as pool:
        times = pool.submit(repeat, lambda: density(point), timer=thread_time, number=20, repeat=10)
        return min(times.result()) / 20


def main():
    national = business_of(1, 7, 156)
    for name, settings in (("no extras", {}), ("Hill slopes", {"saturation": "hill"})):
        print(f"National, {name}: {1e6 * gradient_seconds(national, **settings):.0f} µs a gradient")
    for size in SIZES:
        seconds = gradient_seconds(business_of(*size))
        print(f"{size}: {1e3 * seconds:.2f} ms a gradient, {1e9 * seconds / np.prod(size):.1f} ns a cell")
    for seed in SEEDS:
        business = business_of(*SIZES[-1], seed)
        fit = fit_model(business.panel, ModelSettings(), business.tests(5), calibrated=True)
        found, (low, median, high) = fit.diagnostics, np.quantile(fit.roas, [0.1, 0.5, 0.9], axis=0)
        error, covered = np.log(median / business.roas), (low < business.roas) & (business.roas < high)
        print(
            f"Seed {seed}: R-hat {found.rhat:.4f}, lowest ROAS ESS {found.min_ess:.0f}, "
            f"{found.divergences} divergences, {found.attempts} attempts, {found.seconds:.0f} s, "
            f"log error {np.abs(error).mean():.2f}, bias {error.mean():+.2f}, 80% coverage {covered.mean():.0%}, "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
