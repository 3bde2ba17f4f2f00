PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint studio sweep constraints

demo: .venv/.base
	$(BIN)/eneros run fdir --grid mv_oberrhein --fault line:161

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: .venv/.studio
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev

sweep: .venv/.dev
	$(BIN)/python benchmarks/fault_sweep.py $(GRIDS)

constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a minute or two."
	$(INSTALL) -e .
	@touch $@

.venv/.studio: .venv/.base
	$(INSTALL) -e ".[studio]"
	@touch $@

.venv/.dev: .venv/.base
	$(INSTALL) -e ".[studio,dev]"
	@touch $@
