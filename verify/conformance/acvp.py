"""NIST's ACVP vectors, as `internalProjection.json` or as `prompt.json` beside `expectedResults.json`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ...model.errors import InputError
from ...schemes import SCHEMES, InvalidInputError, MlDsa, MlKem
from ...schemes.mldsa_coding import formatted
from .archives import read_bytes
from .methods import Methods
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


def _field(path: Path, test: Test, name: str) -> Any:
    try:
        return {True: True, False: False}[test[name]] if name == "testPassed" else bytes.fromhex(test[name])
    except (KeyError, TypeError, ValueError):
        kind = "true or false" if name == "testPassed" else "hexadecimal bytes"
        raise InputError(f"{path}: test {test['tcId']} needs {name} as {kind}") from None


class _Columns:
    """One field of all the tests at a time."""

    def __init__(self, path: Path, tests: list[Test]) -> None:
        self.path, self.tests = path, tests

    def __getitem__(self, name: str) -> list[bytes]:
        return [_field(self.path, test, name) for test in self.tests]

    @property
    def has_mu(self) -> bool:
        return bool(self.tests[0].get("externalMu"))

    @property
    def signed(self) -> list[bytes]:
        """Mu, or else M' of FIPS 204."""
        return self["mu"] if self.has_mu else list(map(self._formatted, self.tests, self["message"]))

    def _formatted(self, test: Test, message: bytes) -> bytes:
        if test.get("signatureInterface") != "external":
            return message
        prehash = str(test.get("hashAlg")) if test.get("preHash") == "preHash" else None
        return formatted(message, _field(self.path, {"context": ""} | test, "context"), prehash)


def _sign(dsa: MlDsa, given: _Columns) -> Any:
    seeds = [bytes(32) if test.get("deterministic") else _field(given.path, test, "rnd") for test in given.tests]
    return zip((dsa.sign_mu if given.has_mu else dsa.sign_internal)(given["sk"], given.signed, seeds=seeds))


def _verify(dsa: MlDsa, given: _Columns) -> Any:
    return zip((dsa.verify_mu if given.has_mu else dsa.verify_internal)(given["pk"], given.signed, given["signature"]))


_FUNCTIONS: dict[tuple[type, str], tuple[str, Callable[[Any, _Columns], Any]]] = {
    (MlKem, "keyGen"): ("ek dk", lambda kem, given: kem.keygen(seeds=[d + z for d, z in zip(given["d"], given["z"])])),
    (MlKem, "encapsulation"): ("k c", lambda kem, given: kem.encaps(given["ek"], seeds=given["m"])),
    (MlKem, "decapsulation"): ("k", lambda kem, given: zip(kem.decaps(given["dk"], given["c"]))),
    (MlKem, "encapsulationKeyCheck"): ("testPassed", lambda kem, given: zip(kem.are_valid_eks(given["ek"]))),
    (MlKem, "decapsulationKeyCheck"): ("testPassed", lambda kem, given: zip(kem.are_valid_dks(given["dk"]))),
    (MlDsa, "keyGen"): ("pk sk", lambda dsa, given: dsa.keygen(seeds=given["seed"])),
    (MlDsa, "sigGen"): ("signature", _sign),
    (MlDsa, "sigVer"): ("testPassed", _verify),
}
"""The fields that each function must produce, and the operation, which gives a tuple of them for each test."""


def _run_group(path: Path, function: str, tests: list[Test], scheme: MlKem | MlDsa) -> Iterator[Check]:
    fields, operation = _FUNCTIONS[SCHEMES[scheme.name], function]
    names, wanted = [f"{scheme.name} {function}, test {test['tcId']}" for test in tests], fields.split()
    expected = [[_field(path, test, name) for name in wanted] for test in tests]
    try:
        results = operation(scheme, _Columns(path, tests))
    except InvalidInputError as error:
        if len(tests) == 1:
            yield Check.of(str(path), names[0], f"its input is rejected ({error})")
        else:
            yield from (check for test in tests for check in _run_group(path, function, [test], scheme))
        return
    for name, result, answers in zip(names, results, expected, strict=True):
        yield Check.of(str(path), name, next(filter(None, map(field_difference, wanted, result, answers)), None))


def check_vectors(path: Path, algorithm: str, tests: list[Test], methods: Methods) -> Iterator[Check]:
    groups: dict[tuple[str, str, bool], list[Test]] = {}
    for test in tests:
        key = str(test.get("parameterSet")), str(test["function"]), bool(test.get("externalMu"))
        groups.setdefault(key, []).append(test)
    for (name, function, _), group in groups.items():
        if name.startswith(algorithm) and (SCHEMES.get(name), function) in _FUNCTIONS:
            yield from methods.check(str(path), name, len(group), partial(_run_group, path, function, group))
        else:
            missing = f"{name} {function}" if name.startswith(algorithm) else algorithm
            yield Check(str(path), f"{name} {function}", Status.SKIPPED, f"{missing} is not implemented", len(group))
