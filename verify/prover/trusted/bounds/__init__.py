"""Bounds on floating-point errors: a kernel and its claim are read as one graph, which is then checked."""
