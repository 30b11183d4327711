"""The papers' methods as CUDA, with their claims."""

from .catalogue import BUILTIN_CASES, find_case
from .recipes import CUDA_FOLDER, Recipe, run_batch

__all__ = ["BUILTIN_CASES", "CUDA_FOLDER", "Recipe", "find_case", "run_batch"]
