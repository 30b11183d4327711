"""Trials of what Hopper adds: warpgroup products, copies and clusters. Sparse products share their metadata."""
