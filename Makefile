PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint bench simulate

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[xgboost,lightgbm,skops,dask,dev]"
	touch $@

demo: setup
	mkdir -p results
	$(BIN)/riskmon run --baseline test_data/baseline.csv --sample test_data/sample.csv \
		--job test_data/job.json --out results/demo.json --report results/demo.html

test: setup
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv-evidently/.ready:
	$(PYTHON) -m venv .venv-evidently
	.venv-evidently/bin/python -m pip install --quiet evidently==0.7.23 "pandas<3" pyarrow
	touch $@

bench: setup .venv-evidently/.ready
	$(BIN)/python -m benchmarks.standard_tests --evidently .venv-evidently/bin/python
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.explainers
	$(BIN)/python -m benchmarks.experiment

simulate: setup
	$(BIN)/python -m benchmarks.simulation
	$(BIN)/python -m benchmarks.audits
