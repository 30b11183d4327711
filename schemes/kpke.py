"""K-PKE, the encryption scheme inside ML-KEM (FIPS 203, section 5), on whole batches.

The first axis of every array is the batch. Transforms and products are the ring's; sampling, sums and coding are here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha3_512, shake_128, shake_256
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .packing import Bytes, Integers, byte_rows, pack, unpack

N, Q = 256, 3329
_XOF_BLOCK = 168


class Ring(Protocol):
    """FIPS 203's algorithms 9, 10 and 11 along the last axis, with broadcasting. In: (-Q, Q). Out: [0, Q)."""

    def ntt(self, f: Any, /) -> NDArray[Any]: ...
    def intt(self, f_hat: Any, /) -> NDArray[Any]: ...
    def basemul(self, a_hat: Any, b_hat: Any, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Parameters:
    k: int
    eta1: int
    eta2: int
    du: int
    dv: int


def compress(x: Integers, d: int) -> Integers:
    """Equation 4.7."""
    return ((x << d) + Q // 2) // Q % (1 << d)


def decompress(y: Integers, d: int) -> Integers:
    """Equation 4.8."""
    return (Q * y + (1 << d - 1)) >> d


def sample_ntt(seeds: Sequence[bytes], blocks: int = 3) -> Integers:
    """Algorithm 7. Three blocks of the stream suffice for 99% of seeds; the others get more."""
    length = blocks * _XOF_BLOCK
    candidates = unpack(byte_rows((shake_128(seed).digest(length) for seed in seeds), length), 12)
    accepted = candidates < Q
    sampled = np.take_along_axis(candidates, np.argsort(~accepted, axis=1, kind="stable")[:, :N], axis=1)
    if len(short := np.flatnonzero(accepted.sum(axis=1) < N)):
        sampled[short] = sample_ntt([seeds[i] for i in short.tolist()], blocks + 1)
    return sampled


def sample_noise(seeds: Sequence[bytes], nonces: range, eta: int) -> Integers:
    """Algorithm 8 on PRF(seed, nonce), as [seed, nonce, coefficient] in [-eta, eta]."""
    streams = (shake_256(seed + bytes([nonce])).digest(64 * eta) for seed in seeds for nonce in nonces)
    ones = np.bitwise_count(unpack(byte_rows(streams, 64 * eta), eta)).astype(np.int32)
    return (ones[:, 0::2] - ones[:, 1::2]).reshape(len(seeds), len(nonces), N)


def _encode(polynomials: Integers, d: int) -> Bytes:
    return pack(polynomials.reshape(len(polynomials), -1), d)


def _decode(data: Bytes, d: int) -> Integers:
    return unpack(data, d).reshape(len(data), -1, N) % Q


@dataclass(frozen=True)
class KPke:
    parameters: Parameters
    ring: Ring

    def _expand_matrix(self, rhos: Sequence[bytes]) -> Integers:
        k = self.parameters.k
        return sample_ntt([rho + bytes([j, i]) for rho in rhos for i in range(k) for j in range(k)]).reshape(
            -1, k, k, N
        )

    def _times_vector(self, matrix_hat: Integers, vector_hat: Integers) -> Integers:
        return self.ring.basemul(matrix_hat, vector_hat[:, None]).sum(axis=2, dtype=np.int32) % Q

    def keygen(self, ds: Sequence[bytes]) -> tuple[Bytes, Bytes]:
        """Algorithm 13."""
        k = self.parameters.k
        seeds = [sha3_512(d + bytes([k])).digest() for d in ds]
        rhos, sigmas = [seed[:32] for seed in seeds], [seed[32:] for seed in seeds]
        noise_hat = self.ring.ntt(sample_noise(sigmas, range(2 * k), self.parameters.eta1)).astype(np.int32)
        s_hat, e_hat = noise_hat[:, :k], noise_hat[:, k:]
        t_hat = (self._times_vector(self._expand_matrix(rhos), s_hat) + e_hat) % Q
        return np.hstack([_encode(t_hat, 12), byte_rows(rhos, 32)]), _encode(s_hat, 12)

    def encrypt(self, ek: Bytes, m: Bytes, rs: Sequence[bytes]) -> Bytes:
        """Algorithm 14. With t as a last row under A's transpose, one product gives both u and v."""
        p = self.parameters
        t_hat, a_hat = _decode(ek[:, :-32], 12), self._expand_matrix([rho.tobytes() for rho in ek[:, -32:]])
        y_hat = self.ring.ntt(sample_noise(rs, range(p.k), p.eta1))
        rows_hat = np.concatenate([a_hat.swapaxes(1, 2), t_hat[:, None]], axis=1)
        noisy = self.ring.intt(self._times_vector(rows_hat, y_hat)) + sample_noise(rs, range(p.k, 2 * p.k + 1), p.eta2)
        u, v = noisy[:, : p.k] % Q, (noisy[:, p.k :] + decompress(_decode(m, 1), 1)) % Q
        return np.hstack([_encode(compress(u, p.du), p.du), _encode(compress(v, p.dv), p.dv)])

    def decrypt(self, dk: Bytes, c: Bytes) -> Bytes:
        """Algorithm 15."""
        p = self.parameters
        c1, c2 = np.hsplit(c, [32 * p.du * p.k])
        u, v = decompress(_decode(c1, p.du), p.du), decompress(_decode(c2, p.dv), p.dv)
        w = (v - self.ring.intt(self._times_vector(_decode(dk, 12)[:, None], self.ring.ntt(u)))) % Q
        return _encode(compress(w, 1), 1)
