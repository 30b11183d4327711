"""What every key encapsulation mechanism takes and returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .scheme import Flaw, InvalidKeysError, Scheme, checked, seeds_or_fresh, with_each_key


class KeyPair(NamedTuple):
    ek: bytes
    dk: bytes


class Encapsulation(NamedTuple):
    shared_secret: bytes
    ciphertext: bytes


def _accepted(operation: Callable[[Sequence[bytes]], object], keys: Sequence[bytes]) -> list[bool]:
    """Some methods check a key only as they use it."""
    try:
        operation(keys)
    except InvalidKeysError as error:
        return [index not in error.flaws for index in range(len(keys))]
    return [True] * len(keys)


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
        eks = checked("encapsulation key", eks, None)
        seeds = seeds_or_fresh(seeds, self.encaps_seed_bytes, len(eks))
        return with_each_key("encapsulation key", self.ek_bytes, self._ek_flaw, self._encaps, eks, seeds)

    def decaps(self, dks: Sequence[bytes], ciphertexts: Sequence[bytes]) -> list[bytes]:
        """An altered ciphertext gives an unrelated secret, not an error."""
        dks = checked("decapsulation key", dks, None)
        ciphertexts = checked("ciphertext", ciphertexts, self.ciphertext_bytes, len(dks))
        return with_each_key("decapsulation key", self.dk_bytes, self._dk_flaw, self._decaps, dks, ciphertexts)

    def are_valid_eks(self, eks: Sequence[bytes]) -> list[bool]:
        return _accepted(self.encaps, eks)

    def are_valid_dks(self, dks: Sequence[bytes]) -> list[bool]:
        return _accepted(lambda keys: self.decaps(keys, [bytes(self.ciphertext_bytes)] * len(keys)), dks)

    def _ek_flaw(self, ek: bytes) -> str | None:
        """What is wrong with a key of the right length."""
        return None

    def _dk_flaw(self, dk: bytes) -> str | None:
        return None

    @abstractmethod
    def _keygen(self, seeds: list[bytes]) -> list[KeyPair]: ...

    @abstractmethod
    def _encaps(self, eks: list[bytes], seeds: list[bytes]) -> Sequence[Encapsulation | Flaw]: ...

    @abstractmethod
    def _decaps(self, dks: list[bytes], ciphertexts: list[bytes]) -> Sequence[bytes | Flaw]: ...
