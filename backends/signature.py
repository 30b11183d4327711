"""A kernel's parameters. The compiler says what their types are, so macros, typedefs and templates need no care."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..model.layouts.tensor_maps import MAP_ALIGNMENT, MAP_BYTES
from ..model.ptx import Kernel
from ..model.ptx.names import readable_name
from .cases.case import Case
from .cases.declarations import Output
from .compilers.compiled import compile_build
from .compilers.overloads import address_of, split_signature
from .devices.backend import Emulator
from .files import read_text

_PROBE = Path(__file__).with_name("signature.cu")
_KINDS = ("", "int{}", "uint{}", "float{}", "bfloat16", "float8_e4m3fn", "float8_e5m2")
"""By the numbers of signature.cu."""
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: str | None
    """Of the value, or of what a pointer points to. None for a struct, a vector or a type that is not known."""
    is_pointer: bool
    is_const: bool
    size: int
    alignment: int
    """These two are of the parameter itself."""

    @property
    def is_tensor_map(self) -> bool:
        """Judged by its size and alignment, which PTX also has."""
        return self.size == MAP_BYTES and self.alignment >= MAP_ALIGNMENT


def parameter_names(text: str, function: str, count: int) -> list[str]:
    """From the last declaration that has them all. A parameter list may hold one level of parentheses."""
    lists = re.findall(rf"\b{re.escape(function)}\s*\(((?:[^()]|\([^()]*\))*)\)\s*\{{", _COMMENT.sub(" ", text))
    for found in reversed(lists):
        while _BRACKETED.search(found):
            found = _BRACKETED.sub(" ", found)
        parameters = [re.findall(r"[A-Za-z_]\w*", part.partition("=")[0]) for part in found.split(",")]
        # A single word is a type without a name.
        names = [words[-1] for words in parameters if len(words) > 1]
        if len(parameters) == len(set(names)) == count:
            return names
    return [f"arg{number}" for number in range(1, count + 1)]


def _from_ptx(kernel: Kernel) -> list[Parameter]:
    """PTX knows only sizes. A 64-bit integer is most often a pointer."""
    parameters = []
    for number, variable in enumerate(kernel.parameters, 1):
        is_number = variable.size == variable.type.bits // 8
        is_pointer = is_number and variable.size == 8 and variable.type.kind != "f"
        dtype = f"{'float' if variable.type.kind == 'f' else 'int'}{variable.type.bits}"
        known = dtype if is_number and not is_pointer else None
        parameters.append(Parameter(f"arg{number}", known, is_pointer, False, variable.size, variable.alignment))
    return parameters


def signature(case: Case) -> tuple[str, Kernel, list[Parameter]]:
    """The name of the case's kernel, the kernel, and its parameters. The case's own arguments play no part."""
    (kernel,) = compile_build(case.build, case.plan.calls, case.architecture()).kernels
    name, parameters = case.kernel or readable_name(kernel.name), _from_ptx(kernel)
    if case.build.is_ptx or not parameters:
        return case.kernel or kernel.name, kernel, parameters
    given, declared = split_signature(name)
    qualified = readable_name(kernel.name) + "".join(given.partition("<")[1:])
    address = f"&{qualified}" if declared is None else address_of(f"{qualified}({declared})")
    probe = replace(
        case,
        source=[*case.sources, _PROBE],
        kernel="warpproof_signature",
        arguments=[Output("types", "uint32", (len(parameters), 4))],
        block=1,
        defines={**case.defines, "WARPPROOF_KERNEL": address},
    )
    names = parameter_names(
        read_text(case.sources[-1]), readable_name(kernel.name).rpartition("::")[2], len(parameters)
    )
    rows = Emulator(case.architecture()).run(probe, {})["types"].tolist()
    for at, (kind, size, is_pointer, is_const) in enumerate(rows):
        found = {"dtype": _KINDS[kind].format(8 * size) or None, "is_pointer": bool(is_pointer)}
        parameters[at] = replace(parameters[at], name=names[at], is_const=bool(is_const), **found)
    return name, kernel, parameters
