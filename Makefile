PYTHON ?= python3
RESULTS ?= results
FIGURES ?= docs/figures
HIV = $(abspath $(DATA))/hiv/training.csv
BIN := .venv/bin
RUN = $(BIN)/fastlmdp run
PYTEST = $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

.PHONY: rates test check lint figures bench bench-scale

rates: .venv/has-base  ## the main experiment
	$(RUN) rates --out $(RESULTS)/rates

test: .venv/has-dev
	$(PYTEST)

check: .venv/has-dev  ## the quick tests, for use between commits
	$(PYTEST) -m "not slow"

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

figures: rates  ## the figures of docs/findings.md; DATA names the folder of the public files
	$(BIN)/fastlmdp plot $(RESULTS)/rates --columns 2 --out $(FIGURES)
	$(RUN) rates --set truth=0 --out $(RESULTS)/rates-reference
	$(RUN) separation-small --set truth=0 --set learner.probe=true --out $(RESULTS)/separation-reference
	$(RUN) separation-small --set instance.alpha=0 --out $(RESULTS)/separation-hintless
	for change in seed=1 seed=2 instance.control_actions=3 instance.contexts=20; do \
		$(RUN) rates --set $$change --out $(RESULTS)/rates-$$change || exit; done
	for sweep in two-arms own-runs repeats clinic clinic-forced six-arms ward hindsight memoryless \
			games priced who-pays; do \
		$(RUN) analysis/$$sweep.toml --out $(RESULTS)/$$sweep || exit; done
	for sweep in trade separation-large separation separation-small hintless random paced commitment \
			inequality-paced optimism-paced; do \
		$(RUN) $$sweep --out $(RESULTS)/$$sweep || exit; done
ifdef DATA
	for sweep in hiv hiv-long; do \
		$(RUN) analysis/$$sweep.toml --set instance.file=$(HIV) --out $(RESULTS)/$$sweep || exit; done
	HIV=$(HIV) $(BIN)/python analysis/hint.py $(RESULTS) $(FIGURES)
endif
	for script in trade separation controls rates caveats instances bend optimism accuracy divergences \
			intervals no_list hindsight em_failures fit_intervals memoryless forced_rates who_pays \
			batching pacing; do \
		$(BIN)/python analysis/$$script.py $(RESULTS) $(FIGURES) || exit; done

bench: .venv/has-bench
	$(BIN)/python benchmarks/peers.py

bench-scale: .venv/has-bench
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/cores.py
	$(BIN)/python benchmarks/plugins.py
	$(BIN)/python benchmarks/bounds.py
	$(BIN)/python benchmarks/horizons.py $(DATA)
	$(BIN)/python benchmarks/fits.py $(DATA)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
