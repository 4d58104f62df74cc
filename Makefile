PYTHON ?= python3
# shapiq 1.8 and XGBoost 3.4 need Python 3.12. Without one, `make bench` leaves out their two rows.
PEER_PYTHON ?= $(shell command -v python3.13 || command -v python3.12)
TREE_PEERS := $(if $(PEER_PYTHON),.venv-tree-peers)
BIN := .venv/bin
# Each of the many commands that the tests and benchmarks start would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo demo-history test lint bench simulate formats

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[xgboost,lightgbm,onnx,skops,dask,postgres,delta,dev]"
	touch $@

demo: setup
	mkdir -p results
	$(BIN)/riskmon run --baseline test_data/baseline.csv --sample test_data/sample.csv \
		--job test_data/job.json --out results/demo.json --report results/demo.html

demo-history: setup
	$(BIN)/python -m test_data.make_history results/history
	$(BIN)/riskmon run --baseline results/history/baseline.csv --sample results/history/sample.csv \
		--label defaulted --score probability --protected age_band --date decided_on \
		--params results/history/params.yaml --out results/history.json --report results/history.html

test: setup
	$(BIN)/python -m pytest --quiet -rfEs --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv-evidently/.ready:
	$(PYTHON) -m venv .venv-evidently
	.venv-evidently/bin/python -m pip install --quiet evidently==0.7.23 "pandas<3" pyarrow
	touch $@

# The forest reaches shapiq as a pickle, so its scikit-learn must be ours.
.venv-tree-peers/.ready: .venv/.ready
	$(PEER_PYTHON) -m venv .venv-tree-peers
	.venv-tree-peers/bin/python -m pip install --quiet shapiq==1.8.0 \
		$(if $(filter Darwin,$(shell uname)),xgboost,xgboost-cpu)==3.4.1 \
		$$($(BIN)/python -m pip freeze | grep '^scikit-learn==')
	touch $@

.venv-nannyml/.ready:
	$(PYTHON) -m venv .venv-nannyml
	.venv-nannyml/bin/python -m pip install --quiet nannyml==0.13.1 statsmodels==0.14.4 \
		scikit-learn==1.5.2 pandas==2.2.3 numpy==1.26.4 scipy==1.14.1
	touch $@

# sklearn2pmml and its engine need Java 11 or later, and these exporters need older pins than ours.
.venv-exporters/.ready:
	$(PYTHON) -m venv .venv-exporters
	.venv-exporters/bin/python -m pip install --quiet --requirement requirements.txt \
		sklearn2pmml==0.133.0 jpmml-evaluator==0.16.0 skl2onnx==1.20.0 onnxmltools==1.16.0 \
		optbinning==1.0.0 scorecardpy==0.1.9.7 mlflow-skinny==3.19.0 interpret-core==0.7.8 \
		scikit-learn==1.9.0 $(if $(filter Darwin,$(shell uname)),xgboost,xgboost-cpu)==3.2.0 \
		lightgbm==4.7.0 "ortools<10" "setuptools<81" onnxruntime openpyxl pytest skops
	touch $@

results/formats/large: .venv-exporters/.ready benchmarks/formats_exporters.py
	.venv-exporters/bin/python -m benchmarks.formats_exporters results/formats
	touch $@

formats: setup results/formats/large
	$(BIN)/python -m benchmarks.formats results/formats
	$(BIN)/python -m benchmarks.formats results/formats --fuzz 5000
	.venv-exporters/bin/python -m pytest --quiet tests/robustness/test_glassboxes.py

# Fairlearn must fit our CatBoost, so it joins our environment for that one benchmark.
.venv-fairlearn/.ready: .venv/.ready
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target .venv-fairlearn \
		fairlearn==0.15.0 narwhals==2.31.0
	touch $@

bench: setup results/formats/large .venv-evidently/.ready $(TREE_PEERS:%=%/.ready)
	$(BIN)/python -m benchmarks.standard_tests --evidently .venv-evidently/bin/python
	$(BIN)/python -m benchmarks.history --cost
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.sources
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.plans
	$(BIN)/python -m benchmarks.explainers
	$(BIN)/python -m benchmarks.trees $(TREE_PEERS:%=--peers %/bin/python)
	$(BIN)/python -m benchmarks.additive
	$(BIN)/python -m benchmarks.formats results/formats --speed
	$(BIN)/python -m benchmarks.experiment

# PUBLIC names a folder with UCI's adult.csv and taiwan_credit_default.csv, for the rows on real data.
simulate: setup .venv-nannyml/.ready $(if $(PUBLIC),.venv-fairlearn/.ready)
	$(BIN)/python -m benchmarks.simulation $(PUBLIC:%=--public %)
	$(BIN)/python -m benchmarks.estimates $(PUBLIC:%=--public %) --nannyml .venv-nannyml/bin/python
	$(BIN)/python -m benchmarks.crossed
	$(BIN)/python -m benchmarks.history
	$(BIN)/python -m benchmarks.issues
	$(BIN)/python -m benchmarks.audits
	$(BIN)/python -m benchmarks.lending
	$(BIN)/python -m benchmarks.measures
	$(BIN)/python -m benchmarks.reasons
	$(BIN)/python -m benchmarks.roles
	PYTHONPATH=.venv-fairlearn $(BIN)/python -m benchmarks.alternatives $(PUBLIC:%=--public %)
