"""Reads `case.toml`. Every key is known or refused, and each message names the line."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...model.errors import InputError, suggestion
from ..files import Arrays, read_array, read_text
from .case import Case, Reference
from .claims.language import table_of
from .declarations import Buffer, Declaration, InPlace, Input, Output, Scalar, Scratch, Table
from .errors import CaseError, at_key
from .evaluation.formulas import expected
from .key_lines import line_of
from .launches import Launch
from .tensor_maps import TensorMap

_KIND_NAMES = {
    Scalar: "a scalar, which has a value",
    Input: "an input (add output = true?)",
    Output: "an output that is not also input = true",
    InPlace: "a buffer that is updated in place",
    Table: "a buffer with fixed data",
    Scratch: "scratch, which starts unwritten and is not returned",
    TensorMap: "a tensor map",
}
_ROLES = ("input", "output", "scratch")
_LAUNCH_KEYS = tuple(field.name for field in fields(Launch))
_BUILD_KEYS = ("source", "compiler", "include", "defines", "flags", "arch", "function", "chip")
_CASE_KEYS = (*_BUILD_KEYS, *_LAUNCH_KEYS, "lockstep", "arg", "launch", "reference")
_REFERENCE_KEYS = (*(field.name for field in fields(Reference) if field.name != "launches"), "launch")
_ARGUMENT_KEYS = (*dict.fromkeys(field.name for kind in _KIND_NAMES for field in fields(kind)), *_ROLES)


def load_case(path: Path | str) -> Case:
    """From a `case.toml`, or the folder that holds one."""
    file = Path(path) / "case.toml" if Path(path).is_dir() else Path(path)
    if file.suffix in (".cu", ".ptx", ".c"):
        raise InputError(f"{file} is a kernel, not a case: `warpproof init` writes a case.toml for it")
    text = read_text(file)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None
    try:
        with at_key():
            return _case(table, file)
    except CaseError as error:
        raise type(error)(f"{file}:{line_of(text, error.path)}: {error}", *error.path) from None


def _case(table: dict[str, Any], file: Path) -> Case:
    _check_keys(table, _CASE_KEYS)
    entries, reference = _tables(table, "arg", "buffer or scalar"), table.pop("reference", None)
    table.setdefault("source", None)
    _resolve_paths(table, file)
    arguments = []
    for number, entry in enumerate(entries):
        with at_key("arg", number):
            arguments.append(_argument(entry, file))
    launches = _launches(table)
    case = Case(arguments=arguments, file=file, launches=launches, **table)
    _ = case.plan
    if reference is not None:
        with at_key("reference"):
            case.reference = _reference(reference, file)
    check_claims(case)
    return case


def _resolve_paths(table: dict[str, Any], file: Path) -> None:
    complaints = {
        "source": 'source must name the kernel\'s file: source = "kernel.cu"',
        "include": 'include must list folders, as in include = ["../headers"]',
    }
    for key, complaint in complaints.items():
        if key in table:
            with at_key(key):
                table[key] = _paths(file, table[key], complaint)


def _launches(table: dict[str, Any]) -> list[Launch]:
    launches = []
    for number, entry in enumerate(_tables(table, "launch", "launch")):
        with at_key("launch", number):
            _check_keys(entry, _LAUNCH_KEYS)
        launches.append(Launch(**entry))
    return launches


def _reference(table: object, file: Path) -> Reference:
    if not isinstance(table, dict):
        raise InputError('reference must be one table, as in reference = { kernel = "plain" }')
    _check_keys(table, _REFERENCE_KEYS)
    _resolve_paths(table, file)
    launches = _launches(table)
    return Reference(launches=launches or None, **table)


def check_claims(case: Case) -> None:
    """Finds any wrong name or shape. No element of a claim is computed."""

    def blanks(buffers: Sequence[Buffer]) -> Arrays:
        return {buffer.name: np.broadcast_to(np.zeros(1, buffer.dtype), buffer.shape) for buffer in buffers}

    claims = [(n, a) for n, a in enumerate(case.arguments) if isinstance(a, Output) and a.expect is not None]
    for number, output in claims:
        with at_key("arg", number, "expect"):
            _ = output.references
    reference = blanks(case.reference_case.outputs if case.reference else [])
    claim, fixed = case.claim, case.plan.fixed
    for number, output in claims:
        with at_key("arg", number, "expect"):
            expected(claim, output.claim, blanks(case.inputs), fixed, reference)


def _check_keys(table: dict[str, Any], known: Sequence[str]) -> None:
    for key in table:
        if key in _CASE_KEYS and key not in known:
            raise CaseError(f"{key} belongs above the first [[arg]] or [[launch]]", key)
        if key not in known:
            raise CaseError(f"unknown key {key}: {suggestion(key, known)}", key)


def _tables(table: dict[str, Any], key: str, meaning: str) -> list[dict[str, Any]]:
    entries = table.pop(key, [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise CaseError(f"{key} must be written as one [[{key}]] table per {meaning}", key)
    return entries


def _paths(file: Path, names: object, complaint: str) -> list[Path]:
    names = names if isinstance(names, list) else [names]
    if not all(isinstance(name, str) and "\0" not in name for name in names):
        raise InputError(complaint)
    return [file.parent / str(name) for name in names]


def _kind(entry: dict[str, Any]) -> type[Declaration]:
    if "tensor_map" in entry:
        return TensorMap
    roles = {role: entry.pop(role) for role in _ROLES if role in entry}
    for role, flag in roles.items():
        if not isinstance(flag, bool):
            raise CaseError(f"{role} must be true or false, not {flag!r}", role)
    is_input, is_output, is_scratch = map(roles.get, _ROLES)
    if is_scratch and (is_input or is_output):
        raise CaseError("scratch is neither an input nor an output: keep one", "scratch")
    if is_output:
        return InPlace if is_input else Output
    if is_input or is_scratch:
        return Input if is_input else Scratch
    if "value" in entry:
        return Scalar
    return Table if "data" in entry else Input


def _computed(data: dict[str, Any]) -> Any:
    """As if the numbers had been written out."""
    if data.keys() != {"formula"} or not isinstance(data["formula"], str):
        raise CaseError('a table is computed by data = { formula = "arange(8) * 3" }', "data")
    with at_key("data"):
        return table_of(data["formula"]).tolist()


def _argument(entry: dict[str, Any], file: Path) -> Declaration:
    _check_keys(entry, _ARGUMENT_KEYS)
    kind = _kind(entry)
    for key in entry:
        if key not in (field.name for field in fields(kind)):
            way_out = ": for a variable, write shape = [1] and data in place of value" if key == "variable" else ""
            raise CaseError(f"{key} has no meaning for {_KIND_NAMES[kind]}{way_out}", key)
    for field in fields(kind):
        if field.default is MISSING and field.name not in entry:
            needed = "a shape or a value" if field.name == "shape" else f"a {field.name}"
            raise CaseError(f"this [[arg]] needs {needed}", field.name)
    if isinstance(entry.get("data"), str):
        try:
            entry["data"] = read_array(*_paths(file, entry["data"], "that is not a file's name"))
        except InputError as error:
            raise CaseError(f"data: {error}", "data") from None
    elif isinstance(entry.get("data"), dict):
        entry["data"] = _computed(entry["data"])
    return kind(**entry)
