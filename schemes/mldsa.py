"""ML-DSA (FIPS 204, sections 5 and 6) on batches."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import shake_256
from typing import NamedTuple

import numpy as np

from ..kernels.transforms import MLDSA_METHODS, TransformRing
from ..model.errors import InputError
from .mldsa_coding import DROPPED_BITS, N, Parameters, Q, centred, formatted, norms
from .packing import Integers, byte_rows, pack_rows, strings, unpack
from .scheme import InvalidInputError, Scheme, checked, checked_keys, seeds_or_fresh

_HALF = 1 << DROPPED_BITS - 1
_T1_BITS = 10
_MOST_ATTEMPTS = 814
"""Appendix C's limit, which an honest key reaches with a chance of 2^-256."""
_ATTEMPTS_PER_ROUND = 16
"""A launch for so few costs no more than one for a single attempt, so the last signers each make several at once."""


class SigningFailedError(InputError):
    """Every attempt was rejected, so the key is malformed or the ring arithmetic is wrong."""


class SigningKeys(NamedTuple):
    pk: bytes
    sk: bytes


def _hash(data: bytes, length: int = 64) -> bytes:
    return shake_256(data).digest(length)


class MlDsa(Scheme):
    """Signing is hedged with 32 bytes a message, from `seeds` or the operating system, unless `deterministic`."""

    PARAMETER_SETS = {  # noqa: RUF012
        "ML-DSA-44": Parameters(4, 4, 2, 39, 1 << 17, (Q - 1) // 88, 80, 32),
        "ML-DSA-65": Parameters(6, 5, 4, 49, 1 << 19, (Q - 1) // 32, 55, 48),
        "ML-DSA-87": Parameters(8, 7, 2, 60, 1 << 19, (Q - 1) // 32, 75, 64),
    }

    @classmethod
    def methods(cls, name: str) -> Sequence[str]:
        return list(MLDSA_METHODS)

    def _set_up(self, parameters: Parameters) -> None:
        self._p = p = parameters
        self._ring = TransformRing(MLDSA_METHODS[self.method], self.backend)
        self._t0_start = 128 + 32 * (p.rows + p.columns) * p.secret_bits
        self._hint_start = p.commitment_bytes + 32 * p.columns * p.mask_bits
        self.pk_bytes = 32 + 32 * p.rows * _T1_BITS
        self.sk_bytes = self._t0_start + 32 * p.rows * DROPPED_BITS
        self.signature_bytes = self._hint_start + p.omega + p.rows

    def keygen(self, count: int | None = None, *, seeds: Sequence[bytes] | None = None) -> list[SigningKeys]:
        """Algorithms 1 and 6. Without seeds of 32 bytes, `count` (default 1) come from the operating system."""
        p = self._p
        if not (expanded := [_hash(x + bytes([p.rows, p.columns]), 128) for x in seeds_or_fresh(seeds, 32, count)]):
            return []
        s = p.secrets([x[32:96] for x in expanded])
        t = (self._ring.matrix_vector(p.matrix([x[:32] for x in expanded]), s[:, : p.columns]) + s[:, p.columns :]) % Q
        t1 = (t + _HALF - 1) >> DROPPED_BITS
        pks = [x[:32] + row for x, row in zip(expanded, strings(pack_rows(t1, _T1_BITS)))]
        parts = [pack_rows(p.eta - s, p.secret_bits), pack_rows(_HALF - t + (t1 << DROPPED_BITS), DROPPED_BITS)]
        return [
            SigningKeys(pk, x[:32] + x[96:] + _hash(pk) + rest)
            for pk, x, rest in zip(pks, expanded, strings(np.hstack(parts)))
        ]

    def mu(self, pk: bytes, message: bytes, *, context: bytes = b"", prehash: str | None = None) -> bytes:
        """What `sign_mu` and `verify_mu` take in place of the message."""
        (pk,) = checked("public key", [pk], self.pk_bytes)
        return _hash(_hash(pk) + formatted(message, context, prehash))

    def sign(
        self,
        sks: Sequence[bytes],
        messages: Sequence[bytes],
        *,
        context: bytes = b"",
        prehash: str | None = None,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        """Algorithm 2, or algorithm 4 with a `prehash` such as "SHA2-512"."""
        messages = [formatted(message, context, prehash) for message in checked("message", messages, None)]
        return self.sign_internal(sks, messages, seeds=seeds, deterministic=deterministic)

    def sign_internal(
        self,
        sks: Sequence[bytes],
        messages: Sequence[bytes],
        *,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        """Algorithm 7."""
        sks = checked("secret key", sks, self.sk_bytes)
        mus = [_hash(sk[64:128] + message) for sk, message in zip(sks, checked("message", messages, None, len(sks)))]
        return self.sign_mu(sks, mus, seeds=seeds, deterministic=deterministic)

    def sign_mu(
        self,
        sks: Sequence[bytes],
        mus: Sequence[bytes],
        *,
        seeds: Sequence[bytes] | None = None,
        deterministic: bool = False,
    ) -> list[bytes]:
        if deterministic and seeds is not None:
            raise InvalidInputError("deterministic signing takes no seeds")
        sks = checked_keys("secret key", sks, self.sk_bytes, self._sk_flaw)
        mus = checked("mu", mus, 64, len(sks))
        seeds = [bytes(32)] * len(sks) if deterministic else seeds_or_fresh(seeds, 32, len(sks))
        if not sks:
            return []
        a_hat, secrets_hat = self._p.matrix([sk[:32] for sk in sks]), self._ring.ntt(self._secrets(sks))
        mask_seeds = [_hash(sk[32:64] + seed + mu) for sk, seed, mu in zip(sks, seeds, mus)]
        signatures: dict[int, bytes] = {}
        made = 0
        while waiting := [index for index in range(len(sks)) if index not in signatures]:
            if made >= _MOST_ATTEMPTS:
                raise SigningFailedError(f"secret key {waiting[0]} gave no signature in {made} attempts")
            attempts = range(made, made := made + max(1, _ATTEMPTS_PER_ROUND // len(waiting)))
            signers = waiting * len(attempts)
            y = self._p.masks([mask_seeds[i] for i in signers], [attempt for attempt in attempts for _ in waiting])
            for signer, signature in zip(
                signers, self._attempt(a_hat[signers], secrets_hat[signers], [mus[i] for i in signers], y)
            ):
                if signature:
                    signatures.setdefault(signer, signature)
        return [signatures[index] for index in range(len(sks))]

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
        messages = [formatted(message, context, prehash) for message in checked("message", messages, None)]
        return self.verify_internal(pks, messages, signatures)

    def verify_internal(
        self, pks: Sequence[bytes], messages: Sequence[bytes], signatures: Sequence[bytes]
    ) -> list[bool]:
        """Algorithm 8."""
        pks = checked("public key", pks, self.pk_bytes)
        mus = [_hash(_hash(pk) + message) for pk, message in zip(pks, checked("message", messages, None, len(pks)))]
        return self.verify_mu(pks, mus, signatures)

    def verify_mu(self, pks: Sequence[bytes], mus: Sequence[bytes], signatures: Sequence[bytes]) -> list[bool]:
        p, pks = self._p, checked("public key", pks, self.pk_bytes)
        mus, signatures = checked("mu", mus, 64, len(pks)), checked("signature", signatures, None, len(pks))
        hints = [p.decode_hint(s[self._hint_start :]) if len(s) == self.signature_bytes else None for s in signatures]
        if not (well_formed := [index for index, hint in enumerate(hints) if hint is not None]):
            return [False] * len(pks)
        keys = byte_rows((pks[i] for i in well_formed), self.pk_bytes)
        received = byte_rows((signatures[i] for i in well_formed), self.signature_bytes)
        commitments, z, _ = np.hsplit(received, [p.commitment_bytes, self._hint_start])
        z = p.gamma1 - unpack(z, p.mask_bits).reshape(-1, p.columns, N)
        t1 = unpack(keys[:, 32:], _T1_BITS).reshape(-1, p.rows, N)
        c_t1 = self._times_challenge(strings(commitments), self._ring.ntt(t1 << DROPPED_BITS))
        high, low = p.decompose((self._ring.matrix_vector(p.matrix(strings(keys[:, :32])), z) - c_t1) % Q)
        w1 = (high + np.array([hints[i] for i in well_formed]) * np.where(low > 0, 1, -1)) % p.high_values
        again = self._commitments([mus[i] for i in well_formed], w1)
        accepted = {
            index
            for index, ours, theirs, norm in zip(well_formed, again, strings(commitments), norms(z))
            if ours == theirs and norm < p.gamma1 - p.beta
        }
        return [index in accepted for index in range(len(pks))]

    def _secrets(self, sks: Sequence[bytes]) -> Integers:
        """s1, s2 and t0, one above the other."""
        _, s, t0 = np.hsplit(byte_rows(sks, self.sk_bytes), [128, self._t0_start])
        both = [self._p.eta - unpack(s, self._p.secret_bits), _HALF - unpack(t0, DROPPED_BITS)]
        return np.hstack(both).reshape(len(sks), -1, N)

    def _sk_flaw(self, sk: bytes) -> str | None:
        is_small = self._secrets([sk])[0, : -self._p.rows].min() >= -self._p.eta
        return None if is_small else f"has a coefficient beyond [-{self._p.eta}, {self._p.eta}]"

    def _commitments(self, mus: Sequence[bytes], w1: Integers) -> list[bytes]:
        encoded = strings(pack_rows(w1, (self._p.high_values - 1).bit_length()))
        return [_hash(mu + row, self._p.commitment_bytes) for mu, row in zip(mus, encoded)]

    def _times_challenge(self, commitments: Sequence[bytes], vector_hat: Integers) -> Integers:
        c_hat = self._ring.ntt(self._p.challenges(commitments))
        return centred(self._ring.intt(self._ring.multiply(c_hat[:, None], vector_hat)))

    def _attempt(self, a_hat: Integers, secrets_hat: Integers, mus: list[bytes], y: Integers) -> list[bytes | None]:
        """The body of algorithm 7's loop."""
        p, w = self._p, self._ring.matrix_vector(a_hat, y)
        commitments = self._commitments(mus, p.decompose(w)[0])
        c_s1, c_s2, c_t0 = np.split(self._times_challenge(commitments, secrets_hat), [p.columns, -p.rows], axis=1)
        z, (high, low) = y + c_s1, p.decompose((w - c_s2) % Q)
        hints = (p.decompose((w - c_s2 + c_t0) % Q)[0] != high).astype(np.int32)
        is_safe = (norms(z) < p.gamma1 - p.beta) & (norms(low) < p.gamma2 - p.beta)
        is_verifiable = (norms(c_t0) < p.gamma2) & (hints.sum(axis=(1, 2)) <= p.omega)
        responses = strings(pack_rows(p.gamma1 - z, p.mask_bits))
        return [
            commitment + response + p.encode_hint(hint) if is_kept else None
            for commitment, response, hint, is_kept in zip(commitments, responses, hints, is_safe & is_verifiable)
        ]
