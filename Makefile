# python-gdcm, which the tests need, has no build for a later Python.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/colocast demo --out colocast-demo

test: .venv/.installed-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "colocast needs Python 3.14 or later. Try: make PYTHON=python3.14")'
	@echo "Installing colocast into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@touch $@

.venv/.installed-%: .venv/.installed
	@$(PIP) --editable '.[$*]'
	@touch $@
