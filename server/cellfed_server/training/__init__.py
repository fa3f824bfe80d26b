"""One run, from its folder to its last round."""
