PYTHON ?= python3
BIN := .venv/bin

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-all lint tools conformance hosts bench

# The demo needs only the product; everything else needs the development tools too.
.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[tasks]"
	touch $@

.venv/dev: .venv/product
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/product
	$(BIN)/codegen build specs/
	$(BIN)/python docs/demo.py

test: .venv/dev
	$(BIN)/python -m pytest --numprocesses auto -m "not slow"

# With the slow tests, and with whole sweeps where `make test` takes a sample.
test-all: .venv/dev
	ACTIONSPEC_SLOW=1 $(BIN)/python -m pytest --numprocesses auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/codegen build specs/ --check

# Other people's programs that tests run. Without them, `make test` skips those tests.
tools: .tools/npm-packages .tools/bin/schemathesis .tools/bin/mcp-atlassian \
	.tools/bin/openapi-core-python

.tools/npm-packages: tests/package.json
	mkdir -p .tools
	cp $< .tools/package.json
	npm install --prefix .tools --engine-strict --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

# Each gets an environment of its own, since it pins other versions of our dependencies.
.tools/bin/schemathesis: RELEASE := 4.32.5
.tools/bin/mcp-atlassian: RELEASE := 0.23.1
.tools/bin/schemathesis .tools/bin/mcp-atlassian:
	$(PYTHON) -m venv .tools/$(@F)
	.tools/$(@F)/bin/python -m pip install --quiet $(@F)==$(RELEASE)
	mkdir -p .tools/bin
	ln -sf ../$(@F)/bin/$(@F) $@

# A library, so tests run its environment's Python. A link to that would lose the environment.
.tools/bin/openapi-core-python:
	$(PYTHON) -m venv .tools/openapi-core
	.tools/openapi-core/bin/python -m pip install --quiet openapi-core==0.23.1
	mkdir -p .tools/bin
	printf '#!/bin/sh\nexec "$$(dirname "$$0")/../openapi-core/bin/python" "$$@"\n' >$@
	chmod +x $@

# As in CI, a missing tool fails this rather than skipping it.
conformance: .venv/dev .tools/npm-packages
	REQUIRE_TOOLS=true $(BIN)/python -m pytest tests/conformance tests/runtime/pipeline/tasks/test_conformance.py --capture=no

.tools/hosts/installed: tests/hosts/package.json
	mkdir -p .tools/hosts
	cp $< .tools/hosts/package.json
	npm install --prefix .tools/hosts --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

.tools/openai-agents/installed: tests/hosts/requirements.txt
	$(PYTHON) -m venv .tools/openai-agents
	.tools/openai-agents/bin/python -m pip install --quiet --requirement $<
	touch $@

# Real MCP hosts against a scripted model, cut off from the network. It needs Linux, ip and tmux.
hosts: .venv/dev .tools/npm-packages .tools/hosts/installed .tools/openai-agents/installed
	tests/hosts/isolated $(BIN)/python -m pytest tests/hosts $(OPTIONS)

# In an environment of its own, so that the peers' dependencies stay out of the tests.
.tools/bench/installed: pyproject.toml
	$(PYTHON) -m venv .tools/bench
	.tools/bench/bin/python -m pip install --quiet --editable ".[bench]"
	touch $@

.tools/bench-node/installed: benchmarks/package.json
	mkdir -p $(@D)
	cp $< $(@D)/package.json
	npm install --prefix $(@D) --engine-strict --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

bench: .tools/bench/installed .tools/bench-node/installed .tools/npm-packages
	.tools/bench/bin/python -m benchmarks $(OPTIONS)
