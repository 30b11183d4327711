"""CUDA's runtime API, one module to a family of calls. Importing a module registers its calls."""

from . import clusters, copies, devices, driver, graphs, kernels, memory, streams
from .calls import serve

__all__ = ["clusters", "copies", "devices", "driver", "graphs", "kernels", "memory", "serve", "streams"]
