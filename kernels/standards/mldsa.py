"""ML-DSA's device functions against FIPS 204."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...backends.cases.case import Case
from ...backends.cases.declarations import Declaration, Input, Output
from ...model.architectures import WARP_SIZE
from .pairs import FIRST_BLOCK, FORMS, PLAIN_THREADS, SHAKE256_RATE, N, Window, pair, same, string

Q = 8380417
_POLYNOMIAL_BYTES = 4 * N
_T1_BYTES, _T0_BYTES = 320, 416
_CHALLENGE_BYTES, _SIGN_BYTES = N + SHAKE256_RATE, 8
_MESSAGE_BYTES = 77
"""After tr, it runs into a second block, and does not fill its last word."""
_LAST_RESIDUES, _LAST_HALF_BYTES = Window(3 * (N - 4), 24), Window((N - 4) // 2, 4)
"""The eight candidates that follow coefficient 252."""


def _padded(size: int, alignment: int) -> int:
    return size + -size % alignment


class Parameters(NamedTuple):
    rows: int
    columns: int
    eta: int
    tau: int
    gamma1: int
    gamma2: int
    omega: int
    commitment_bytes: int

    @property
    def mask_bytes(self) -> int:
        return 32 * self.gamma1.bit_length()

    @property
    def secret_bytes(self) -> int:
        return 32 * (2 * self.eta).bit_length()

    @property
    def w1_bytes(self) -> int:
        return 32 * ((Q - 1) // (2 * self.gamma2) - 1).bit_length()

    @property
    def signature_bytes(self) -> int:
        """With the padding that the kernels have."""
        return self.commitment_bytes + self.columns * self.mask_bytes + _padded(self.omega + self.rows + 1, 8)

    def case(
        self, source: str, kernel: str, *arguments: Declaration, threads: tuple[int, int] = (WARP_SIZE, PLAIN_THREADS)
    ) -> Case:
        """`threads` are the kernel's and the plain kernel's."""
        matrix = self.rows * self.columns * _POLYNOMIAL_BYTES
        work_bytes = {
            **dict.fromkeys(("keygen", "hashes"), matrix + N * (self.rows + self.columns) + 128),
            "verifying": _padded(matrix + self.rows * self.w1_bytes + _CHALLENGE_BYTES + 200, 32),
        }
        defines = {name.upper(): value for name, value in self._asdict().items()}
        defines |= {"RESIDENT": 1, "WORK_BYTES": work_bytes.get(source, 0)}
        return pair(f"mldsa_{source}.cu", kernel, list(arguments), defines, *threads)


LEVELS = {
    44: Parameters(4, 4, 2, 39, 1 << 17, (Q - 1) // 88, 80, 32),
    65: Parameters(6, 5, 4, 49, 1 << 19, (Q - 1) // 32, 55, 48),
    87: Parameters(8, 7, 2, 60, 1 << 19, (Q - 1) // 32, 75, 64),
}


def _encode_secret(p: Parameters) -> Case:
    kept = Input("nibbles", "uint8", (N,), (0, 14 if p.eta == 2 else 8))
    secret = same("s", "int32", N, modulus=Q, range=(Q - p.eta, Q + p.eta))
    return p.case("keygen", "encode_secret", kept, same("string", "uint8", p.secret_bytes), secret)


def _unpack_secrets(p: Parameters) -> Case:
    strings = string("s_string", p.secret_bytes), string("t0_string", _T0_BYTES)
    secrets = (same(name, "int32", N, modulus=Q, range=(0, 2 * Q)) for name in ("s", "t0"))
    return p.case("signing", "unpack_secrets", *strings, *secrets)


def _decompose(p: Parameters) -> Case:
    parts = same("w1", "uint8", p.w1_bytes), same("w0", "int32", N)
    return p.case("signing", "decompose", Input("w", "int32", (N,), (0, Q - 1)), *parts)


def _unpack_mask(p: Parameters) -> Case:
    y = same("y", "int32", N, modulus=Q, range=(Q - p.gamma1 + 1, Q + p.gamma1))
    return p.case("signing", "unpack_mask", string("string", p.mask_bytes), y, same("is_long", "uint8", 1))


def _pack_response(p: Parameters) -> Case:
    z = Input("z", "int32", (N,), (1 - p.gamma1, p.gamma1))
    return p.case("signing", "pack_response", z, same("string", "uint8", p.mask_bytes))


def _respond(p: Parameters) -> Case:
    beta = p.tau * p.eta
    ranges = {"w": (0, Q - 1), "y": (1 - p.gamma1, p.gamma1), "c_s1": (-beta, beta), "c_s2": (-beta, beta)}
    given = (Input(name, "int32", (1,), limits) for name, limits in (ranges | {"c_t0": (-(Q // 2), Q // 2)}).items())
    return p.case("signing", "respond", *given, same("z", "int32", 1), same("outcome", "int32", 1), threads=(1, 1))


def _pack_hints(p: Parameters) -> Case:
    # An attempt finds the hints of the one before it there.
    hints = same("signature", "uint8", p.signature_bytes, data=255)
    given = Input("h", "uint8", (p.rows, N), (0, 1))
    return p.case("signing", "pack_hints", given, hints, same("fits", "uint8", 1), threads=(WARP_SIZE, 1))


def _unpack_hints(p: Parameters) -> Case:
    found = same("h", "uint8", p.rows, N), same("is_well_formed", "uint8", 1)
    return p.case("verifying", "unpack_hints", string("signature", p.signature_bytes), *found, threads=(WARP_SIZE, 1))


def _use_hint(p: Parameters) -> Case:
    given = Input("w", "int32", (WARP_SIZE,), (0, Q - 1)), Input("h", "uint8", (WARP_SIZE,), (0, 1))
    return p.case("verifying", "use_hints", *given, same("w1", "int32", WARP_SIZE), threads=(WARP_SIZE, WARP_SIZE))


def _unpack_key(p: Parameters) -> Case:
    return p.case("verifying", "unpack_key", string("string", _T1_BYTES), same("t1", "int32", N))


def _power2round(p: Parameters) -> Case:
    parts = same("t1", "int32", 1), same("t0", "int32", 1)
    return p.case("keygen", "round_key", Input("t", "int32", (1,), (0, Q - 1)), *parts, threads=(1, 1))


def _pack_key(p: Parameters) -> Case:
    parts = Input("t1", "int32", (N,), (0, 1023)), Input("t0", "int32", (N,), (-4095, 4096))
    strings = same("t1_string", "uint8", _T1_BYTES), same("t0_string", "uint8", _T0_BYTES)
    return p.case("keygen", "pack_key", *parts, *strings)


def _sampler(p: Parameters, form: str, source: str, name: str, window: Window, polynomial: Output) -> Case:
    keccak, threads = FORMS[form]
    case = p.case(source, f"{name}<{keccak}>", window.given, polynomial, threads=(threads, 1))
    return replace(case, defines={**case.defines, **window.defines})


def _sample_matrix(form: str, p: Parameters, window: Window = _LAST_RESIDUES) -> Case:
    return _sampler(p, form, "signing", "sample_matrix", window, same("a_hat", "int32", N, data=-1))


def _sample_secret(form: str, p: Parameters) -> Case:
    return _sampler(p, form, "keygen", "sample_secret", _LAST_HALF_BYTES, same("s", "int32", N))


def _sample_challenge(form: str, p: Parameters) -> Case:
    """The bytes of the last two exchanges are free, and two more in case they are rejected."""
    return _sampler(p, form, "verifying", "sample_challenge", Window(_SIGN_BYTES + p.tau - 2, 4), same("c", "int8", N))


def _hash(p: Parameters, name: str, digest_bytes: int, **lengths: int) -> Case:
    arguments = *(string(*each) for each in lengths.items()), same("digest", "uint8", digest_bytes)
    case = p.case("hashes", f"of_{name}", *arguments, threads=(WARP_SIZE, 1))
    return replace(case, defines={**case.defines, "MESSAGE_BYTES": _MESSAGE_BYTES})


_Make = Callable[[Parameters], Case]


def _in_both_forms(name: str, make: Callable[[str, Parameters], Case]) -> dict[str, _Make]:
    return {f"{name}-{form}": partial(make, form) for form in FORMS}


def _at(prefix: str, p: Parameters, functions: dict[str, _Make]) -> dict[str, Callable[[], Case]]:
    return {f"{prefix}-{name}": partial(make, p) for name, make in functions.items()}


_OF_NO_PARAMETER = {
    **_in_both_forms("sample-matrix", _sample_matrix),
    "sample-matrix-block": partial(_sample_matrix, "warp", window=FIRST_BLOCK),
    "power2round": _power2round,
    "pack-key": _pack_key,
    "unpack-key": _unpack_key,
}
_OF_ONE_PARAMETER = {
    **_in_both_forms("sample-secret", _sample_secret),
    "encode-secret": _encode_secret,
    "unpack-secrets": _unpack_secrets,
    "decompose": _decompose,
    "use-hint": _use_hint,
    "pack-response": _pack_response,
}
"""Each depends on eta, gamma1 or gamma2 alone. ML-DSA-87 has those from the other two sets."""
_OF_BETA = {"unpack-mask": _unpack_mask, "respond": _respond}
_HASHES: dict[str, _Make] = {
    "hash-seed": lambda p: _hash(p, "seed", 128, xi=32),
    "hash-message": lambda p: _hash(p, "message", 64, tr=64, message=_MESSAGE_BYTES),
    "hash-mask": lambda p: _hash(p, "mask", p.mask_bytes, seed=64, number=1),
    "hash-commitment": lambda p: _hash(p, "commitment", p.commitment_bytes, mu=64, w1=p.rows * p.w1_bytes),
}
CASES = {
    **_at("mldsa", LEVELS[44], _OF_NO_PARAMETER),
    **_at("mldsa44", LEVELS[44], _OF_ONE_PARAMETER | _OF_BETA | _in_both_forms("sample-challenge", _sample_challenge)),
    **_at("mldsa44", LEVELS[44], _HASHES),
    **_at("mldsa65", LEVELS[65], _OF_ONE_PARAMETER | _OF_BETA),
    **_at("mldsa87", LEVELS[87], _OF_BETA),
    # No parameter set is so small. The proof's work grows with omega times the rows. Packing is only tested: even at
    # this size it is too much for Z3.
    "mldsa-pack-hints": partial(_pack_hints, LEVELS[44]._replace(rows=1, columns=1, omega=3)),
    "mldsa-unpack-hints": partial(_unpack_hints, LEVELS[44]._replace(rows=2, columns=1, omega=3)),
}
