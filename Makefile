PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Four processes suit two cores, since the tests of the cluster mostly wait.
PYTEST_OPTIONS := --numprocesses=4 --dist=loadfile --no-loadscope-reorder
LOWEST_TESTS ?= $(PYTEST_OPTIONS)
UV_INSTALL := $(BIN)/uv pip install --quiet --python
# Packages are installed without bytecode. Unless Python may keep it, every process compiles anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lowest soak benchmarks policy

demo: $(INSTALLED)
	$(BIN)/pcmpi run demo -o runs/demo

test: $(INSTALLED)
	tests/isolated $(BIN)/pytest $(PYTEST_OPTIONS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every dependency at its lower bound: a plain install, and one with the extras to run the tests.
lowest: $(INSTALLED)
	rm -rf build
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/plain
	$(UV_INSTALL) .venv/plain --resolution lowest-direct --reinstall-package pcmpi .
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(UV_INSTALL) .venv/lowest --resolution lowest-direct --editable ".[mpich,gym]"
	$(UV_INSTALL) .venv/lowest hypothesis openpyxl pip pytest pytest-xdist setuptools
	$(UV_INSTALL) .venv/lowest --no-deps stable-baselines3
	PCMPI_PLAIN_INSTALL=$(CURDIR)/.venv/plain tests/isolated .venv/lowest/bin/pytest $(LOWEST_TESTS)

soak: $(INSTALLED)
	tests/isolated $(BIN)/python -m tests.soak
	$(BIN)/python -m tests.evaluations.kills

benchmarks: $(INSTALLED)
	tests/isolated $(BIN)/python -m benchmarks

policy: $(INSTALLED)
	$(BIN)/pcmpi run jobs/minimize.toml -o runs/minimize
	$(BIN)/pcmpi export runs/minimize --algorithm portfolio -o pcmpi/pretrained/portfolio.h5

$(INSTALLED): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[mpich,dev]"
	touch $@
