"""Built-in cases that compare the device code of ML-KEM and ML-DSA with plain kernels that follow the standards."""

from collections.abc import Callable

from ...backends.cases.case import Case
from . import keccak, mldsa, mlkem

STANDARD_CASES: dict[str, Callable[[], Case]] = keccak.CASES | mlkem.CASES | mldsa.CASES
