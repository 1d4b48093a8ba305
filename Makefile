PYTHON ?= python$(shell cat .python-version)
TEST_WORKERS ?= 2
BIN := .venv/bin
INSTALLED := .venv/.installed
PROGRAMS := .venv/programs
# A file's tests share servers and projects, so they stay on one worker. Spinning threads would starve the other.
PARALLEL = $(if $(filter-out 1,$(TEST_WORKERS)),OMP_NUM_THREADS=1 PYTEST_ADDOPTS="-n $(TEST_WORKERS) --dist loadfile")
PYTEST = $(PARALLEL) PATH="$(CURDIR)/$(PROGRAMS)/bin:$$PATH" $(BIN)/pytest

.PHONY: run test test-slow lint install programs

run: install
	$(BIN)/recfunnel demo demo

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	touch $@

# For the slow tests of infra/, which are skipped without them.
programs: $(PROGRAMS)/bin/weed

$(PROGRAMS)/bin/weed:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(PROGRAMS)" --channel conda-forge \
		docker-compose kustomize prometheus seaweedfs=4.18
