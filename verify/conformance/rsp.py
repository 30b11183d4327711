"""The known answers of a KEM, as the `.rsp` files of NIST's competition give them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from ...backends.backend import Backend, Emulator
from ...backends.files import read_text
from ...model.errors import InputError, MissingBackendError
from ...schemes.ntru import PARAMETER_SETS, REJECTION_KEY_BYTES, Ntru
from .report import Check, Status, field_difference

_FIELDS = ("seed", "pk", "sk", "ct", "ss")
_SEED_BYTES = 48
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
        self._update(bytes(_SEED_BYTES))
        return drawn

    def _blocks(self, count: int) -> bytes:
        try:  # Imported on first use, so that a GPU host can run the other checks without it.
            from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
        except ImportError:
            raise MissingBackendError(".rsp files need AES: pip install cryptography") from None
        first, self._counter = (self._counter + 1) % (1 << 128), self._counter + count
        return Cipher(algorithms.AES(self._key), modes.CTR(first.to_bytes(16))).encryptor().update(bytes(16 * count))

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
        elif key in _FIELDS:
            try:
                entry[key] = bytes.fromhex(value)
            except ValueError:
                raise InputError(f"{file}:{number}: {key} is not a whole number of hexadecimal bytes") from None
    for count, entry in entries.items():
        if missing := [key for key in _FIELDS if not entry.get(key)]:
            raise InputError(f"{file}: count {count} has no {missing[0]}")
        if len(entry["seed"]) != _SEED_BYTES:
            raise InputError(f"{file}: the seed of count {count} has {len(entry['seed'])} bytes, not {_SEED_BYTES}")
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


def check_answers(file: Path, backend: Backend) -> Iterator[Check]:
    """Also what a `rejection.json` beside the file says of its counts."""
    lines = read_text(file).split("\n")
    name = next((line.strip("# \t\r") for line in lines if line.startswith("#")), file.stem)
    if name not in PARAMETER_SETS or not isinstance(backend, Emulator):
        reason = f"{name} is not implemented" + f" on {backend.name}" * (name in PARAMETER_SETS)
        yield Check(str(file), file.name, Status.SKIPPED, reason, sum(line.startswith("count") for line in lines))
        return
    kem, entries = Ntru(name, backend), _entries(file, lines)
    generators = [Drbg(entry["seed"]) for entry in entries.values()]
    keys = kem.keygen(seeds=[each.draw(kem.sample_bytes) + each.draw(REJECTION_KEY_BYTES) for each in generators])
    dks = [pair.dk for pair in keys]
    sent = kem.encaps([pair.ek for pair in keys], seeds=[each.draw(kem.sample_bytes) for each in generators])
    ciphertexts = [each.ciphertext for each in sent]
    received = kem.decaps(dks, ciphertexts)
    rejection_file = file.with_name("rejection.json")
    rejections = _rejections(rejection_file, name)
    rejected = {key: kem.decaps(dks, [_altered(c, *how) for c in ciphertexts]) for key, how in _ALTERATIONS.items()}
    for index, (count, entry) in enumerate(entries.items()):
        ours = {"pk": keys[index].ek, "sk": dks[index], "ct": ciphertexts[index], "ss": sent[index].shared_secret}
        difference = _difference(ours | {"decapsulated ss": received[index]}, entry | {"decapsulated ss": entry["ss"]})
        yield Check.of(str(file), f"{name}, count {count}", difference)
        if count in rejections:
            difference = _difference({key: secrets[index] for key, secrets in rejected.items()}, rejections[count])
            yield Check.of(str(rejection_file), f"{name}, count {count}", difference)
