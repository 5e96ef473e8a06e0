PYTHON ?= python3
RESULTS ?= results
FIGURES ?= docs/figures
BIN := .venv/bin
RUN = $(BIN)/fastlmdp run
PYTEST = $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal
SHIPPED = trade by-alpha by-explore-actions by-contexts separation commitment inequality-paced
OTHERS = own-runs who-pays box grid no-list repeats
SETTLED = two-arms games priced
SCRIPTS = trade parameters rates bend commitment divergences who_pays forced_rates unknowns \
	batching intervals fit_intervals

.PHONY: rates test check lint docs figures sweeps bench bench-scale

rates: .venv/has-base  ## the main experiment
	$(RUN) rates --out $(RESULTS)/rates

test: .venv/has-dev  ## tests start many processes, and each would compile the Python files anew
	$(BIN)/python -m compileall -q fastlmdp
	$(PYTEST)

check: .venv/has-dev  ## the quick tests, for use between commits
	$(PYTEST) -m "not slow"

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-dev  ## the site, in site/; any warning fails it
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . site
	cp site/README.html site/index.html

# The figures and numbers of the docs. Sweeps resume, and a script's numbers stay in NAME.txt.
figures: $(SCRIPTS:%=$(RESULTS)/%.txt)
	@tail -n +1 $^

sweeps: .venv/has-base
	for sweep in $(SHIPPED); do $(RUN) $$sweep --out $(RESULTS)/$$sweep || exit; done
	for sweep in $(OTHERS); do $(RUN) analysis/$$sweep.toml --out $(RESULTS)/$$sweep || exit; done
	$(RUN) rates --settle 10m --out $(RESULTS)/rates-settled
	for sweep in $(SETTLED); do \
		$(RUN) analysis/$$sweep.toml --settle 10m --out $(RESULTS)/$$sweep || exit; done

$(RESULTS)/%.txt: $(shell find fastlmdp sweeps analysis -name '*.py' -o -name '*.toml') | sweeps
	$(BIN)/python analysis/$*.py $(RESULTS) $(FIGURES) > $@.part && mv $@.part $@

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
