"""Studies: a grid of settings times sample paths, run on one machine or a cluster."""
