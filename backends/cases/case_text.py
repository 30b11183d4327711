"""Writes a case as the text of a `case.toml`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomlkit
from numpy.typing import NDArray
from tomlkit.items import Item

from ...amx_emu.stream import GENERATED_AMX, Stream
from ...model.errors import InputError
from .case import Case, Reference
from .declarations import Declaration, InPlace, Output, Scalar, Scratch, Table
from .fields import distinct
from .launches import Launch
from .tensor_maps import TensorMap


def as_toml(value: Any) -> str:
    """On one line, as it stands after a key."""
    return _inline(value).as_string()


def case_text(case: Case, data_files: Mapping[str, str] | None = None) -> str:
    """Of one whose sources lie beside it, with no headers to find. `data_files` names files for some buffers' data."""
    is_generated = isinstance(case.source, Stream)
    source = GENERATED_AMX if is_generated else case.sources[0].name
    keys = ("function", "chip", "arch", "defines", "lockstep")
    document = _table({"source": source} | {key: getattr(case, key) for key in keys})
    if case.launches:
        document |= {key: value for key, value in _launch_table(case).items() if _is_inherited(key, case)}
        document["launch"] = [_launch_table(launch) for launch in case.launches]
    elif not is_generated:
        document |= _launch_table(case)
    if case.reference:
        document["reference"] = _reference_table(case.reference)
    document["arg"] = [_argument_table(argument, data_files or {}) for argument in case.arguments]
    return tomlkit.dumps(document)


def _inline(value: Any) -> Item:
    if not isinstance(value, Mapping):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _table(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys that say nothing."""
    return {key: _inline(value) for key, value in keys.items() if value}


def _given(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Where a key that is left out is inherited, a zero says something."""
    return {key: _inline(value) for key, value in keys.items() if value is not None}


def _launch_table(launch: Case | Launch) -> dict[str, Any]:
    keys = {field.name: getattr(launch, field.name) for field in fields(Launch)}
    return _given(keys) if isinstance(launch, Launch) else _table(keys)


def _is_inherited(key: str, case: Case) -> bool:
    return case.reference is not None or any(getattr(launch, key) is None for launch in case.launches)


def _reference_table(reference: Reference) -> dict[str, Any]:
    table = _given(vars(reference) | {"source": reference.source and Path(reference.source).name, "launches": None})
    if reference.launches:
        table["launch"] = [_launch_table(launch) for launch in reference.launches]
    return table


def _argument_table(argument: Declaration, data_files: Mapping[str, str]) -> dict[str, Any]:
    if isinstance(argument, TensorMap):
        return _table(vars(argument) | {"fill": argument.fill != TensorMap.fill and argument.fill})
    keys = vars(argument) | {"dtype": argument.dtype.name, "data": None}
    if isinstance(argument, Scalar):
        return _given(keys)
    if isinstance(argument, Output):
        if callable(argument.expect):
            raise InputError(f"the claim on {argument.name} is a function, which a file cannot hold: write a formula")
        keys["tolerance"] = argument.tolerance and vars(argument.tolerance)
    roles = {"input": InPlace, "output": Output, "scratch": Scratch}
    table = _table(keys | {role: isinstance(argument, kind) for role, kind in roles.items()})
    if isinstance(argument, Table | Output) and argument.data is not None:
        table["data"] = data_files.get(argument.name) or _data(argument.data)
    return table


def _data(data: NDArray[Any]) -> Any:
    if not (values := distinct(data)).any():
        return 0
    return values.item() if values.size == 1 else data.tolist()
