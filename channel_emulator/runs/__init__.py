"""Run folders: the only interface between training and whatever shows it."""
