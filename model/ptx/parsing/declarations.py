"""Declarations of registers and variables, and the scopes that bind their names."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from math import prod

from ...errors import InputError, UnsupportedError
from ..syntax import TYPES, FloatBits, Group, Label, Register, Symbol, Type, Unsupported, Variable, float_bits
from .constants import read_integer, read_number
from .tokens import Tokens

SPACES = (".global", ".const", ".shared", ".local", ".param")
_NOT_MODELLED = {
    ".blocksareclusters": "grids that count clusters",
    **dict.fromkeys((".callprototype", ".calltargets"), "calls through a pointer"),
    **dict.fromkeys((".texref", ".surfref", ".samplerref"), "textures and surfaces"),
    ".b128": "128-bit variables and parameters",
}
_BYTE_MASKS = {0xFF << (8 * byte): byte for byte in range(8)}

Binding = Register | Variable | Label | Group
"""A group is a vector register, a 128-bit register or a table of labels."""


@dataclass(frozen=True)
class _RegisterKind:
    type: Type
    lanes: int

    def named(self, name: str) -> Register | Group:
        if self.lanes == 1:
            return Register(name, self.type)
        return Group("{", tuple(Register(f"{name}.{letter}", self.type) for letter in "xyzw"[: self.lanes]))


@dataclass
class LexicalScope:
    parent: LexicalScope | None = None
    names: dict[str, Binding] = field(default_factory=dict)
    register_ranges: dict[str, tuple[_RegisterKind, int]] = field(default_factory=dict)

    def find(self, name: str) -> Binding | None:
        if name in self.names:
            return self.names[name]
        for prefix, (kind, count) in self.register_ranges.items():
            number = name[len(prefix) :]
            if name.startswith(prefix) and re.fullmatch(r"0|[1-9]\d{0,8}", number) and int(number) < count:
                return self.names.setdefault(name, kind.named(name))
        return self.parent.find(name) if self.parent else None


class Declarations:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.scope = LexicalScope()
        self.declared: Counter[str] = Counter()
        """How many variables each state space has."""
        self.all_variables: list[Variable] = []

    def declare(self, name: str, binding: Binding) -> None:
        if name in self.scope.names:
            raise InputError(f"{self.tokens.line}: {name} is declared twice in one scope")
        self.scope.names[name] = binding

    def refuse_unmodelled(self) -> None:
        if (token := self.tokens.peek()) in _NOT_MODELLED:
            raise UnsupportedError(f"{self.tokens.line}: {_NOT_MODELLED[token]} ({token}) are not supported")

    def offset(self) -> int:
        return read_integer(self.tokens) if self.tokens.peek() in ("+", "-") else 0

    def registers(self) -> None:
        """What follows `.reg`. A 128-bit register is kept as a vector of two halves."""
        tokens, lanes = self.tokens, self._lanes()
        if lanes == 1 and tokens.accept(".b128"):
            kind = _RegisterKind(TYPES["b64"], 2)
        else:
            kind = _RegisterKind(self._type(), lanes)

        def declare() -> None:
            name = tokens.name()
            if tokens.accept("<"):
                self.scope.register_ranges[name] = (kind, tokens.integer())
                tokens.expect(">")
            else:
                self.declare(name, kind.named(name))

        tokens.separated(declare)
        tokens.expect(";")

    def variables(self) -> None:
        attributes = self._attributes()
        self.tokens.separated(lambda: self._variable(attributes))
        self.tokens.expect(";")

    def kernel_parameter(self) -> Variable:
        if self.tokens.peek() != ".param":
            self.tokens.fail("'.param'")
        return self._variable(self._attributes())

    def function_parameter(self) -> Variable | Register:
        if not self.tokens.accept(".reg"):
            return self.kernel_parameter()
        register = Register(type=self._type(), name=self.tokens.name())
        self.declare(register.name, register)
        return register

    def _lanes(self) -> int:
        return int(self.tokens.take()[2:]) if self.tokens.peek() in (".v2", ".v4") else 1

    def _type(self) -> Type:
        self.refuse_unmodelled()
        if not self.tokens.peek().startswith(".") or self.tokens.peek()[1:] not in TYPES:
            self.tokens.fail("a type such as '.b32'")
        return TYPES[self.tokens.take()[1:]]

    def _alignment(self) -> int:
        if not self.tokens.accept(".align"):
            return 0
        if (alignment := self.tokens.integer()).bit_count() != 1:
            raise InputError(f"{self.tokens.line}: the alignment {alignment} is not a power of two")
        return alignment

    def _attributes(self) -> Variable:
        """What stands before the name in a declaration, as a nameless variable."""
        tokens = self.tokens
        space = tokens.take()[1:]
        if tokens.accept(".attribute"):
            # To one kernel, a managed variable is like any other.
            tokens.bracketed("(", ")", lambda: tokens.expect(".managed"))
        alignment, lanes, type_ = self._alignment(), self._lanes(), self._type()
        if type_.kind == "pred":
            raise InputError(f"{tokens.line}: only a register can be a predicate")
        attributes = Variable("", space, type_, lanes, alignment or lanes * type_.bits // 8)
        if tokens.accept(".ptr"):
            if tokens.peek() in SPACES:
                tokens.take()
            attributes.target_alignment = self._alignment() or 1
        return attributes

    def _variable(self, attributes: Variable) -> Variable:
        tokens, lanes = self.tokens, attributes.count or 1
        self.declared[attributes.space] += 1
        number = self.declared[attributes.space]
        variable = replace(attributes, location=tokens.line, name=tokens.name(), number=number, initial={})
        self.all_variables.append(variable)
        shape: list[int] = []
        while tokens.accept("["):
            shape.append(0 if tokens.peek() == "]" and not shape else tokens.integer())
            tokens.expect("]")
        if lanes > 1:
            shape.append(lanes)
        self.declare(variable.name, variable)
        if tokens.accept("="):
            if variable.space not in ("global", "const"):
                raise InputError(f"{tokens.line}: a .{variable.space} variable cannot have initial values")
            variable.has_initialiser = True
            shape[:1] = [self._initialise(variable, shape, 0)]
        if any(index >= len(variable.initial) for index in variable.initial):
            # The manual pads such a list with zeros, but the assembler packs the next one against it.
            variable.initial = {0: Unsupported(f"{tokens.line}: write out the inner lists of {variable.name} in full")}
        variable.count = prod(shape) or None
        return variable

    def _initialise(self, variable: Variable, shape: list[int], start: int) -> int:
        """Reads the values of a part that begins at element `start`, and returns its length. A length 0 is open."""
        tokens = self.tokens
        if not shape:
            variable.initial[start] = self._initial_value(variable.type)
            return 1
        length = 0

        def item() -> None:
            nonlocal length
            if length == shape[0] > 0:
                raise InputError(f"{tokens.line}: {variable.name} has more initial values than elements")
            self._initialise(variable, shape[1:], start + length * prod(shape[1:]))
            length += 1

        tokens.bracketed("{", "}", item)
        return shape[0] or length

    def _initial_value(self, type_: Type) -> int | Symbol | Unsupported:
        tokens = self.tokens
        if tokens.at_name() and tokens.peek() != "WARP_SZ":
            return self._initial_address()
        number = read_number(tokens)
        if isinstance(number, float | FloatBits):
            if (bits := float_bits(number, type_)) is None:
                raise InputError(f"{tokens.line}: a floating-point number cannot initialise a .{type_.name}")
            return bits
        if type_.kind == "f":
            raise InputError(f"{tokens.line}: an integer cannot initialise a .{type_.name}")
        if number not in _BYTE_MASKS or not tokens.accept("("):
            return number
        whole, byte = self._initial_value(TYPES["b64"]), _BYTE_MASKS[number]
        tokens.expect(")")
        if isinstance(whole, int):
            return (whole >> (8 * byte)) & 0xFF
        return replace(whole, byte=byte) if isinstance(whole, Symbol) else whole

    def _initial_address(self) -> Symbol | Unsupported:
        tokens = self.tokens
        if generic := tokens.accept("generic"):
            tokens.expect("(")
        name = tokens.name()
        if generic:
            tokens.expect(")")
        variable, offset = self.scope.find(name), self.offset()
        if not isinstance(variable, Variable):
            reason = (
                f"{name} in an initialiser is not a variable declared above; pointers to functions are not supported"
            )
            return Unsupported(f"{tokens.line}: {reason}")
        return Symbol(variable, offset, generic)
