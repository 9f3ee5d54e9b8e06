"""Times every feature through each interface, and judges the four speed targets. Use a quiet Linux machine.

    python -m benchmarks.everything [PART...]

refit     Target 1: a weekly run beside the stock script, with empty and with warm compile caches
sampling  Target 2: effective draws a second beside stock PyMC-Marketing
imports   Target 3: what the light commands import
growth    Target 4: ten times the weeks, channels, geos, anchors and stored runs, and more cores
small     Every feature on a national business
large     Every feature on a business in 20 geos, and on 5 million ad rows

With no PART it runs those six. These take minutes more, and run only when named:

cold      `small` again, with empty compile caches for each measurement
huge      The stages of a run on 50 geos × 30 channels × 208 weeks

It prints Markdown. `refit` and `sampling` read ../shared/data.
"""

import compileall
import sys
import tempfile
import time
from pathlib import Path

import mmm_assets

import mmm_pipeline
from tests.support.deployment import isolate

from . import features, growth, targets
from .measure import MEMORY

USUAL = (targets.refit, targets.sampling, targets.imports, growth.growth, features.small, features.large)
PARTS = {part.__name__: part for part in (*USUAL, features.cold, growth.huge)}


def main(names):
    if not set(names) <= set(PARTS):
        raise SystemExit(__doc__)
    isolate()
    for package in (mmm_pipeline, mmm_assets):  # as an install does
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(MEMORY, flush=True)
    verdicts = []
    for part in [PARTS[name] for name in names] or USUAL:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            verdicts += part(Path(folder)) or ()
        print(f"{part.__name__} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    if verdicts:
        targets.print_verdicts(verdicts)


main(sys.argv[1:])
