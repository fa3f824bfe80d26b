"""The base station: the round loop, the nodes it drives, and the `cellfed` command."""
