"""Branches, loops and addresses that depend on data: one run on symbols follows every path, each under a guard."""
