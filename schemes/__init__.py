"""Byte-exact cryptosystems, with the ring arithmetic passed in."""

from .kem import Encapsulation, InvalidInputError, KeyPair
from .mlkem import MlKem, open_ring
from .ntru import Ntru

__all__ = ["Encapsulation", "InvalidInputError", "KeyPair", "MlKem", "Ntru", "open_ring"]
