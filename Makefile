.PHONY: setup demo test test-slow test-cluster test-lowest lint constraints

BIN := .venv/bin

# The first Python of 3.12 or later: on the PATH, under pyenv, or from uv.
CANDIDATES = python3.12 python3.13 python3 $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[23]*/bin/python)
PYTHON ?= $(shell for p in $(CANDIDATES); do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && exit; done; \
	command -v uv >/dev/null && uv python install -q 3.12 && uv python find 3.12)

setup: .venv/.installed

# uv goes into the environment itself, because it installs these packages several times faster than pip.
.venv/.installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Python 3.12 or later is needed. Install it or uv, or pass PYTHON=." >&2; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/mmm demo demo

test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# Needs the programs of PostgreSQL, Redis, Caddy and Chromium. It starts servers of its own, on loopback.
test-cluster: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest tests/cluster

# The oldest release of each dependency that pyproject.toml allows, in an environment of its own.
LOWEST := build/lowest
test-lowest: setup
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)/venv
	$(BIN)/uv pip install --quiet --python $(LOWEST)/venv --resolution lowest-direct --editable '.[cluster]'
	$(LOWEST)/venv/bin/mmm demo $(LOWEST)/demo
	$(LOWEST)/venv/bin/mmm plan $(LOWEST)/demo
	$(LOWEST)/venv/bin/mmm run $(LOWEST)/demo
	$(LOWEST)/venv/bin/mmm demo $(LOWEST)/loop --geo-test --until 2025-12-28
	$(BIN)/uv pip install --quiet --python $(LOWEST)/venv --constraint constraints.txt hypothesis openpyxl pytest
	$(LOWEST)/venv/bin/pytest --quiet tests/tables
	$(BIN)/uv pip install --quiet --python $(LOWEST)/venv --target $(LOWEST)/analyst 'duckdb==1.2.2'
	PYTHONPATH=$(LOWEST)/analyst $(LOWEST)/venv/bin/python tests/old_duckdb.py $(LOWEST)/demo/out/mmm.duckdb

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is installed now. To upgrade, empty constraints.txt and remove .venv first.
constraints: setup
	$(BIN)/uv pip freeze --python $(BIN)/python --exclude-editable | grep -v -E '^(pip|uv)==' > constraints.txt
