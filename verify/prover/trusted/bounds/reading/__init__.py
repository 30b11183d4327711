"""From the words of a run, and from a claim, to the graph."""
