"""The same work, written as each peer's users would write it."""
