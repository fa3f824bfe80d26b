"""A SuperLink and nodes as processes of this machine."""
