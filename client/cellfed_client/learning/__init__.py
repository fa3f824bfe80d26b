"""Models, losses and the training itself. This is the part that needs torch."""
