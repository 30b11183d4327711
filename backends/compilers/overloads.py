"""Tells kernels of one name apart, by their C++ parameters."""

from __future__ import annotations

import re

from ...model.ptx.names import demangled, readable_name
from ..cases.parts.plan import Call, Passed, PlannedBuffer, Start

_C_TYPES = {
    "int8": ("signed char", "char"),
    "uint8": ("unsigned char", "bool"),
    "int16": ("short",),
    "uint16": ("unsigned short",),
    "int32": ("int",),
    "uint32": ("unsigned int",),
    "int64": ("long", "long long"),
    "uint64": ("unsigned long", "unsigned long long"),
    "float16": ("__half",),
    "bfloat16": ("__nv_bfloat16",),
    "float32": ("float",),
    "float64": ("double",),
    "float8_e4m3fn": ("__nv_fp8_e4m3",),
    "float8_e5m2": ("__nv_fp8_e5m2",),
}
"""As a demangler writes them."""
_TENSOR_MAP = "CUtensorMap_st"
_SIGNATURE = re.compile(r"(.*?)\s*\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)\s*", re.DOTALL)


def signature_of(symbol: str) -> str:
    """Such as "add<int>(int*, int)", which a case may give as its kernel. Without a C++ name, the symbol itself."""
    return demangled(symbol).removeprefix("void ")


def split_signature(text: str) -> tuple[str, str | None]:
    """The name, and the list of parameters if there is one."""
    match = _SIGNATURE.fullmatch(text)
    return (match[1], match[2]) if match else (text, None)


def address_of(kernel: str) -> str:
    """A C++ expression for the kernel that a case names."""
    name, parameters = split_signature(kernel)
    return name if parameters is None else f"static_cast<void (*)({parameters})>({name})"


def has_name(symbol: str, name: str) -> bool:
    """Namespaces may be left out, and template arguments do not count."""
    return f"::{readable_name(symbol)}".endswith(f"::{name.partition('<')[0].strip().removeprefix('::')}")


def _is_stored_to(passed: Passed) -> bool:
    argument = passed.members[0].argument
    return isinstance(argument, PlannedBuffer) and (argument.is_output or argument.start is Start.UNWRITTEN)


def parameters_for(call: Call) -> list[str]:
    """The usual ways to declare what it passes: with const where that can be, and without."""
    if any(passed.is_struct for passed in call.passed):
        return []
    with_const, plain = [], []
    for passed in call.passed:
        argument = passed.members[0].argument
        if passed.members[0].tensor_map:
            with_const.append(_TENSOR_MAP)
            plain.append(_TENSOR_MAP)
            continue
        is_pointer = isinstance(argument, PlannedBuffer)
        plain.append(_C_TYPES[argument.dtype.name][0] + ("*" if is_pointer else ""))
        with_const.append(plain[-1].replace("*", " const*") if not _is_stored_to(passed) else plain[-1])
    return list(dict.fromkeys([", ".join(with_const), ", ".join(plain)]))


def _types(parameters: str) -> list[str]:
    """Without what stands in brackets, which may have commas of its own."""
    count = 1
    while count:
        parameters, count = re.subn(r"<[^<>]*>|\[[^\[\]]*\]", "", parameters)
    return [text.strip() for text in parameters.split(",") if text.strip()]


def _fit(passed: Passed, type_: str) -> int | None:
    """None if it cannot be meant, 1 if the types are the same, and 0 if the parameter's is one with no dtype."""
    argument, element = passed.members[0].argument, re.sub(r"\b(const|volatile)\b|[*()]", "", type_).strip()
    is_known = any(element in names for names in _C_TYPES.values())
    if passed.is_struct:
        return None if is_known or "*" in type_ else 0
    if passed.members[0].tensor_map:
        return None if is_known or "*" in type_ else int(element == _TENSOR_MAP)
    if isinstance(argument, PlannedBuffer) != ("*" in type_) or (_is_stored_to(passed) and "const*" in type_):
        return None
    if element in _C_TYPES[argument.dtype.name]:
        return 1
    return None if is_known else 0


def best_fits(call: Call, parameter_lists: dict[str, str]) -> list[str]:
    """The keys of those lists that fit the call, and that no other fits at least as well throughout and better once."""
    fits: dict[str, list[int]] = {}
    for key, parameters in parameter_lists.items():
        types = _types(parameters)
        ranks = [rank for passed, type_ in zip(call.passed, types) if (rank := _fit(passed, type_)) is not None]
        if len(ranks) == len(types) == len(call.passed):
            fits[key] = ranks

    def is_beaten(ranks: list[int]) -> bool:
        return any(other != ranks and all(a >= b for a, b in zip(other, ranks)) for other in fits.values())

    return [key for key, ranks in fits.items() if not is_beaten(ranks)]
