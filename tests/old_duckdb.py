"""Reads every view of a project's database with DuckDB 1, as an analyst's tool would. `make test-lowest` runs it."""

import sys

import duckdb

assert duckdb.__version__.startswith("1.")
with duckdb.connect(sys.argv[1], read_only=True) as database:
    views = [name for (name,) in database.sql("SHOW TABLES").fetchall()]
    rows = {name: len(database.sql(f'FROM "{name}"').fetchall()) for name in views}
assert rows["latest"] == 1 and rows["plan"] and rows["raw_rows"]
print(f"DuckDB {duckdb.__version__} read {len(views)} views.")
