"""ML-DSA (FIPS 204, section 5) on batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.transforms import MLDSA_METHODS, TransformRing
from ...kernels.whole import PATHS, InstanceStatus
from ..lists import Fitted, checked, flaws_of, of_length, pairs, seeds_or_fresh, singles, unless_flawed
from ..scheme import Scheme
from .arrays import MlDsaArrays, signing_seeds
from .coding import NO_SIGNATURE, Parameters, Q, formatted, hashed
from .inputs import ExpandedKeys, Messages
from .steps import SteppedMlDsa
from .whole import MlDsaKernels, WholeMlDsa


class SigningKeys(NamedTuple):
    pk: bytes
    sk: bytes


class MlDsa(Scheme):
    """Signing is hedged with 32 bytes a message, from `seeds` or the operating system, unless `deterministic`."""

    PARAMETER_SETS = {  # noqa: RUF012
        "ML-DSA-44": Parameters(4, 4, 2, 39, 1 << 17, (Q - 1) // 88, 80, 32),
        "ML-DSA-65": Parameters(6, 5, 4, 49, 1 << 19, (Q - 1) // 32, 55, 48),
        "ML-DSA-87": Parameters(8, 7, 2, 60, 1 << 19, (Q - 1) // 32, 75, 64),
    }

    @classmethod
    def methods(cls, name: str) -> Sequence[str]:
        return [*MLDSA_METHODS, *PATHS]

    def _set_up(self, parameters: Parameters) -> None:
        self.pk_bytes, self.sk_bytes = parameters.pk_bytes, parameters.sk_bytes
        self.signature_bytes = parameters.signature_bytes
        self._flaws = {InstanceStatus.INVALID_KEY: parameters.large_secret, InstanceStatus.NO_SIGNATURE: NO_SIGNATURE}
        internal = (
            WholeMlDsa(MlDsaKernels(parameters, self.method), self.backend)
            if self.method in PATHS
            else SteppedMlDsa(parameters, TransformRing(MLDSA_METHODS[self.method], self.backend))
        )
        self.arrays = MlDsaArrays(self.backend, parameters, internal)

    def keygen(self, count: int | None = None, *, seeds: Sequence[bytes] | None = None) -> list[SigningKeys]:
        """Algorithms 1 and 6. Without seeds of 32 bytes, `count` (default 1) come from the operating system."""
        pks, sks, _ = self.arrays._keygen(seeds_or_fresh(seeds, 32, count))
        return pairs(SigningKeys, pks, sks)

    def expand(self, sks: Sequence[bytes]) -> ExpandedKeys:
        """What signing derives from each key alone. Any later signing by this object takes it in place of the keys."""
        return self.arrays._expand(of_length("secret key", sks, self.sk_bytes))

    def mu(self, pk: bytes, message: bytes, *, context: bytes = b"", prehash: str | None = None) -> bytes:
        """What `sign_mu` and `verify_mu` take in place of the message."""
        (pk,) = of_length("public key", [pk], self.pk_bytes).strings
        return hashed(hashed(pk) + formatted(message, context, prehash))

    def sign(
        self,
        sks: Sequence[bytes] | ExpandedKeys,
        messages: Sequence[bytes],
        *,
        context: bytes = b"",
        prehash: str | None = None,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        """Algorithm 2, or algorithm 4 with a `prehash` such as "SHA2-512"."""
        return self._sign(sks, Messages.external(checked("message", messages), context, prehash), seeds, deterministic)

    def sign_internal(
        self,
        sks: Sequence[bytes] | ExpandedKeys,
        messages: Sequence[bytes],
        *,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        """Algorithm 7."""
        return self._sign(sks, Messages(checked("message", messages)), seeds, deterministic)

    def sign_mu(
        self,
        sks: Sequence[bytes] | ExpandedKeys,
        mus: Sequence[bytes],
        *,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        return self._sign(sks, Messages(of_length("mu", mus, 64), are_mu=True), seeds, deterministic)

    def _sign(
        self, sks: Sequence[bytes] | ExpandedKeys, messages: Messages, seeds: Sequence[bytes] | None, is_fixed: bool
    ) -> list[bytes]:
        count = len(messages)
        rnds = signing_seeds(count, seeds, is_fixed, lambda: seeds_or_fresh(seeds, 32, count))
        if isinstance(sks, ExpandedKeys):
            keys, misfits = sks, {}
        else:
            fitted = Fitted("secret key", sks, self.sk_bytes, count)
            keys, misfits = fitted.rows, fitted.flaws()
        signatures, status = self.arrays._sign(keys, messages, rnds)
        return unless_flawed("secret key", singles(signatures), flaws_of(status, self._flaws) | misfits)

    def verify(
        self,
        pks: Sequence[bytes],
        messages: Sequence[bytes],
        signatures: Sequence[bytes],
        *,
        context: bytes = b"",
        prehash: str | None = None,
    ) -> list[bool]:
        """Algorithms 3 and 5. As section 3.6.2 requires, a signature of the wrong length is false, not an error."""
        return self._verify(pks, Messages.external(checked("message", messages), context, prehash), signatures)

    def verify_internal(
        self, pks: Sequence[bytes], messages: Sequence[bytes], signatures: Sequence[bytes]
    ) -> list[bool]:
        """Algorithm 8."""
        return self._verify(pks, Messages(checked("message", messages)), signatures)

    def verify_mu(self, pks: Sequence[bytes], mus: Sequence[bytes], signatures: Sequence[bytes]) -> list[bool]:
        return self._verify(pks, Messages(of_length("mu", mus, 64), are_mu=True), signatures)

    def _verify(self, pks: Sequence[bytes], messages: Messages, signatures: Sequence[bytes]) -> list[bool]:
        keys = Fitted("public key", pks, self.pk_bytes, len(messages))
        received = Fitted("signature", signatures, self.signature_bytes, len(keys))
        verdicts = np.asarray(self.arrays._verify(keys.rows, messages, received.rows)) != 0
        verdicts[list(received.misfits)] = False
        return unless_flawed(keys.what, verdicts.tolist(), keys.flaws())
