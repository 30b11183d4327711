"""Gives each word, carry and comparison one symbol, or none if earlier ones express it."""
