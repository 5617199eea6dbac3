PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := python -m pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable

.PHONY: run test test-long kernels lint bench browser debian-browser peers

run: $(VENV)/installed
	$(BIN)/neurolocus app $(ARGS)

# The second run compiles the kernels again, with every index checked.
test: kernels browser
	$(BIN)/python -m pytest -n 3 --dist worksteal -m "not long" $(ARGS)
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -n 2 --dist loadfile tests/test_kernel_exact.py tests/test_averaging.py

# Once, so that the tests' processes do not each compile them.
kernels: $(VENV)/installed-dev
	$(BIN)/python -c "from neurolocus import inference as n; n.fit_joint(n.demo_study())"

test-long: browser
	$(BIN)/python -m pytest -m long -s

# mypy and import-linter cannot follow setuptools' mapping of the folders, so they get links.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typing/neurolocus
	for part in app assets inference viewers; do ln -sfn ../../$$part .typing/neurolocus/$$part; done
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports

# Benchmarks have an environment like a user's: beside Dask, xarray loads it and slows each command.
# One alone: make bench BENCHMARKS=biobank
BENCH := $(VENV)/bench
BENCHMARKS ?= engine mixing peers biobank voxelwise multilevel reading page validation wide report
bench: $(BENCH)/installed debian-browser
	@$(BENCH)/bin/python tests/get_chromium.py playwright
	for name in $(BENCHMARKS); do echo "== $$name"; $(BENCH)/bin/python benchmarks/$$name.py || exit 1; done

# The programs that benchmarks/peers.py times. It skips any that are missing.
peers: $(BENCH)/installed
	apt-get install -y --no-install-recommends gemma r-cran-bms || echo "Run that line as root."
	micromamba create -y -q -p $(abspath $(BENCH))/peers -c conda-forge r-susier

browser: debian-browser $(VENV)/installed-dev
	@$(BIN)/python tests/get_chromium.py playwright

# Needs no environment, so that make -j can fetch it while pip works.
debian-browser:
	@$(PYTHON) tests/get_chromium.py debian

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/$(INSTALL) .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/$(INSTALL) ".[dev]"
	touch $@ $(VENV)/installed

$(BENCH)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/$(INSTALL) ".[bench]"
	touch $@
