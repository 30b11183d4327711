"""What every key encapsulation mechanism takes and returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from ..kernels.batches import Rows, Source
from .arrays import SchemeArrays, all_done, no_rows
from .errors import InvalidKeysError
from .lists import Fitted, Flaws, flaws_of, of_length, pairs, seeds_or_fresh, singles, unless_flawed
from .scheme import Scheme


class KeyPair(NamedTuple):
    ek: bytes
    dk: bytes


class Encapsulation(NamedTuple):
    shared_secret: bytes
    ciphertext: bytes


class KeyPairArrays(NamedTuple):
    ek: Rows
    dk: Rows
    status: Rows


class EncapsulationArrays(NamedTuple):
    shared_secret: Rows
    ciphertext: Rows
    status: Rows


class DecapsulationArrays(NamedTuple):
    shared_secret: Rows
    status: Rows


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
    shared_secret_bytes = 32
    keygen_draws: tuple[int, ...]
    """The lengths of the random strings that the reference code asks for, in order. A seed is all of them, joined."""
    encaps_seed_bytes = 32
    _ek_flaws: Flaws = MappingProxyType({})
    _dk_flaws: Flaws = MappingProxyType({})

    @property
    def arrays(self) -> KemArrays:
        return KemArrays(self)

    def keygen(self, count: int | None = None, *, seeds: Sequence[bytes] | None = None) -> list[KeyPair]:
        """Without seeds, `count` (default 1) come from the operating system."""
        eks, dks, _ = self.arrays._keygen(seeds_or_fresh(seeds, sum(self.keygen_draws), count))
        return pairs(KeyPair, eks, dks)

    def encaps(self, eks: Sequence[bytes], *, seeds: Sequence[bytes] | None = None) -> list[Encapsulation]:
        keys = Fitted("encapsulation key", eks, self.ek_bytes)
        *sent, status = self.arrays._encaps(keys.rows, seeds_or_fresh(seeds, self.encaps_seed_bytes, len(keys)))
        return unless_flawed(keys.what, pairs(Encapsulation, *sent), flaws_of(status, self._ek_flaws) | keys.flaws())

    def decaps(self, dks: Sequence[bytes], ciphertexts: Sequence[bytes]) -> list[bytes]:
        """An altered ciphertext gives an unrelated secret, not an error."""
        keys = Fitted("decapsulation key", dks, self.dk_bytes)
        received = of_length("ciphertext", ciphertexts, self.ciphertext_bytes, len(keys))
        secrets, status = self.arrays._decaps(keys.rows, received)
        return unless_flawed(keys.what, singles(secrets), flaws_of(status, self._dk_flaws) | keys.flaws())

    def are_valid_eks(self, eks: Sequence[bytes]) -> list[bool]:
        return _accepted(self.encaps, eks)

    def are_valid_dks(self, dks: Sequence[bytes]) -> list[bool]:
        return _accepted(lambda keys: self.decaps(keys, [bytes(self.ciphertext_bytes)] * len(keys)), dks)

    # These three get batches that are checked and not empty. They may give results on the host even for `on_device`.
    # An instance whose status is not DONE has zeros in them.

    @abstractmethod
    def _keygen_rows(self, seeds: Source, on_device: bool) -> tuple[Rows, Rows]: ...

    @abstractmethod
    def _encaps_rows(self, eks: Source, seeds: Source, on_device: bool) -> tuple[Rows, ...]:
        """The secrets, the ciphertexts and the statuses."""

    @abstractmethod
    def _decaps_rows(self, dks: Source, ciphertexts: Source, on_device: bool) -> tuple[Rows, ...]:
        """The secrets and the statuses."""


class KemArrays(SchemeArrays):
    """An invalid key raises nothing. Its `status` is not 0, and its rows of the results are zeros."""

    def __init__(self, kem: Kem) -> None:
        super().__init__(kem.backend)
        self._kem = kem

    def keygen(self, count: int | None = None, *, seeds: Any = None, on_device: bool | None = None) -> KeyPairArrays:
        """Without seeds, `count` (default 1) are random."""
        seeds = self._seeds(seeds, sum(self._kem.keygen_draws), count)
        return self._keygen(seeds, self._is_for_device(on_device, seeds))

    def encaps(self, eks: Any, *, seeds: Any = None, on_device: bool | None = None) -> EncapsulationArrays:
        eks = self._rows("encapsulation keys", eks, self._kem.ek_bytes)
        seeds = self._seeds(seeds, self._kem.encaps_seed_bytes, len(eks))
        return self._encaps(eks, seeds, self._is_for_device(on_device, eks, seeds))

    def decaps(self, dks: Any, ciphertexts: Any, *, on_device: bool | None = None) -> DecapsulationArrays:
        """An altered ciphertext gives an unrelated secret, and the status 0."""
        dks = self._rows("decapsulation keys", dks, self._kem.dk_bytes)
        ciphertexts = self._rows("ciphertexts", ciphertexts, self._kem.ciphertext_bytes, len(dks))
        return self._decaps(dks, ciphertexts, self._is_for_device(on_device, dks, ciphertexts))

    def _keygen(self, seeds: Source, on_device: bool = False) -> KeyPairArrays:
        kem, count = self._kem, seeds.shape[0]
        found = (*kem._keygen_rows(seeds, on_device), all_done(count)) if count else no_rows(kem.ek_bytes, kem.dk_bytes)
        return KeyPairArrays(*self._placed(found, on_device))

    def _encaps(self, eks: Source, seeds: Source, on_device: bool = False) -> EncapsulationArrays:
        kem = self._kem
        widths = kem.shared_secret_bytes, kem.ciphertext_bytes
        found = kem._encaps_rows(eks, seeds, on_device) if eks.shape[0] else no_rows(*widths)
        return EncapsulationArrays(*self._placed(found, on_device))

    def _decaps(self, dks: Source, ciphertexts: Source, on_device: bool = False) -> DecapsulationArrays:
        kem = self._kem
        found = kem._decaps_rows(dks, ciphertexts, on_device) if dks.shape[0] else no_rows(kem.shared_secret_bytes)
        return DecapsulationArrays(*self._placed(found, on_device))
