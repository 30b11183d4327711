"""The graph of operations on real numbers, and the exact arithmetic that bounds it. It knows nothing of kernels."""
