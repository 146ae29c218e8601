PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# For a CPU-only torch, a tenth of the download on Linux, give PyTorch's own index. See the README.
TORCH_INDEX ?=

.PHONY: demo test lint bench kafka

demo: $(VENV)/.installed  ## The whole service on a simulated town
	$(BIN)/roadcast demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench  ## For a part of it: make bench ARGS="service convert"
	$(BIN)/python -m benchmarks $(ARGS)

kafka: $(VENV)/.installed-dev  ## A broker on 127.0.0.1:9092. It needs Java 17 and Maven.
	$(BIN)/python -m tests.support.broker

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Roadcast needs Python 3.11 or later")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(if $(TORCH_INDEX),$(BIN)/pip install torch --index-url $(TORCH_INDEX))
	$(BIN)/pip install -e .
	$(BIN)/roadcast warm-up
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install -e '.[$*]'
	touch $@
