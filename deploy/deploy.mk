# Targets that need more than Python. docs/deploy.md says what each needs.
.PHONY: wheelhouse test-deploy test-arm64 soak

wheelhouse: $(VENV)/.dev ## Wheels for offline image builds. TORCH names a CPU build
	PYTHON=$(BIN)/python deploy/wheelhouse.sh $(TORCH)

# The containers in one process, and the rest in another: both mostly wait.
test-deploy: $(VENV)/.dev ## The station, boards and faults, on processes and on a Docker engine
	$(BIN)/pytest -o addopts=--import-mode=importlib -n 2 --dist loadfile --durations=10 tests/deploy

test-arm64: $(VENV)/.dev ## An emulated Raspberry Pi 4 trains beside a node of this machine
	PATH="$(abspath $(BIN)):$$PATH" deploy/emulated-pi.sh

soak: $(VENV)/.dev ## 5,000 deployed rounds under random kills. Run it again to go on
	PYTHONPATH=tests $(BIN)/python -m deploy.soak build/soak
