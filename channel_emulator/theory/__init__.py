"""Closed forms and bounds. They need only NumPy and SciPy."""
