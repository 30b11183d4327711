"""Asks Z3 for what elimination cannot see: more premises for a goal, and tighter bounds. The checker asks again."""

from .premises import PremiseSearch
from .refiner import Refiner
from .restating import RestatingNormaliser

__all__ = ["PremiseSearch", "Refiner", "RestatingNormaliser"]
