PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Three processes suit two cores, since the tests of the cluster mostly wait.
PYTEST_OPTIONS := --numprocesses=3 --dist=loadfile --no-loadscope-reorder

.PHONY: demo test lint lowest soak benchmarks

demo: $(INSTALLED)
	$(BIN)/pcmpi run demo -o runs/demo

test: $(INSTALLED)
	tests/isolated $(BIN)/pytest $(PYTEST_OPTIONS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lowest: $(INSTALLED)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --python .venv/lowest --resolution lowest-direct --editable ".[mpich,gym]"
	$(BIN)/uv pip install --python .venv/lowest hypothesis pip pytest pytest-xdist setuptools
	$(BIN)/uv pip install --python .venv/lowest --no-deps stable-baselines3
	tests/isolated .venv/lowest/bin/pytest $(PYTEST_OPTIONS)

soak: $(INSTALLED)
	tests/isolated $(BIN)/python -m tests.soak

benchmarks: $(INSTALLED)
	tests/isolated $(BIN)/python -m benchmarks

$(INSTALLED): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[mpich,dev]"
	touch $@
