"""From the words of a run, and from a claim, to real expressions in which nothing rounds."""
