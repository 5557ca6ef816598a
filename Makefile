PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-slow lint bench model constraints schemas

demo: $(VENV)/.tools
	$(BIN)/chirpfix demo

test: $(VENV)/.dev
	$(BIN)/pytest --quiet --numprocesses 2

test-slow: $(VENV)/.dev
	$(BIN)/pytest --quiet -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.tools
	$(BIN)/chirpfix bench

model: $(VENV)/.tools
	mkdir -p build
	$(BIN)/chirpfix train -o models/los.onnx --rooms 1500 --folds 3 --report build/los.html

schemas: $(VENV)/.tools
	$(BIN)/python -m chirpfix_tools.schemas docs/schemas

constraints: $(VENV)/.dev
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(VENV)/.tools: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[tools]'
	touch $@

$(VENV)/.dev: $(VENV)/.tools
	$(INSTALL) --editable '.[tools,dev]'
	touch $@

include pi.mk
