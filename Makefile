PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# `make run PINS=constraints.txt` installs the pinned versions.
INSTALL = $(BIN)/python -m pip install --quiet $(if $(PINS),--constraint $(PINS)) --editable

.PHONY: run lab test pytest check lint refresh benchmark

run: $(VENV)/.installed
	$(BIN)/bfkit run $(ARGS)

lab: $(VENV)/.installed
	JUPYTER_PREFER_ENV_PATH=1 $(BIN)/jupyter-lab --ServerApp.root_dir=. notebooks/00_start_here.ipynb $(ARGS)

# The two run side by side, since mypy alone would leave a core idle.
test: $(VENV)/.installed-test
	$(MAKE) --no-print-directory --jobs=2 lint pytest

pytest: $(VENV)/.installed-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal $(ARGS)

# In seconds: the tests of ARGS, a module's or a lesson's name, less those that start a kernel.
check: $(VENV)/.installed-test
	$(BIN)/python -m pytest -q --exitfirst -m "not slow and not browser" -k "$(ARGS)"

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

refresh: $(VENV)/.installed
	$(BIN)/python -m bfkit._cli.refresh $(ARGS)

benchmark: $(VENV)/.installed-test
	for name in $(or $(ARGS),scoring training returns rasp sweep); do \
		$(BIN)/python -m tests.benchmarks.$$name || exit; \
	done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("bfkit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a minute or two."
	$(INSTALL) .
	@touch $@

$(VENV)/.installed-test: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[test]'
	@touch $@ $(VENV)/.installed
