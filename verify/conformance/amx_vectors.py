"""Vectors of single Apple AMX instructions, in gzipped JSON Lines. docs/amx.md gives the format."""

from __future__ import annotations

import json
from collections.abc import Iterator
from hashlib import sha256, shake_128
from pathlib import Path
from typing import Any

import numpy as np

from ...amx_emu.apple import Instruction, Machine, Program, instruction, link
from ...amx_emu.apple.machine import Bytes
from ...amx_emu.apple.steps import REGISTER_BYTES, X, Y, Z
from ...backends.backend import Backend, Emulator
from ...model.errors import Fault, InputError
from .archives import read_bytes
from .report import Check, Status

_WINDOW = 512
_REGIONS = {"x": X, "y": Y, "z": Z, "mem": REGISTER_BYTES}
_EDGES = {
    "f16": np.array([0, 1, 0x3FF, 0x400, 0x3C00, 0x7BFF, 0x7C00, 0x7C01], np.uint16),
    "bf16": np.array([0, 1, 0x7F, 0x80, 0x3F80, 0x7F7F, 0x7F80, 0x7F81], np.uint16),
    "f32": np.array([0, 1, 0x7FFFFF, 0x800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001], np.uint32),
    "f64": np.array(
        [0, 1, (1 << 52) - 1, 1 << 52, 0x3FF << 52, (0x7FF << 52) - 1, 0x7FF << 52, (0x7FF << 52) + 1], np.uint64
    ),
    "i16": np.array([0, 1, 0x7F, 0x80, 0xFF, 0x4000, 0x7F80, 0x7FFF], np.uint16),
    "i32": np.array([0, 1, 0x7F, 0xFF, 0x7FFF, 0x8000, 0x7FFF8000, 0x7FFFFFFF], np.uint32),
}


def starting_state(seed: int, edge: list[str] | None = None) -> Bytes:
    """X, Y, Z and the window of memory."""
    size = REGISTER_BYTES + _WINDOW
    stream = shake_128(f"amx-state-{seed}".encode()).digest(size + REGISTER_BYTES * bool(edge))
    state, dice = np.split(np.frombuffer(bytearray(stream), np.uint8), [size])
    for kind, part in zip(edge or (), (slice(X, Z), slice(Z, REGISTER_BYTES))):
        entries = _EDGES[kind]
        lanes, rolls = state[part].view(entries.dtype), dice[part][:: entries.itemsize]
        sign = (rolls >> 3 & 1).astype(entries.dtype) << 8 * entries.itemsize - 1
        np.copyto(lanes, entries[rolls & 7] | sign, where=rolls < 192)
    return state


def _difference(vector: dict[str, Any]) -> str | None:
    given = Instruction.decode(instruction(vector["op"]).word(), int(vector["operand"], 16), "mem")
    start = starting_state(vector["seed"], vector.get("edge"))
    machine = Machine(link(Program((given,), vector["chip"]), {"mem": _WINDOW}, is_set=True))
    machine.state[0, :REGISTER_BYTES], machine.buffer("mem")[0] = np.split(start, [REGISTER_BYTES])
    machine.run()
    end = np.concatenate([machine.state[0, :REGISTER_BYTES], machine.buffer("mem")[0]])
    hashed = end if given.mnemonic.startswith(("ld", "st")) else end[:REGISTER_BYTES]
    problem = (
        "" if sha256(hashed.tobytes()).hexdigest()[:32] == vector["sha256"] else "the registers have another digest"
    )
    if "changes" in vector:
        for region, offset, text in vector["changes"]:
            at = _REGIONS[region] + offset
            start[at : at + len(text) // 2] = list(bytes.fromhex(text))
        for at in np.flatnonzero(start != end)[:1]:
            region = max((name for name in _REGIONS if _REGIONS[name] <= at), key=_REGIONS.__getitem__)
            problem = f"byte {at - _REGIONS[region]} of {region} is {end[at]:#04x}, expected {start[at]:#04x}"
    return problem and f"{given} on {vector['chip']}: {problem}"


def check_vectors(file: Path, backend: Backend) -> Iterator[Check]:
    lines, passed = read_bytes(file).splitlines(), 0
    if not isinstance(backend, Emulator):
        yield Check(str(file), file.name, Status.SKIPPED, f"{backend.name} does not run Apple AMX", len(lines))
        return
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            difference = _difference(json.loads(line))
        except (Fault, InputError, ValueError, LookupError, TypeError, RecursionError) as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise InputError(f"{file}:{number} is not an AMX vector: {cause}") from None
        if difference:
            yield Check.of(str(file), f"line {number}", difference)
        passed += not difference
    yield Check(str(file), file.name, Status.PASSED, count=passed)
