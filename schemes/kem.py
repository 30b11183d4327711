"""What every key encapsulation mechanism takes and returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .scheme import Scheme, checked, checked_keys, seeds_or_fresh


class KeyPair(NamedTuple):
    ek: bytes
    dk: bytes


class Encapsulation(NamedTuple):
    shared_secret: bytes
    ciphertext: bytes


class Kem(Scheme):
    ek_bytes: int
    dk_bytes: int
    ciphertext_bytes: int
    keygen_draws: tuple[int, ...]
    """The lengths of the random strings that the reference code asks for, in order. A seed is all of them, joined."""
    encaps_seed_bytes = 32

    def keygen(self, count: int | None = None, *, seeds: Sequence[bytes] | None = None) -> list[KeyPair]:
        """Without seeds, `count` (default 1) come from the operating system."""
        seeds = seeds_or_fresh(seeds, sum(self.keygen_draws), count)
        return self._keygen(seeds) if seeds else []

    def encaps(self, eks: Sequence[bytes], *, seeds: Sequence[bytes] | None = None) -> list[Encapsulation]:
        eks = checked_keys("encapsulation key", eks, self.ek_bytes, self._ek_flaw)
        seeds = seeds_or_fresh(seeds, self.encaps_seed_bytes, len(eks))
        return self._encaps(eks, seeds) if eks else []

    def decaps(self, dks: Sequence[bytes], ciphertexts: Sequence[bytes]) -> list[bytes]:
        """An altered ciphertext gives an unrelated secret, not an error."""
        dks = checked_keys("decapsulation key", dks, self.dk_bytes, self._dk_flaw)
        ciphertexts = checked("ciphertext", ciphertexts, self.ciphertext_bytes, len(dks))
        return self._decaps(dks, ciphertexts) if dks else []

    def is_valid_ek(self, ek: bytes) -> bool:
        return len(ek) == self.ek_bytes and not self._ek_flaw(ek)

    def is_valid_dk(self, dk: bytes) -> bool:
        return len(dk) == self.dk_bytes and not self._dk_flaw(dk)

    def _ek_flaw(self, ek: bytes) -> str | None:
        """What is wrong with a key of the right length."""
        return None

    def _dk_flaw(self, dk: bytes) -> str | None:
        return None

    @abstractmethod
    def _keygen(self, seeds: list[bytes]) -> list[KeyPair]: ...

    @abstractmethod
    def _encaps(self, eks: list[bytes], seeds: list[bytes]) -> list[Encapsulation]: ...

    @abstractmethod
    def _decaps(self, dks: list[bytes], ciphertexts: list[bytes]) -> list[bytes]: ...
