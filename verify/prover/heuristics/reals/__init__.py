"""Hints for a claim over the reals, and the values of its expressions on one input."""
