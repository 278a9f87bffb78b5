PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

# The demo needs only the product; everything else needs the development tools too.
.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: .venv/product
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/product
	$(BIN)/codegen build specs/
	$(BIN)/python docs/demo.py

test: .venv/dev
	$(BIN)/python -m pytest --numprocesses auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/codegen build specs/ --check
