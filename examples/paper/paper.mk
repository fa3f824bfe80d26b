# The paper's four figures. Either target goes on where it stopped. docs/reproduction.md has the results.
.PHONY: paper paper-quick

PAPER_STUDIES := $(wildcard examples/paper/*.toml)
# Unscaled analog runs diverge, which is a result. A run that failed still stops rebuild.py.
MAY_DIVERGE := || test $$? = 1

paper: $(VENV)/.station ## Full MNIST, 10 paths. SWEEP holds options, such as --set learning.device=cuda
	$(BIN)/cellfed sweep $(PAPER_STUDIES) --out runs/paper $(SWEEP) $(MAY_DIVERGE)
	$(BIN)/python examples/paper/rebuild.py runs/paper docs/reproduction

paper-quick: $(VENV)/.station ## The same grid on the bundled digits, with a small model and 3 paths
	$(BIN)/cellfed sweep $(PAPER_STUDIES) --out runs/paper-quick --set sweep.paths=3 \
		--set learning.dataset=mnist-sample --set learning.model=mlp --set learning.samples_per_device=50 \
		--set learning.eval_samples=500 --set learning.target_accuracy=0.85 $(SWEEP) $(MAY_DIVERGE)
	$(BIN)/python examples/paper/rebuild.py runs/paper-quick runs/paper-quick/figures \
		--target 0.85 --fig6-target 0.8
