"""PTX tokens, and the constant expressions made of them."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import NoReturn

from ..errors import InputError, UnsupportedError
from .syntax import FloatBits, SourceLine

_TOKEN = re.compile(
    r"""(?P<blank> (?: \s+ | //[^\n]* | /\*.*?\*/ )+ )
      | \.\w+ (?:::\w+)*                            # directive or qualifier
      | [%$A-Za-z_] (?: [\w$.] | :: )*              # name, or mnemonic with its modifiers
      | \d+ (?: \.\d* (?:[eE][-+]?\d+)? | [eE][-+]?\d+ ) | \d\w*
      | "(?: [^"\\\n] | \\. )*"
      | << | >> | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_INTEGER = re.compile(r"(?:0[xX](?P<hex>[0-9a-fA-F]{1,16})|0[bB](?P<binary>[01]{1,64})|(?P<digits>\d{1,22}))U?")
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_NAME = re.compile(r"[%$A-Za-z_]")

_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << (b & 63)),
    ">>": (4, lambda a, b: a >> (b & 63)),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, operator.floordiv),
    "%": (6, operator.mod),
}
END = "the end of the file"


class Tokens:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self._texts: list[str] = []
        self._lines: list[int] = []
        self.position = 0
        line = 1
        for match in _TOKEN.finditer(text):
            if match.lastgroup == "blank":
                line += match.group().count("\n")
            else:
                self._texts.append(match.group())
                self._lines.append(line)
        self._texts += [END, END]
        self._lines += [line, line]

    @property
    def line(self) -> SourceLine:
        return SourceLine(self.file, self._lines[self.position])

    def peek(self, ahead: int = 0) -> str:
        return self._texts[self.position + ahead]

    def at_name(self) -> bool:
        return self.peek() is not END and bool(_NAME.match(self.peek()))

    def take(self) -> str:
        token = self.peek()
        if token is END:
            raise InputError(f"{self.line}: the PTX ends in the middle of a statement")
        self.position += 1
        return token

    def skip(self, start: int, end: str) -> None:
        """Goes back to `position` `start`, and on past the first `end` that leaves no brace open."""
        self.position, depth = start, 0
        while True:
            token = self.take()
            depth += (token == "{") - (token == "}")
            if token == end and depth <= 0:
                return

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(repr(token))

    def fail(self, expected: str) -> NoReturn:
        found = END if self.peek() is END else repr(self.peek()[:40])
        raise InputError(f"{self.line}: PTX syntax error: expected {expected}, found {found}")

    def name(self) -> str:
        if not self.at_name():
            self.fail("a name")
        return self.take()

    def integer(self) -> int:
        """One unsigned literal."""
        if self.accept("WARP_SZ"):
            return 32
        match = _INTEGER.fullmatch(self.peek())
        digits = match and match["digits"]
        if not match or (digits and digits[0] == "0" and set(digits) & set("89")):
            self.fail("an integer")
        self.take()
        if digits:
            return int(digits, 8 if digits[0] == "0" else 10)
        return int(match["hex"], 16) if match["hex"] else int(match["binary"], 2)

    def expression(self, tighter_than: int = 0) -> int:
        """An integer expression, by precedence climbing."""
        if self.accept("("):
            value = self.expression()
            self.expect(")")
        elif self.peek() in ("-", "+", "~"):
            sign = {"-": operator.neg, "+": operator.pos, "~": operator.invert}[self.take()]
            value = sign(self.expression(tighter_than=6))
        else:
            value = self.integer()
        while self.peek() in _BINARY and _BINARY[self.peek()][0] > tighter_than:
            precedence, combine = _BINARY[symbol := self.take()]
            other = self.expression(precedence)
            # Beyond this the result depends on whether each literal is signed, which is not tracked.
            if symbol in (">>", "/", "%") and not (0 <= value < 1 << 63 and (symbol != ">>") <= other < 1 << 63):
                raise UnsupportedError(f"{self.line}: the constant {value} {symbol} {other} is not supported")
            value = combine(value, other)
        return value

    def number(self) -> int | float | FloatBits:
        if _FLOAT_BITS.fullmatch(self.peek()):
            digits = self.take()[2:]
            return FloatBits(4 * len(digits), int(digits, 16))
        negative = self.peek() == "-"
        if re.fullmatch(r"\d+(\.\d*([eE][-+]?\d+)?|[eE][-+]?\d+)", self.peek(negative)):
            self.accept("-")
            return -float(self.take()) if negative else float(self.take())
        return self.expression()
