"""cellfed beside its peers. docs/performance.md gives the figures and the method."""
