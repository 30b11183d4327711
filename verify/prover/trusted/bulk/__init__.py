"""Reduces a large case to a few small ones, with one term for all the elements that are computed alike.

The kernel runs on `handles`, which are machine integers, so a step costs a few operations on arrays and no object for
each thread. A sum of products is a pair of `sequences` of factors, and a row of A is one sequence however many sums use
it. At the end the outputs fall into classes, and each class becomes a case of one element: its `unfolding`.

Nothing here decides a claim. Whatever it cannot follow raises `GaveUp`.
"""
