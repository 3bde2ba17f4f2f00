PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CPU_TORCH := $(INSTALL) --no-deps --retries 1 --timeout 20 $(shell grep ^torch== constraints.txt)+cpu
# PyPI's PyTorch for Linux brings CUDA. This succeeds if that build will not be fetched.
AVOID_CUDA := [ "$$(uname)" != Linux ] || $(BIN)/python -m pip show --quiet torch || $(CPU_TORCH) || $(CPU_TORCH) --index-url $(TORCH_INDEX)
WITHOUT_TORCH := $(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" | grep -Ev '^(torch|transformers|sentence-transformers)[<>=]'
BENCHMARKS ?= runtime speed switching opf remedies scheduling year day telemetry server audit cluster startup features

.PHONY: demo install test test-chat test-cluster test-console test-install lint catalogue drawings studio sweep bench bench-chat bench-console bench-kills bench-month bench-readers bench-safety bench-teams constraints

demo: .venv/.demo
	$(BIN)/eneros run fdir --grid mv_oberrhein --fault line:161
	$(BIN)/eneros run operations --grid case30

install: .venv/.base

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal

test-chat: .venv/.dev
	$(BIN)/pytest -m default_model

test-cluster: .venv/.dev
	$(BIN)/pytest -m cluster -n auto --dist worksteal

test-console: .venv/.dev
	$(BIN)/pytest -m browser -n auto --dist worksteal

test-install: .venv/.dev
	$(BIN)/pytest -m install -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

catalogue: .venv/.dev
	$(BIN)/python tests/support/catalogue.py

drawings: .venv/.dev
	REDRAW=1 $(BIN)/pytest tests/test_docs.py -k drawings

studio: .venv/.studio
	LANGGRAPH_CLI_NO_ANALYTICS=1 $(BIN)/langgraph dev

sweep: .venv/.dev
	$(BIN)/python benchmarks/safety/fault_sweep.py $(GRIDS)

bench: .venv/.bench .venv/.autogen
	missed=0; for each in $(BENCHMARKS); do $(BIN)/python benchmarks/$$each.py || missed=1; done; exit $$missed

bench-chat: .venv/.base
	$(BIN)/python benchmarks/chat.py

bench-teams: .venv/.dev
	$(BIN)/python benchmarks/teams.py

bench-console: .venv/.dev
	$(BIN)/python benchmarks/console.py

bench-kills: .venv/.dev
	$(BIN)/python benchmarks/kills.py

bench-month: .venv/.bench
	$(BIN)/python benchmarks/month.py

bench-safety: .venv/.dev
	$(BIN)/python benchmarks/safety/sequences.py
	$(BIN)/python benchmarks/safety/recovery.py

bench-readers: .venv/.dev
	$(BIN)/python benchmarks/readers.py scaling
	$(BIN)/python benchmarks/readers.py matpower

# A local label such as +cpu is dropped, so that the pin fits every build of that release.
constraints: .venv/.dev .venv/.bench
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	@if ($(AVOID_CUDA)) 2> .venv/torch.log; then $(INSTALL) -e .; else \
		echo "PyTorch's CPU build cannot be had (see .venv/torch.log), so PyTorch is left out."; \
		echo "Chat and memory need it: 'make install' adds PyPI's build, with several GB of CUDA."; \
		$(WITHOUT_TORCH) > .venv/demo.txt && $(INSTALL) -r .venv/demo.txt && $(INSTALL) --no-deps -e .; \
	fi
	@$(BIN)/python -m compileall -q eneros_llm
	@touch $@

.venv/.base: .venv/.demo
	@($(AVOID_CUDA)) 2> .venv/torch.log || echo "Fetching PyPI's PyTorch, with several GB of CUDA."
	$(INSTALL) -e .
	@touch $@

.venv/.studio: .venv/.base
	$(INSTALL) -e ".[studio]"
	@touch $@

.venv/.bench: .venv/.base
	$(INSTALL) -e ".[bench,cluster]"
	@touch $@

# autogen-core's protobuf pin conflicts with LangGraph's server, so it gets an environment of its own.
.venv/.autogen: | $(BIN)/python
	$(PYTHON) -m venv .venv/autogen
	.venv/autogen/bin/python -m pip install --quiet --disable-pip-version-check autogen-core==0.7.5
	@touch $@

.venv/.dev: .venv/.base
	$(INSTALL) -e ".[studio,cluster,dev]"
	@touch $@
