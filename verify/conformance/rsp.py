"""The known answers of a KEM, as the `.rsp` files of NIST's competition give them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ...backends.files import read_text
from ...model.errors import InputError
from ...schemes import SCHEMES, Kem
from ...schemes.sampling import aes_stream
from .methods import Methods
from .report import Check, Status, field_difference

FIELDS = ("seed", "pk", "sk", "ct", "ss")
SEED_BYTES = 48
_ALTERATIONS = {"ss_first": (0, 0x01), "ss_last": (-1, 0x80)}
"""In `rejection.json`: the byte of the ciphertext that is altered, and its bits."""

Entry = dict[str, bytes]


class Drbg:
    """NIST's generator for known answers: AES-256 in counter mode, with no derivation function."""

    def __init__(self, seed: bytes) -> None:
        self._key, self._counter = bytes(32), 0
        self._update(seed)

    def draw(self, length: int) -> bytes:
        drawn = self._blocks(-(-length // 16))[:length]
        self._update(bytes(SEED_BYTES))
        return drawn

    def _blocks(self, count: int) -> bytes:
        first, self._counter = (self._counter + 1) % (1 << 128), self._counter + count
        return aes_stream(self._key, 16 * count, first)

    def _update(self, data: bytes) -> None:
        state = bytes(a ^ b for a, b in zip(self._blocks(3), data))
        self._key, self._counter = state[:32], int.from_bytes(state[32:])


def _entries(file: Path, lines: list[str]) -> dict[str, Entry]:
    """By their counts."""
    entries: dict[str, Entry] = {}
    entry: Entry = {}
    for number, line in enumerate(lines, 1):
        key, _, value = map(str.strip, line.partition("="))
        if key == "count":
            if value in entries:
                raise InputError(f"{file}:{number}: count {value} is there twice")
            entry = entries[value] = {}
        elif key in FIELDS:
            try:
                entry[key] = bytes.fromhex(value)
            except ValueError:
                raise InputError(f"{file}:{number}: {key} is not a whole number of hexadecimal bytes") from None
    for count, entry in entries.items():
        if missing := [key for key in FIELDS if not entry.get(key)]:
            raise InputError(f"{file}: count {count} has no {missing[0]}")
        if len(entry["seed"]) != SEED_BYTES:
            raise InputError(f"{file}: the seed of count {count} has {len(entry['seed'])} bytes, not {SEED_BYTES}")
    return entries


def _difference(ours: Entry, theirs: Entry) -> str | None:
    return next(filter(None, (field_difference(key, value, theirs[key]) for key, value in ours.items())), None)


def _rejections(file: Path, name: str) -> dict[str, Entry]:
    if not file.is_file():
        return {}
    try:
        rows = json.loads(read_text(file)).get(name, [])
        return {str(row["count"]): {key: bytes.fromhex(row[key]) for key in _ALTERATIONS} for row in rows}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{file} must list count, ss_first and ss_last under each scheme's name: {error}") from None


def _altered(ciphertext: bytes, at: int, bits: int) -> bytes:
    changed = bytearray(ciphertext)
    changed[at] ^= bits
    return bytes(changed)


def answers(kem: Kem, seeds: Sequence[bytes]) -> list[Entry]:
    """What NIST's generator would write for each seed."""
    generators = list(map(Drbg, seeds))
    keys = kem.keygen(seeds=[b"".join(map(each.draw, kem.keygen_draws)) for each in generators])
    sent = kem.encaps([pair.ek for pair in keys], seeds=[each.draw(kem.encaps_seed_bytes) for each in generators])
    return [dict(zip(FIELDS, (seed, ek, dk, c, secret))) for seed, (ek, dk), (secret, c) in zip(seeds, keys, sent)]


def _check_entries(file: Path, lines: list[str], kem: Kem) -> Iterator[Check]:
    entries, rejection_file = _entries(file, lines), file.with_name("rejection.json")
    rejections, ours = _rejections(rejection_file, kem.name), answers(kem, [e["seed"] for e in entries.values()])
    alterations = {"decapsulated ss": (0, 0)} | (_ALTERATIONS if rejections else {})
    ciphertexts = [_altered(entry["ct"], *how) for entry in ours for how in alterations.values()]
    secrets = iter(kem.decaps([entry["sk"] for entry in ours for _ in alterations], ciphertexts))
    for (count, theirs), entry in zip(entries.items(), ours):
        name, decapsulated = f"{kem.name}, count {count}", {key: next(secrets) for key in alterations}
        entry["decapsulated ss"] = decapsulated.pop("decapsulated ss")
        yield Check.of(str(file), name, _difference(entry, theirs | {"decapsulated ss": theirs["ss"]}))
        if count in rejections:
            yield Check.of(str(rejection_file), name, _difference(decapsulated, rejections[count]))


def check_answers(file: Path, methods: Methods) -> Iterator[Check]:
    """Also what a `rejection.json` beside the file says of its counts."""
    lines = read_text(file).split("\n")
    name = next((line.strip("# \t\r") for line in lines if line.startswith("#")), file.stem)
    count = sum(line.startswith("count") for line in lines)
    if name in SCHEMES and not issubclass(SCHEMES[name], Kem):
        yield Check(str(file), name, Status.SKIPPED, "only the .rsp files of KEMs are read", count)
    else:
        yield from methods.check(str(file), name, count, partial(_check_entries, file, lines))
