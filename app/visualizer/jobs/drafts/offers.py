"""A starting case for a kernel that its case does not describe, as after pasting over an example."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .....backends.cases.case import Case
from .....backends.cases.parts.plan import Passed, PlannedBuffer
from .....backends.signature import Parameter, signature
from .....model.errors import InputError
from .....verify.verdict import StageProgress
from ....results.starting_case import starting_case
from .draft import Draft


class Offer(NamedTuple):
    disagreement: str
    case: str


def _disagreement(number: int, parameter: Parameter, passed: Passed, has_stopped: bool) -> str:
    """Kernels often take packed elements as words, and a case may use other names. So in a case that runs, only
    both at once count."""
    if passed.is_struct or (passed.members[0].tensor_map and parameter.is_tensor_map):
        return ""
    argument = passed.members[0].argument
    is_buffer = isinstance(argument, PlannedBuffer)
    has_other_type = parameter.dtype not in (None, argument.dtype.name)
    has_other_name = parameter.name not in (argument.name, f"arg{number}")
    differs = (has_other_type or has_other_name) if has_stopped else (has_other_type and has_other_name)
    # PTX does not tell a pointer from a 64-bit integer, and then gives neither a type.
    if not differs and (parameter.dtype is None or parameter.is_pointer == is_buffer):
        return ""
    if parameter.is_pointer:
        taken = f"a pointer to {parameter.dtype}" if parameter.dtype else "a pointer"
    else:
        taken = f"a scalar of {parameter.dtype}" if parameter.dtype else "a struct"
    given = f"{argument.name}, {'a buffer' if is_buffer else 'a scalar'} of {argument.dtype.name}"
    return f"Parameter {number} of the kernel is {parameter.name}, {taken}, but the case passes {given}."


def _bare(case: Case, draft: Draft) -> Case:
    """How the case is built, without its buffers, and without the names that no text has any more."""
    texts = [text.decode(errors="replace") for name, text in draft.files.items() if not name.endswith(".toml")]
    words = set(re.findall(r"\w+", " ".join(texts)))
    name = case.plan.calls[0].kernel
    return Case(
        case.source,
        [],
        name if name and words.issuperset(re.findall(r"[A-Za-z_]\w*", name.partition("<")[0])) else None,
        include=case.include,
        defines={macro: value for macro, value in case.defines.items() if macro in words},
        compiler=case.compiler,
        flags=case.flags,
        arch=case.arch,
    )


def _find_disagreement(case: Case, bare: Case, has_stopped: bool) -> str:
    call = case.plan.calls[0]
    if call.kernel != bare.kernel:
        return f"The case launches {call.kernel}, which this source does not have."
    _, _, parameters = signature(bare)
    if len(parameters) != len(call.passed):
        return f"The kernel takes {len(parameters)} parameters, but the case passes {len(call.passed)}."
    pairs = enumerate(zip(parameters, call.passed), 1)
    return next(filter(None, (_disagreement(number, *pair, has_stopped) for number, pair in pairs)), "")


def _offer(draft: Draft, has_stopped: bool) -> Offer | None:
    try:
        _ = draft.kernel_name
    except InputError:
        name = "kernel.ptx" if draft.is_ptx else "kernel.cu"
        with replace(draft, case=f'source = "{name}"').opened() as case:
            return Offer("The case does not name this kernel's file.", starting_case(case, Path()))
    with draft.opened() as case:
        bare = _bare(case, draft)
        disagreement = _find_disagreement(case, bare, has_stopped)
        return Offer(disagreement, starting_case(bare, Path())) if disagreement else None


def offer_case(progress: StageProgress, draft: Draft, has_stopped: bool) -> Offer | None:
    """`has_stopped` if the run or the proof ended in a fault or an error."""
    progress("reading its signature", 0, 0)
    try:
        return _offer(draft, has_stopped)
    except InputError:
        # The run itself reports what keeps the kernel or the case from being read.
        return None
