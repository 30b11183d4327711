"""Several PTX files as one module, so that a kernel can call functions that it only declares `.extern`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...model.errors import InputError
from ...model.ptx import Module, parse
from ...model.ptx.names import readable_name

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_OF_ONE_MODULE = re.compile(
    r"^[ \t]*\.(?:version|target|address_size|file|loc)\s[^\n]*|\.section\s[^}]*}", re.MULTILINE
)
"""The header, and the line information, whose numbers and labels would collide."""
_EXTERNAL_FUNCTION = re.compile(r"\.extern(?=\s+\.func\s*(?:\([^)]*\))?\s*([\w$%]+))")


def _defined(module: Module) -> set[str]:
    return {*module.kernels, *(name for name, function in module.functions.items() if function.has_body)}


def _without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0].startswith('"') else " ", text)


def link(names: Sequence[str], texts: Sequence[str]) -> str:
    """The last file is the kernel's. It comes first in the result, and so keeps its header and its line numbers."""
    modules = [parse(text, name) for name, text in zip(names, texts, strict=True)]
    main, owners = modules[-1], {}
    for name, module in zip(names, modules):
        if module.version > main.version or module.target.capability > main.target.capability:
            raise InputError(f"{name} has a newer .version or .target than {names[-1]}: compile it for the same")
        for symbol in sorted(_defined(module)):
            if symbol in owners:
                raise InputError(f"{owners[symbol]} and {name} both define {readable_name(symbol)}: keep one")
            owners[symbol] = name
    others = (_OF_ONE_MODULE.sub("", _without_comments(text)) for text in texts[:-1])
    whole = "\n".join([texts[-1], *others])
    return _EXTERNAL_FUNCTION.sub(lambda found: ".visible" if found[1] in owners else found[0], whole)
