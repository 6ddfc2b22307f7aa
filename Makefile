PYTHON ?= python3
BIN := .venv/bin

.PHONY: check test lint bench pins

check: .venv/installed
	$(BIN)/onceward check

test: lint
	$(BIN)/pytest -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m decisions.pins

bench: .venv/installed
	$(BIN)/pip install --quiet --group bench
	for benchmark in benchmarks/bench_*.py; do $(BIN)/python $$benchmark || exit; done

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable . --group dev
	touch $@
