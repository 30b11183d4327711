"""The papers' methods as CUDA, with their claims."""

from .catalogue import BUILTIN_CASES, CUDA_FOLDER, find_case
from .mlkem import MlCubeRing

__all__ = ["BUILTIN_CASES", "CUDA_FOLDER", "MlCubeRing", "find_case"]
