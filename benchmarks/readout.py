"""Grades `mmm readout`: the published result, and coverage and power in simulation.

python -m benchmarks.readout [TESTS]
"""

import sys
from pathlib import Path

from tests.support.readouts import power_by_lift, published_test, simulated_tests

MATCHED_MARKETS = Path(__file__).resolve().parents[2] / "shared" / "data" / "matched_markets"


def main():
    if MATCHED_MARKETS.is_dir():
        readout = published_test(MATCHED_MARKETS)
        print(
            f"matched_markets: {readout.lift:,.0f} ± {readout.lift_se:,.0f}, ROAS "
            f"{readout.fields['estimate']:.3f}"
        )
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for method in ("tbr", "synthetic"):
        results = simulated_tests(count, method)
        print(f"\n{method}, {count} tests: 90% intervals cover {results['covered'].mean():.1%}")
        print(results.groupby("world")[["covered", "placebo_alarm"]].mean().round(3))
        if method == "tbr":
            print(power_by_lift(results).round(3))


if __name__ == "__main__":
    main()
