"""Guesses at a simpler word that is equal to a given one."""
