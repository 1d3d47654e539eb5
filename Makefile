PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-full lint install

demo: install
	$(BIN)/tonewatch demo

test: install
	$(BIN)/pytest -m "not slow" -n auto --dist loadfile

# Real models, PostgreSQL, Ray, Chromium and kills.
test-slow: install
	$(BIN)/pytest -m slow

test-full: test test-slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
