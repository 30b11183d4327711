"""What can be found out about a word: by intervals, by examples, and from Z3."""
