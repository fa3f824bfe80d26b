"""A module for each group of commands, with a `register(app)` function.

Import what is slow (NumPy, Flower, torch) inside a command, so that help and input errors are quick.
"""
