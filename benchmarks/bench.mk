# Ray calls cloud metadata addresses when it starts, so benchmarks get a network with only loopback.
ISOLATED = unshare --map-user=1000 --map-group=1000 --keep-caps --net sh -c 'ip link set lo up && exec "$$@"' -

.PHONY: bench bench-wide

bench: $(VENV)/.bench ## cellfed beside its peers. BENCH="--only deployed --repeats 1" runs less
	$(ISOLATED) $(BIN)/python -m benchmarks.compare $(BENCH)
	$(BIN)/python -m benchmarks.breakdown

bench-wide: $(VENV)/.station ## Commands, models, densities and fleets of many sizes
	$(BIN)/python -m benchmarks.wide
	$(BIN)/python -m benchmarks.wrapper
