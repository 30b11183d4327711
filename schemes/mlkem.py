"""ML-KEM (FIPS 203, sections 6 and 7) on batches. For study and verification: it is not hardened to protect secrets."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from hashlib import sha3_256, sha3_512, shake_256

from ..backends.backend import Backend
from ..kernels.mlkem import MlCubeRing
from ..model.errors import InputError, suggestion
from .kem import Encapsulation, InvalidInputError, KeyPair, checked
from .kpke import KPke, Parameters, Q, Ring
from .packing import byte_rows, unpack

PARAMETER_SETS = {
    "ML-KEM-512": Parameters(k=2, eta1=3, eta2=2, du=10, dv=4),
    "ML-KEM-768": Parameters(k=3, eta1=2, eta2=2, du=10, dv=4),
    "ML-KEM-1024": Parameters(k=4, eta1=2, eta2=2, du=11, dv=5),
}
METHODS: dict[str, Callable[[str | Backend], Ring]] = {"ml-cube": MlCubeRing}
DEFAULT_METHOD = "ml-cube"


def open_ring(backend: str | Backend = "emulator", method: str = DEFAULT_METHOD) -> Ring:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: {suggestion(method, METHODS)}")
    return METHODS[method](backend)


class MlKem:
    """Each operation takes a list with one entry per instance, and makes a few kernel launches for the whole list."""

    def __init__(self, name: str = "ML-KEM-768", ring: Ring | None = None) -> None:
        if name not in PARAMETER_SETS:
            raise InputError(f"unknown parameter set {name!r}: the choices are {', '.join(PARAMETER_SETS)}")
        p = PARAMETER_SETS[name]
        self.name = name
        self._pke = KPke(p, ring or open_ring())
        self._vector_bytes = 384 * p.k
        self.ek_bytes = self._vector_bytes + 32
        self.dk_bytes = self._vector_bytes + self.ek_bytes + 64
        self.ciphertext_bytes = 32 * (p.du * p.k + p.dv)

    def is_valid_ek(self, ek: bytes) -> bool:
        """The type and modulus checks of section 7.2."""
        return len(ek) == self.ek_bytes and bool((unpack(byte_rows([ek[:-32]], self._vector_bytes), 12) < Q).all())

    def is_valid_dk(self, dk: bytes) -> bool:
        """The type and hash checks of section 7.3."""
        return len(dk) == self.dk_bytes and sha3_256(dk[self._vector_bytes : -64]).digest() == dk[-64:-32]

    def keygen(self, count: int | None = None, *, seeds: Sequence[bytes] | None = None) -> list[KeyPair]:
        """Algorithms 19 and 16. Each seed is d followed by z; without seeds, `count` (default 1) come from the OS."""
        if seeds is None:
            seeds = [os.urandom(64) for _ in range(1 if count is None else count)]
        if not (seeds := checked("seed", seeds, 64, count)):
            return []
        eks, dks = ([row.tobytes() for row in keys] for keys in self._pke.keygen([seed[:32] for seed in seeds]))
        return [KeyPair(ek, dk + ek + sha3_256(ek).digest() + seed[32:]) for ek, dk, seed in zip(eks, dks, seeds)]

    def encaps(self, eks: Sequence[bytes], *, seeds: Sequence[bytes] | None = None) -> list[Encapsulation]:
        """Algorithms 20 and 17. Each seed is m; without seeds, they come from the OS."""
        eks = checked("encapsulation key", eks, self.ek_bytes)
        ms = checked("seed", [os.urandom(32) for _ in eks] if seeds is None else seeds, 32, len(eks))
        for index, ek in enumerate(eks):
            if not self.is_valid_ek(ek):
                raise InvalidInputError(f"encapsulation key {index} has a coefficient that is not below {Q}")
        return self._encrypt(eks, ms, [sha3_256(ek).digest() for ek in eks]) if eks else []

    def decaps(self, dks: Sequence[bytes], ciphertexts: Sequence[bytes]) -> list[bytes]:
        """Algorithms 21 and 18. An altered ciphertext gives an unrelated secret, not an error."""
        dks = checked("decapsulation key", dks, self.dk_bytes)
        ciphertexts = checked("ciphertext", ciphertexts, self.ciphertext_bytes, len(dks))
        for index, dk in enumerate(dks):
            if not self.is_valid_dk(dk):
                raise InvalidInputError(f"decapsulation key {index} does not match the hash that it holds")
        if not dks:
            return []
        size = self._vector_bytes
        ms = self._pke.decrypt(
            byte_rows((dk[:size] for dk in dks), size), byte_rows(ciphertexts, self.ciphertext_bytes)
        )
        again = self._encrypt([dk[size:-64] for dk in dks], [m.tobytes() for m in ms], [dk[-64:-32] for dk in dks])
        return [
            secret if c == c_again else shake_256(dk[-32:] + c).digest(32)
            for dk, c, (secret, c_again) in zip(dks, ciphertexts, again)
        ]

    def _encrypt(self, eks: list[bytes], ms: list[bytes], hashes: list[bytes]) -> list[Encapsulation]:
        derived = [sha3_512(m + h).digest() for m, h in zip(ms, hashes)]
        ciphertexts = self._pke.encrypt(byte_rows(eks, self.ek_bytes), byte_rows(ms, 32), [g[32:] for g in derived])
        return [Encapsulation(g[:32], c.tobytes()) for g, c in zip(derived, ciphertexts)]
