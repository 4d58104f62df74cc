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
