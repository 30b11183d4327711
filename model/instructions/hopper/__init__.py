"""Warpgroup and sparse products, bulk copies, tensor maps and clusters. Importing it registers their instructions."""

from . import bulk_copies, clusters, sparse, tensor_maps, warpgroups

__all__ = ["bulk_copies", "clusters", "sparse", "tensor_maps", "warpgroups"]
