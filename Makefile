# Each target sets up .venv by itself.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint clean

run: $(VENV)/.station ## Train to 90% on a real SuperLink and two real nodes
	$(BIN)/cellfed run --nodes 2 --dashboard --set learning.target_accuracy=0.9

test: $(VENV)/.dev ## Everything that needs no Docker
	$(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[vision,$*]"
	touch $@

clean:
	rm -rf $(VENV) build dist

include $(wildcard deploy/*.mk examples/*/*.mk)
