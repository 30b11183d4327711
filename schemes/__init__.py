"""Byte-exact cryptosystems, with the ring arithmetic passed in."""

from .mlkem import Encapsulation, InvalidInputError, KeyPair, MlKem, open_ring

__all__ = ["Encapsulation", "InvalidInputError", "KeyPair", "MlKem", "open_ring"]
