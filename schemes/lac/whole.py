"""LAC between its random bytes and its error correction: the cases for `kernels/cuda/whole/lac/lac.cu`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...backends.cases.case import Case
from ...backends.cases.declarations import Declaration, Scalar, Scratch
from ...backends.devices.backend import Backend
from ...kernels.batches import run_rows
from ...kernels.convolutions import METHODS
from ...kernels.whole import WHOLE_FOLDER, InstanceStatus, OperationStage, by_thread, strings_in, strings_out
from ..packing import ByteRows
from ..sampling import aes_streams
from .parameters import Parameters
from .randomness import chain_rows

SAMPLING_LAUNCHES = 1
"""At the start of key generation and of encryption."""
_SAMPLING_JOBS, _HASH_BYTES = 3, 32
_RESIDENT = {512: 8, 1024: 6}
"""Blocks on a multiprocessor, by the size of the ring. They leave a thread 64 or 80 registers."""


@dataclass(frozen=True)
class LacKernels:
    """Each operation gives the case for `count` instances. Every input and output has a row of bytes for each.

    Each polynomial that is sampled has `spare_hashes` hashes of spares.
    """

    p: Parameters
    spare_hashes: int

    @staticmethod
    def of(p: Parameters) -> LacKernels:
        """A secret of LAC128 takes 198 bytes of spares, with a deviation of 25, and gets 384. None has less room."""
        return LacKernels(p, 3 * p.weight // (2 * _HASH_BYTES))

    @property
    def spare_bytes(self) -> int:
        return self.spare_hashes * _HASH_BYTES

    def random_bytes(self, seeds: Sequence[ByteRows]) -> dict[str, ByteRows]:
        """From the seeds of the secrets, of the errors and of the uniform polynomials."""
        *small, uniform = seeds
        return {
            "places": np.hstack([aes_streams(each, 2 * self.p.weight) for each in small]),
            "uniform": aes_streams(uniform, self.p.n),
            "spares": np.hstack([chain_rows(each, self.spare_hashes) for each in seeds]),
        }

    @property
    def _work_bytes(self) -> int:
        return self.p.n // 2 + self.p.n + 32

    def _case(
        self, operation: str, members: str, count: int, arguments: list[Declaration], stages: list[OperationStage]
    ) -> Case:
        p = self.p
        defines = {
            **METHODS[p.ring]["toeplitz"].defines,
            "WEIGHT": p.weight,
            "WORD_BYTES": p.word_bytes,
            "COPIES": p.copies,
            "NOISE_PLANES": p.noise_planes,
            "WORK_BYTES": self._work_bytes,
            "RESIDENT": _RESIDENT[p.n],
        }
        launches = [stage.launch(operation, f"{members} count", count) for stage in stages]
        arguments = [*arguments, Scalar("count", "uint32", count)]
        return Case(WHOLE_FOLDER / "lac" / "lac.cu", arguments, defines=defines, launches=launches)

    def _sampling_case(self, operation: str, count: int, buffers: list[Declaration]) -> Case:
        random = [
            strings_in("places", count, 4 * self.p.weight),
            strings_in("uniform", count, self.p.n),
            strings_in("spares", count, _SAMPLING_JOBS * self.spare_bytes),
            Scalar("spare_sectors", "uint32", self.spare_hashes),
        ]
        buffers = [*buffers, strings_out("status", count, 1), Scratch("work", "uint8", (count, self._work_bytes))]
        members = " ".join(["+".join(each.name for each in random), *(each.name for each in buffers)])
        stages = [by_thread("sample_all", _SAMPLING_JOBS), OperationStage("multiply")]
        return self._case(operation, members, count, [*random, *buffers], stages)

    def keygen(self, count: int) -> Case:
        """`seed` is that of the uniform polynomial, with which the public key starts."""
        ek_bytes, dk_bytes, _ = self.p.sizes
        keys = strings_out("ek", count, ek_bytes), strings_out("dk", count, dk_bytes)
        return self._sampling_case("Keygen", count, [strings_in("seed", count, 32), *keys])

    def encrypt(self, count: int) -> Case:
        p, (ek_bytes, _, ciphertext_bytes) = self.p, self.p.sizes
        given = strings_in("noise", count, p.noise_bytes), strings_in("codeword", count, p.word_bytes)
        ciphertexts = strings_out("c", count, ciphertext_bytes)
        return self._sampling_case("Encrypt", count, [*given, strings_in("ek", count, ek_bytes), ciphertexts])

    def decrypt(self, count: int, marks_secrets: bool = False) -> Case:
        """With `marks_secrets`, the emulator faults if a branch or an address depends on s."""
        p, (_, dk_bytes, ciphertext_bytes) = self.p, self.p.sizes
        dks = strings_in("dk", count, dk_bytes, [range(p.n)] if marks_secrets else ())
        found = strings_out("codeword", count, p.word_bytes), strings_out("status", count, 1)
        buffers: list[Declaration] = [dks, strings_in("c", count, ciphertext_bytes), *found]
        return self._case("Decrypt", "dk c codeword status", count, buffers, [OperationStage("multiply")])

    def run_sampling(
        self, backend: Backend, operation: str, seeds: Sequence[ByteRows], inputs: Mapping[str, ByteRows]
    ) -> dict[str, ByteRows]:
        """`keygen` or `encrypt`, with seeds as `random_bytes` takes them. Whatever runs out of spares is run again."""
        outputs = run_rows(backend, getattr(self, operation), {**inputs, **self.random_bytes(seeds)})
        found = {name: np.asarray(rows) for name, rows in outputs.items()}
        if len(short := np.flatnonzero(found["status"] == InstanceStatus.TOO_FEW_BYTES)):
            ampler, theirs = LacKernels(self.p, 2 * self.spare_hashes), {k: rows[short] for k, rows in inputs.items()}
            for name, rows in ampler.run_sampling(backend, operation, [each[short] for each in seeds], theirs).items():
                found[name][short] = rows
        return found
