"""Keccak in both forms, and each sponge over it, against FIPS 202."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from ...backends.cases.case import Case
from ...backends.cases.declarations import Input
from .pairs import FORMS, pair, same, string

_LANES = 25


class _Hash(NamedTuple):
    type: str
    message_bytes: int
    digest_bytes: int
    head_words: int = 0
    """If the message is given as two strings, the length of the first."""


# Between them: a last block of padding alone, a last word that is not full, and several blocks in and out.
_HASHES = {
    "sha3-256": _Hash("Sha3_256", 272, 32),
    "sha3-512": _Hash("Sha3_512", 64, 64, head_words=4),
    "shake128": _Hash("Shake128", 34, 344),
    "shake256": _Hash("Shake256", 200, 144, head_words=8),
}


def _permutation(form: str) -> Case:
    keccak, threads = FORMS[form]
    arguments = [Input("state", "uint64", (_LANES,)), same("permuted", "uint64", _LANES)]
    return pair("keccak.cu", "permute", arguments, {"FORM": keccak}, threads, plain_threads=1)


def _hash(name: str, form: str) -> Case:
    (keccak, threads), (type_, message_bytes, digest_bytes, head_words) = FORMS[form], _HASHES[name]
    defines = {"FORM": keccak, "HASH": type_, "PLAIN_HASH": type_.lower(), "HEAD_WORDS": head_words}
    defines |= {"MESSAGE_BYTES": message_bytes, "DIGEST_BYTES": digest_bytes}
    arguments = [string("message", message_bytes), same("digest", "uint8", digest_bytes)]
    return pair("keccak.cu", "hash", arguments, defines, threads, plain_threads=1)


CASES = {f"keccak-{form}": partial(_permutation, form) for form in FORMS}
CASES |= {f"{name}-{form}": partial(_hash, name, form) for name in _HASHES for form in FORMS}
