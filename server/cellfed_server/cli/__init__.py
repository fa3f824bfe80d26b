"""The `cellfed` command."""
