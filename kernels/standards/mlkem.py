"""ML-KEM's device functions, and the stages of ML-KEM-768 that do its arithmetic, against FIPS 203."""

from __future__ import annotations

from functools import partial

from ...backends.cases.case import Case, Reference
from ...backends.cases.declarations import Declaration, Input, Scalar, Scratch
from ..whole import WHOLE_FOLDER, OperationStage, by_thread
from .pairs import FIRST_BLOCK, FOLDER, FORMS, PLAIN_THREADS, N, Window, pair, part, same, string

Q = 3329
_K, _ETA1, _DU, _DV = 3, 2, 10, 4
_DEFINES = {"K": _K, "ETA1": _ETA1, "DU": _DU, "DV": _DV, "ROUND_3": 0, "PHASES": 0, "RESIDENT": 4}
_WIDTHS = (1, 4, 5, 10, 11)
"""Of compressed coefficients, in any parameter set."""
_NO_RESIDUE = 0xFFFF
_LAST_CANDIDATES = Window(3 * (N - 4) // 2, 12)
"""The eight that follow coefficient 252."""

_SEED_BYTES, _SEEDS = 32, 5
_SECRET_BYTES, _EK_BYTES, _C_BYTES = 384 * _K, 384 * _K + _SEED_BYTES, 32 * (_DU * _K + _DV)
_DK_BYTES = _SECRET_BYTES + _EK_BYTES + 2 * _SEED_BYTES
_SAMPLES_BYTES = 2 * N * _K * _K + 64 * _ETA1 * (2 * _K + 1)
_WORK_BYTES = _SAMPLES_BYTES + _SEEDS * _SEED_BYTES
_STAGES = {
    "Keygen": [by_thread("expand_seed"), by_thread("sample_all"), OperationStage("multiply"), by_thread("hash_ek")],
    "Encaps": [by_thread("expand_key"), by_thread("sample_noise"), OperationStage("multiply")],
    "Decaps": [OperationStage("open"), by_thread("expand_key"), by_thread("sample_noise"), OperationStage("multiply")],
}


def _function(kernel: str, *arguments: Declaration) -> Case:
    return pair("mlkem.cu", kernel, list(arguments), _DEFINES)


def _binomial(eta: int) -> Case:
    noise = same("f", "int32", N, modulus=Q, range=(Q - eta, Q + eta))
    return _function(f"binomial<{eta}>", string("bits", 64 * eta), noise)


def _compress(d: int) -> Case:
    return _function(f"compress<{d}>", Input("f", "int32", (N,), (0, 2**31 - 1)), same("string", "uint8", 32 * d))


def _decompress(d: int) -> Case:
    return _function(f"decompress<{d}>", string("string", 32 * d), same("f", "int32", N))


def _encode() -> Case:
    return _function("encode", Input("f", "int32", (N,), (0, Q - 1)), same("string", "uint8", 384))


def _decode() -> Case:
    return _function("decode", string("string", 384), same("f", "int32", N, modulus=Q, range=(0, 4095)))


def _key_check() -> Case:
    return _function("check_key", string("ek", _EK_BYTES), same("is_valid", "uint8", 1))


def _prf(form: str) -> Case:
    """With the larger eta, whose output is more than one block."""
    keccak, threads = FORMS[form]
    arguments = [string("seed", _SEED_BYTES), string("nonce", 1), same("bits", "uint8", 192)]
    return pair("mlkem.cu", f"prf<{keccak}>", arguments, _DEFINES | {"ETA1": 3}, threads, 1)


def _sample_ntt(form: str, window: Window) -> Case:
    keccak, threads = FORMS[form]
    arguments = [window.given, same("a_hat", "uint16", N, data=_NO_RESIDUE)]
    return pair("mlkem.cu", f"sample_ntt<{keccak}>", arguments, _DEFINES | window.defines, threads, 1)


def _stage(operation: str, stage: str, plain: str, buffers: list[Declaration], plain_args: str) -> Case:
    """The operation's other stages are launched on no instance. So the module is the very one that the scheme loads."""
    members = " ".join(buffer.name for buffer in buffers)
    counts = Scalar("count", "uint32", 1), Scalar("none", "uint32", 0)
    launches = [
        each.launch(operation, f"{members} {'count' if each.name == stage else 'none'}", 1)
        for each in _STAGES[operation]
    ]
    reference = Reference(plain, FOLDER / "mlkem_stages.cu", block=PLAIN_THREADS, args=plain_args.split())
    defines = _DEFINES | {"WORK_BYTES": _WORK_BYTES}
    source = WHOLE_FOLDER / "mlkem" / "mlkem.cu"
    return Case(source, [*buffers, *counts], defines=defines, launches=launches, reference=reference)


def _work() -> Input:
    """What the hashes left may be anything, so the matrix need not even be reduced."""
    return Input("work", "uint16", (_WORK_BYTES // 2,))


def _keygen() -> Case:
    # The hash of ek is the next stage's.
    dk = same("dk", "uint8", _DK_BYTES, data=0)
    buffers = [string("seed", 2 * _SEED_BYTES), same("ek", "uint8", _EK_BYTES), dk, _work()]
    return _stage("Keygen", "multiply", "keygen", buffers, "seed ek dk work")


def _encaps() -> Case:
    results = same("key", "uint8", _SEED_BYTES, data=0), same("c", "uint8", _C_BYTES, data=0)
    buffers = [string("ek", _EK_BYTES), string("m", _SEED_BYTES), *results, same("status", "uint8", 1), _work()]
    return _stage("Encaps", "multiply", "encaps", buffers, "ek m key c status work")


def _decrypt() -> Case:
    unused = Scratch("key", "uint8", (_SEED_BYTES,)), Scratch("status", "uint8", (1,))
    work = part("work", _WORK_BYTES, _SAMPLES_BYTES + 2 * _SEED_BYTES, _SEED_BYTES)
    buffers = [string("dk", _DK_BYTES), string("c", _C_BYTES), *unused, work]
    return _stage("Decaps", "open", "open", buffers, "dk c work")


def _decaps() -> Case:
    results = same("key", "uint8", _SEED_BYTES, data=0), same("status", "uint8", 1)
    buffers = [string("dk", _DK_BYTES), string("c", _C_BYTES), *results, _work()]
    return _stage("Decaps", "multiply", "decaps", buffers, "dk c key status work")


CASES = {
    **{f"mlkem-prf-{form}": partial(_prf, form) for form in FORMS},
    **{f"mlkem-sample-{form}": partial(_sample_ntt, form, _LAST_CANDIDATES) for form in FORMS},
    "mlkem-sample-block": partial(_sample_ntt, "warp", FIRST_BLOCK),
    **{f"mlkem-binomial-{eta}": partial(_binomial, eta) for eta in (2, 3)},
    **{f"mlkem-compress-{d}": partial(_compress, d) for d in _WIDTHS},
    **{f"mlkem-decompress-{d}": partial(_decompress, d) for d in _WIDTHS},
    "mlkem-encode": _encode,
    "mlkem-decode": _decode,
    "mlkem-key-check": _key_check,
    "mlkem768-keygen": _keygen,
    "mlkem768-encaps": _encaps,
    "mlkem768-decrypt": _decrypt,
    "mlkem768-decaps": _decaps,
}
