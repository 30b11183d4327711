"""Floating point, bit for bit: formats, correctly rounded arithmetic, and how Tensor Cores accumulate."""
