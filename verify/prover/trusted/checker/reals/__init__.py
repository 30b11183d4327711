"""Decides a certificate over the reals, in exact rationals."""
