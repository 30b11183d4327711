"""NIST's ACVP vectors, as `internalProjection.json` or as `prompt.json` beside `expectedResults.json`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ...model.errors import InputError
from ...schemes.kpke import Ring
from ...schemes.mlkem import PARAMETER_SETS, InvalidInputError, MlKem
from .archives import read_bytes
from .report import Check, Status, field_difference

Test = dict[str, Any]
"""A test's fields together with its group's."""


def read_vector_set(path: Path) -> dict[str, Any] | None:
    """None if the file is JSON of another kind."""
    try:
        document = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    # The ACVP server wraps a vector set in a list, after a version entry.
    entries = document if isinstance(document, list) else [document]
    return next((entry for entry in entries if isinstance(entry, dict) and "testGroups" in entry), None)


def _tests(vector_set: dict[str, Any], path: Path) -> dict[tuple[Any, Any], Test]:
    try:
        return {
            (group["tgId"], test["tcId"]): {name: value for name, value in (group | test).items() if name != "tests"}
            for group in vector_set["testGroups"]
            for test in group["tests"]
        }
    except (KeyError, TypeError):
        raise InputError(
            f"{path} is not an ACVP vector set: each group needs tgId and tests, each test a tcId"
        ) from None


def _partner(path: Path, own: str, other: str) -> Path:
    plain = path.with_name(path.name.replace(own, other).removesuffix(".gz"))
    found = next((file for file in (plain, plain.with_name(plain.name + ".gz")) if file.is_file()), None)
    if found is None:
        raise InputError(f"{path} is half of a vector set: put {plain.name} beside it")
    return found


def questions_file(path: Path) -> Path:
    """The file that stands for a pair."""
    return _partner(path, "expectedResults", "prompt") if path.name.startswith("expectedResults") else path


def load_tests(path: Path) -> tuple[str, list[Test]] | None:
    """The algorithm, and the tests with their answers."""
    if (vector_set := read_vector_set(path)) is None:
        return None
    tests = _tests(vector_set, path)
    if path.name.startswith("prompt"):
        file = _partner(path, "prompt", "expectedResults")
        answers = _tests(read_vector_set(file) or {}, file)
        tests = {key: test | answers.get(key, {}) for key, test in tests.items()}
    defaults = {"function": vector_set.get("mode")}
    return str(vector_set.get("algorithm")), [defaults | test for test in tests.values()]


def _key_generation(kem: MlKem, ds: list[bytes], zs: list[bytes]) -> list[Any]:
    return kem.keygen(seeds=[d + z for d, z in zip(ds, zs)])


# For each function: the fields that it is given, those that it must produce, and the operation on whole columns.
_FUNCTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...], Callable[..., list[Any]]]] = {
    "keyGen": (("d", "z"), ("ek", "dk"), _key_generation),
    "encapsulation": (("ek", "m"), ("k", "c"), lambda kem, eks, ms: kem.encaps(eks, seeds=ms)),
    "decapsulation": (("dk", "c"), ("k",), lambda kem, dks, cs: [(k,) for k in kem.decaps(dks, cs)]),
    "encapsulationKeyCheck": (("ek",), ("testPassed",), lambda kem, eks: [(kem.is_valid_ek(ek),) for ek in eks]),
    "decapsulationKeyCheck": (("dk",), ("testPassed",), lambda kem, dks: [(kem.is_valid_dk(dk),) for dk in dks]),
}


def _field(path: Path, test: Test, name: str) -> bytes | bool:
    try:
        return {True: True, False: False}[test[name]] if name == "testPassed" else bytes.fromhex(test[name])
    except (KeyError, TypeError, ValueError):
        kind = "true or false" if name == "testPassed" else "hexadecimal bytes"
        raise InputError(f"{path}: test {test['tcId']} needs {name} as {kind}") from None


def _run_group(path: Path, kem: MlKem, function: str, tests: list[Test]) -> Iterator[Check]:
    given, wanted, operation = _FUNCTIONS[function]
    names = [f"{kem.name} {function}, test {test['tcId']}" for test in tests]
    expected = [[_field(path, test, name) for name in wanted] for test in tests]
    try:
        results = operation(kem, *([_field(path, test, name) for test in tests] for name in given))
    except InvalidInputError as error:
        if len(tests) == 1:
            yield Check.of(str(path), names[0], f"its input is rejected ({error})")
        else:
            yield from (check for test in tests for check in _run_group(path, kem, function, [test]))
        return
    for name, result, answers in zip(names, results, expected, strict=True):
        yield Check.of(str(path), name, next(filter(None, map(field_difference, wanted, result, answers)), None))


def check_vectors(path: Path, algorithm: str, tests: list[Test], ring: Ring) -> Iterator[Check]:
    for (name, function), group in groupby(tests, lambda test: (str(test.get("parameterSet")), str(test["function"]))):
        if algorithm == "ML-KEM" and name in PARAMETER_SETS and function in _FUNCTIONS:
            yield from _run_group(path, MlKem(name, ring), function, list(group))
        else:
            missing = f"{name} {function}" if algorithm == "ML-KEM" else algorithm
            yield Check(
                str(path), f"{name} {function}", Status.SKIPPED, f"{missing} is not implemented", len(list(group))
            )
