"""Reads `case.toml`. Every key is known or refused, and each message names the line."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..model.errors import InputError
from .case import Case, Input, Output, Scalar
from .claims import suggestion
from .files import read_text
from .rings import Exact

_CASE_KEYS = ("source", "kernel", "grid", "block", "shared_bytes", "include", "defines", "arg")
_ARGUMENT_KEYS = ("name", "dtype", "shape", "range", "value", "output", "expect", "modulus")
_KIND_NAMES = {Input: "an input (add output = true?)", Output: "an output", Scalar: "a scalar, which has a value"}


def load_case(path: Path | str) -> Case:
    """From a `case.toml`, or the folder that holds one."""
    file = Path(path) / "case.toml" if Path(path).is_dir() else Path(path)
    if file.suffix in (".cu", ".ptx"):
        raise InputError(f"{file} is a kernel, not a case: describe its launch in a case.toml (docs/cases.md)")
    text = read_text(file)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None
    with _located(file, text, 0):
        _check_keys(table, _CASE_KEYS)
        entries = table.pop("arg", [])
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise InputError("arg must be written as one [[arg]] table per kernel parameter")
        source, include = table.pop("source", None), table.pop("include", [])
        if not isinstance(source, str):
            raise InputError('source must name the kernel\'s file, as in source = "kernel.cu"')
        if not (isinstance(include, list) and all(isinstance(folder, str) for folder in include)):
            raise InputError('include must be a list of folders, as in include = ["../headers"]')
    arguments = []
    for number, entry in enumerate(entries, 1):
        with _located(file, text, number):
            arguments.append(_argument(entry))
    with _located(file, text, 0):
        case = Case(file.parent / source, arguments, include=[file.parent / f for f in include], file=file, **table)
    blanks = case.claim_values({a.name: np.broadcast_to(np.array(0, object), a.shape) for a in case.inputs})
    for number, argument in enumerate(arguments, 1):
        if isinstance(argument, Output) and argument.expect is not None:
            with _located(file, text, number):
                argument.expected(blanks, _product_shape)
    return case


def _product_shape(a: Exact, b: Exact) -> Exact:
    """Zeros in the shape of a @ b, without the work."""
    if a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise ValueError
    return np.zeros_like(a[..., :1].astype(bool) @ (b[..., :1, :] if b.ndim > 1 else b[:1]).astype(bool), object)


@contextmanager
def _located(file: Path, text: str, section: int) -> Iterator[None]:
    """Puts the file and line before a message: the line of the first key that it names, else of the section."""
    try:
        yield
    except InputError as error:
        lines = text.splitlines()
        starts = [0, *(i for i, line in enumerate(lines) if re.match(r"\s*\[\[\s*arg\s*\]\]", line)), len(lines)]
        own = range(*starts[section : section + 2]) if section + 1 < len(starts) else range(1)
        keys = {lines[i].split("=")[0].strip(): i for i in own if lines and "=" in lines[i]}
        line = next((keys[word] for word in re.findall(r"\w+", str(error))[:3] if word in keys), own.start)
        raise type(error)(f"{file}:{line + 1}: {error}") from None


def _check_keys(table: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key in _CASE_KEYS and key not in known:
            raise InputError(f"{key} belongs above the first [[arg]]")
        if key not in known:
            raise InputError(f"unknown key {key}: {suggestion(key, known)}")


def _argument(entry: dict[str, Any]) -> Input | Output | Scalar:
    _check_keys(entry, _ARGUMENT_KEYS)
    if not isinstance(is_output := entry.pop("output", False), bool):
        raise InputError(f"output must be true or false, not {is_output!r}")
    kind = Output if is_output else Scalar if "value" in entry else Input
    for key in entry.keys() - {field.name for field in fields(kind)}:
        raise InputError(f"{key} has no meaning for {_KIND_NAMES[kind]}")
    for field in fields(kind):
        if field.default is MISSING and field.name not in entry:
            raise InputError(f"this [[arg]] needs a {field.name}" + " or a value" * (field.name == "shape"))
    return kind(**entry)
