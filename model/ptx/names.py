"""C++ names as the compiler mangles them (Itanium ABI), read back just far enough to find a kernel or name an array."""

from __future__ import annotations

import re


def _leading_names(text: str, nested: bool) -> list[str]:
    names: list[str] = []
    while (length := re.match(r"L?(\d+)", text)) and (nested or not names):
        end = length.end() + int(length[1])
        names.append(text[length.end() : end])
        text = text[end:]
    return names


def readable_name(symbol: str) -> str:
    """The qualified name of a function or variable, without template arguments or parameter types."""
    if symbol.startswith("_ZZ"):
        # A function's own variable comes last, after the function's encoding.
        for match in re.finditer(r"E(\d+)", symbol):
            rest = symbol[match.end() :]
            if re.fullmatch(r"(_+\d+_?)?", rest[int(match[1]) :]) and len(rest) >= int(match[1]):
                return rest[: int(match[1])]
    if match := re.match(r"_Z(N?)", symbol):
        names = _leading_names(symbol[match.end() :], nested=bool(match[1]))
        return "::".join(name for name in names if not name.startswith(("_GLOBAL__N", "_INTERNAL_"))) or symbol
    return symbol
