"""A recursive-descent parser for PTX. It resolves names by scope and keeps each instruction's source lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TypeVar

from ..errors import InputError, LimitError, UnsupportedError
from .syntax import (
    TYPES,
    Address,
    FloatBits,
    Group,
    Instruction,
    Kernel,
    Label,
    Location,
    Module,
    Negated,
    Operand,
    Register,
    Sink,
    SourceLine,
    Special,
    Symbol,
    Type,
    Unsupported,
    Variable,
)
from .tokens import END, Tokens

_T = TypeVar("_T")
_SPACES = (".global", ".const", ".shared", ".local", ".param")
_LINKAGE = (".visible", ".extern", ".weak", ".common")
_LAUNCH_LIMITS = (".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".maxnreg", ".maxclusterrank")
_NOT_MODELLED = {
    **dict.fromkeys((".explicitcluster", ".reqnctapercluster", ".blocksareclusters"), "clusters of blocks"),
    **dict.fromkeys((".callprototype", ".calltargets"), "calls through a pointer"),
    **dict.fromkeys((".texref", ".surfref", ".samplerref"), "textures and surfaces"),
    **dict.fromkeys((".v2", ".v4"), "vector registers"),
    ".branchtargets": "branches through a table",
    ".b128": "128-bit registers",
    ".reg": "parameters in registers",
}
_Position = tuple[int, int, int]
"""File number, line and column of a `.loc`."""


def parse(text: str, file: str = "kernel.ptx") -> Module:
    tokens = Tokens(text, file)
    try:
        return _Parser(tokens).module()
    except RecursionError:
        raise LimitError(f"{tokens.line}: the PTX is nested too deeply") from None


@dataclass
class _Scope:
    parent: _Scope | None = None
    names: dict[str, Register | Variable | Label] = field(default_factory=dict)
    register_ranges: dict[str, tuple[Type, int]] = field(default_factory=dict)

    def find(self, name: str) -> Register | Variable | Label | None:
        if name in self.names:
            return self.names[name]
        for prefix, (type_, count) in self.register_ranges.items():
            number = name[len(prefix) :]
            if name.startswith(prefix) and re.fullmatch(r"0|[1-9]\d{0,8}", number) and int(number) < count:
                return self.names.setdefault(name, Register(name, type_))
        return self.parent.find(name) if self.parent else None


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.scope = _Scope()
        self.files: dict[int, str] = {}
        self.declared: Counter[str] = Counter()
        self.inlining: dict[_Position, tuple[_Position, ...]] = {}
        self.current_lines: tuple[_Position, ...] = ()
        # Labels and `.file` entries may come after their uses, so instructions are completed at the end.
        self.unfinished: list[tuple[Instruction, _Scope, tuple[_Position, ...]]] = []

    def module(self) -> Module:
        tokens, module = self.tokens, Module()
        if not tokens.accept(".version"):
            tokens.fail("'.version', with which PTX begins")
        tokens.take()
        while tokens.peek() is not END:
            self._module_statement(module)
        module.has_global_variables = self.declared["global"] > 0
        for instruction, scope, lines in self.unfinished:
            instruction.operands = tuple(self._as_label(operand, scope) for operand in instruction.operands)
            source = (SourceLine(self.files[file], line) for file, line, _ in lines if file in self.files and line)
            instruction.location = replace(instruction.location, source=tuple(source))
        return module

    @staticmethod
    def _as_label(operand: Operand, scope: _Scope) -> Operand:
        found = scope.find(operand.name) if isinstance(operand, Special) else None
        return found if isinstance(found, Label) else operand

    def _module_statement(self, module: Module) -> None:
        tokens = self.tokens
        if tokens.accept(".target"):
            for target in self._separated(tokens.name):
                if match := re.fullmatch(r"(?:sm|compute)_(\d{2,3})[a-z]?", target):
                    module.capability = int(match[1])
        elif tokens.accept(".address_size"):
            if tokens.integer() != 64:
                raise UnsupportedError(f"{tokens.line}: only 64-bit addresses are supported; compile with -m64")
        elif tokens.accept(".section"):
            self._skip_section()
        elif not self._annotation():
            while tokens.peek() in _LINKAGE:
                tokens.take()
            if tokens.accept(".entry"):
                self._function(module.kernels)
            elif tokens.accept(".func"):
                self._function(module.functions)
            elif tokens.peek() in _SPACES:
                self._variables()
            else:
                tokens.fail("a kernel, a function or a variable")

    def _annotation(self) -> bool:
        """Takes a directive that has no effect on what is computed."""
        tokens = self.tokens
        if tokens.accept(".file"):
            number = tokens.integer()
            self.files[number] = PurePath(tokens.take().strip('"').replace("\\", "/")).name
            while tokens.accept(","):
                tokens.integer()
        elif tokens.accept(".loc"):
            self._loc()
        elif tokens.accept(".pragma"):
            self._separated(tokens.take)
            tokens.expect(";")
        else:
            return False
        return True

    def _loc(self) -> None:
        tokens = self.tokens
        position = (tokens.integer(), tokens.integer(), tokens.integer())
        callers: tuple[_Position, ...] = ()
        while tokens.accept(","):
            if tokens.accept("inlined_at"):
                caller = (tokens.integer(), tokens.integer(), tokens.integer())
                callers = self.inlining.get(caller, (caller,))
            else:
                tokens.expect("function_name")
                tokens.take()
                if tokens.accept("+"):
                    tokens.integer()
        self.current_lines = self.inlining[position] = (*callers, position)

    def _skip_section(self) -> None:
        while self.tokens.take() != "}":
            pass

    def _separated(self, item: Callable[[], _T]) -> list[_T]:
        items = [item()]
        while self.tokens.accept(","):
            items.append(item())
        return items

    def _bracketed(self, opening: str, closing: str, item: Callable[[], _T]) -> list[_T]:
        self.tokens.expect(opening)
        items = [] if self.tokens.peek() == closing else self._separated(item)
        self.tokens.expect(closing)
        return items

    def _declare(self, name: str, meaning: Register | Variable | Label) -> None:
        if name in self.scope.names:
            raise InputError(f"{self.tokens.line}: {name} is declared twice in one scope")
        self.scope.names[name] = meaning

    def _function(self, functions: dict[str, Kernel]) -> None:
        tokens, outer = self.tokens, self.scope
        self.scope, self.current_lines = _Scope(outer), ()
        results = self._bracketed("(", ")", self._parameter) if tokens.peek() == "(" else []
        kernel = Kernel(location=tokens.line, name=tokens.name(), results=results)
        if tokens.peek() == "(":
            kernel.parameters = self._bracketed("(", ")", self._parameter)
        refusal = None
        while tokens.peek() not in ("{", ";"):
            if tokens.peek() in _LAUNCH_LIMITS:
                directive = tokens.take()[1:]
                kernel.launch_limits[directive] = tuple(self._separated(tokens.integer))
            elif tokens.peek() in _NOT_MODELLED:
                refusal = self._refusal()
                while tokens.peek() not in ("{", ";"):
                    tokens.take()
            elif not (tokens.accept(".noreturn") or self._annotation()):
                tokens.fail("'{'")
        if not tokens.accept(";"):
            start = tokens.position
            try:
                self._block(kernel)
            except UnsupportedError as error:
                refusal = error
                tokens.skip(start, "}")
            if refusal is not None:
                body = Instruction("unsupported", (Unsupported(str(refusal)),), None, Location(kernel.location))
                kernel.instructions = [body]
            functions[kernel.name] = kernel
        self.scope = outer

    def _refusal(self) -> UnsupportedError:
        token = self.tokens.peek()
        return UnsupportedError(f"{self.tokens.line}: {_NOT_MODELLED[token]} ({token}) are not supported")

    def _refuse_unmodelled(self) -> None:
        if self.tokens.peek() in _NOT_MODELLED:
            raise self._refusal()

    def _parameter(self) -> Variable:
        self._refuse_unmodelled()
        if self.tokens.peek() != ".param":
            self.tokens.fail("'.param'")
        return self._variable(self._attributes())

    def _type(self) -> Type:
        self._refuse_unmodelled()
        if self.tokens.peek()[1:] not in TYPES:
            self.tokens.fail("a type such as '.b32'")
        return TYPES[self.tokens.take()[1:]]

    def _attributes(self) -> Variable:
        """What stands before the name in a declaration, as a nameless variable."""
        tokens = self.tokens
        space = tokens.take()[1:]
        if tokens.accept(".attribute"):
            # To one kernel, a managed variable is like any other.
            self._bracketed("(", ")", lambda: tokens.expect(".managed"))
        alignment = tokens.integer() if tokens.accept(".align") else 0
        lanes = int(tokens.take()[2:]) if tokens.peek() in (".v2", ".v4") else 1
        type_ = self._type()
        if is_pointer := tokens.accept(".ptr"):
            if tokens.peek() in _SPACES:
                tokens.take()
            if tokens.accept(".align"):
                tokens.integer()
        return Variable("", space, type_, lanes, alignment or max(1, lanes * type_.bits // 8), None, is_pointer)

    def _variable(self, attributes: Variable) -> Variable:
        tokens = self.tokens
        self.declared[attributes.space] += 1
        variable = replace(attributes, name=tokens.name(), number=self.declared[attributes.space])
        while tokens.accept("["):
            length = None if tokens.peek() == "]" else tokens.integer()
            variable.count = None if length is None or variable.count is None else variable.count * length
            tokens.expect("]")
        self._declare(variable.name, variable)
        if tokens.accept("="):
            variable.initial = self._initialiser()
            variable.count = variable.count or len(variable.initial)
            if len(variable.initial) > variable.count:
                raise InputError(f"{tokens.line}: {variable.name} has more initial values than elements")
        return variable

    def _variables(self) -> None:
        attributes = self._attributes()
        self._separated(lambda: self._variable(attributes))
        self.tokens.expect(";")

    def _initialiser(self, depth: int = 0) -> list[int | float | FloatBits | Symbol | Unsupported]:
        tokens = self.tokens
        if tokens.peek() == "{":
            if depth:
                raise UnsupportedError(f"{tokens.line}: nested initialisers are not supported; use a flat list")
            return [value for item in self._bracketed("{", "}", lambda: self._initialiser(1)) for value in item]
        if not tokens.at_name():
            number = tokens.number()
            if tokens.peek() != "(":
                return [number]
            self._bracketed("(", ")", self._initialiser)
            return [Unsupported(f"{tokens.line}: a part of an address in an initialiser is not supported")]
        if generic := tokens.accept("generic"):
            tokens.expect("(")
        name = tokens.name()
        if generic:
            tokens.expect(")")
        variable, offset = self.scope.find(name), self._offset()
        if not isinstance(variable, Variable):
            return [Unsupported(f"{tokens.line}: {name} in an initialiser is not a variable declared above")]
        return [Symbol(variable, offset, generic)]

    def _registers(self) -> None:
        tokens, type_ = self.tokens, self._type()

        def declare() -> None:
            name = tokens.name()
            if tokens.accept("<"):
                self.scope.register_ranges[name] = (type_, tokens.integer())
                tokens.expect(">")
            else:
                self._declare(name, Register(name, type_))

        self._separated(declare)
        tokens.expect(";")

    def _block(self, kernel: Kernel) -> None:
        tokens, outer = self.tokens, self.scope
        tokens.expect("{")
        self.scope = _Scope(outer)
        while not tokens.accept("}"):
            if tokens.peek() == "{":
                self._block(kernel)
            elif tokens.accept(".reg"):
                self._registers()
            elif tokens.peek() in _SPACES:
                self._variables()
            elif tokens.at_name() and tokens.peek(1) == ":":
                name = tokens.take()
                self._declare(name, Label(name, len(kernel.instructions)))
                tokens.take()
            elif not (tokens.accept(";") or self._annotation()):
                kernel.instructions.append(self._instruction())
        self.scope = outer

    def _instruction(self) -> Instruction:
        tokens = self.tokens
        location = Location(tokens.line)
        guard = self._operand() if tokens.accept("@") else None
        if not tokens.at_name():
            self._refuse_unmodelled()
            tokens.fail("an instruction")
        mnemonic = tokens.take()
        while tokens.peek().startswith("."):
            mnemonic += tokens.take()
        operands = () if tokens.peek() == ";" else tuple(self._separated(self._operand_or_pair))
        tokens.expect(";")
        instruction = Instruction(mnemonic, operands, guard, location)
        self.unfinished.append((instruction, self.scope, self.current_lines))
        return instruction

    def _operand_or_pair(self) -> Operand:
        first = self._operand()
        return Group("|", (first, self._operand())) if self.tokens.accept("|") else first

    def _offset(self) -> int:
        return self.tokens.expression() if self.tokens.peek() in ("+", "-") else 0

    def _operand(self) -> Operand:
        tokens = self.tokens
        if tokens.peek() == "{":
            return Group("{", tuple(self._bracketed("{", "}", self._operand)))
        if tokens.peek() == "(" and re.match(r"[%$A-Za-z_)]", tokens.peek(1)):
            return Group("(", tuple(self._bracketed("(", ")", self._operand)))
        if tokens.peek() == "[":
            inside = self._bracketed("[", "]", self._address)
            return inside[0] if len(inside) == 1 else Group("[", tuple(inside))
        if tokens.accept("!"):
            return Negated(self._operand())
        if tokens.accept("_"):
            return Sink()
        if not tokens.at_name() or tokens.peek() == "WARP_SZ":
            return tokens.number()
        name = tokens.take()
        found = self.scope.find(name)
        if isinstance(found, Variable):
            return Symbol(found, self._offset())
        return found if isinstance(found, Register) else Special(name)

    def _address(self) -> Operand:
        return Address(self._operand(), self._offset())
