PYTHON ?= python3
BIN := .venv/bin

.PHONY: check test tests long lint bench pins compiled

# Three workers keep two cores busy, since tests often wait.
PYTEST := $(BIN)/pytest -n 3 --dist worksteal

check: compiled
	$(BIN)/onceward check

test: .venv/installed
	$(MAKE) --no-print-directory -j 2 tests lint

tests: compiled
	$(PYTEST)

long: compiled
	$(PYTEST) -m long

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m decisions.pins

bench: compiled
	$(BIN)/pip install --quiet --group bench
	$(BIN)/python benchmarks/run.py $(ONLY)

# These start many interpreters. Where Python is told to write no bytecode, each would compile the package.
compiled: .venv/installed
	$(BIN)/python -m compileall -q src model kernel contracts

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable . --group dev
	touch $@
