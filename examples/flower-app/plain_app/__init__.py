"""Logistic regression on made-up data."""
