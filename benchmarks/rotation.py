"""Four quarterly tests, chosen by the product's advice, by spend or at random: the regret of the final plan.

python -m benchmarks.rotation [BUSINESSES [FIRST_SEED]]
"""

import sys

import pandas as pd

from tests.support.rotation import regrets


def main():
    count, first = [*map(int, sys.argv[1:]), *(50, 1000)[len(sys.argv) - 1 :]]
    table = pd.DataFrame([regrets(seed) for seed in range(first, first + count)])
    table = table.assign(
        **{f"advice - {name}": table["advice"] - table[name] for name in ("random", "spend")}
    )
    print(f"Regret over {count} businesses")
    print(table.agg(["mean", "sem", "median"]).T.round(3))


if __name__ == "__main__":
    main()
