"""The run of a whole grid, on handles."""
