# Each target sets up .venv by itself. docs/install.md lists the variables.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
FROM ?= wheel

.PHONY: run test test-wheel test-lowest lint clean

run: $(VENV)/.station ## Train to 90% on a real SuperLink and two real nodes
	$(BIN)/cellfed run --nodes 2 --dashboard --set learning.target_accuracy=0.9

test: $(VENV)/.dev ## Everything that needs no Docker and installs nothing
	$(BIN)/pytest -n auto --dist worksteal

test-wheel: $(VENV)/.dev ## Install as a user does, outside the checkout, and try each command
	$(BIN)/pytest tests/install --python="$(PYTHON)" --from=$(FROM) --torch="$(TORCH)"

test-lowest: build/lowest.txt ## `make test` with the lowest versions that pyproject.toml allows
	PIP_CONSTRAINT=$< $(MAKE) test VENV=build/lowest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[vision,$*]"
	touch $@

build/lowest.txt: pyproject.toml
	mkdir -p build
	grep -oE '"[a-z][^" ]*>=[0-9.]+"' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $@

clean:
	rm -rf $(VENV) build dist

include $(wildcard benchmarks/*.mk deploy/*.mk examples/*/*.mk)
