"""A recursive-descent parser for PTX. It resolves names by scope and keeps each instruction's source lines."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import PurePath

from ...architectures import Target
from ...errors import InputError, LimitError, UnsupportedError
from ..syntax import (
    Address,
    DeviceFunction,
    Group,
    Instruction,
    Kernel,
    Label,
    Location,
    Module,
    Negated,
    Operand,
    Register,
    Selected,
    Sink,
    SourceLine,
    Special,
    Symbol,
    Unsupported,
    Variable,
)
from .constants import read_number
from .declarations import SPACES, Declarations, LexicalScope
from .tokens import END, Tokens

_LINKAGE = (".visible", ".extern", ".weak", ".common")
_LAUNCH_LIMITS = (
    ".maxntid",
    ".reqntid",
    ".minnctapersm",
    ".maxnctapersm",
    ".maxnreg",
    ".maxclusterrank",
    ".reqnctapercluster",
)
_VECTOR_MEMBERS = {letter: index for letters in ("xyzw", "rgba") for index, letter in enumerate(letters)}
_MAX_TABLE = 1 << 16
LIBRARY_FOLDER = "<library>"
"""Stands for the folder of a header that is not the user's, in the PTX that warpproof compiles."""
_LIBRARY_PATH = re.compile(
    rf"^{LIBRARY_FOLDER}/|^/usr/(include|lib|local/cuda)|^/opt/(cuda|nvidia)|/NVIDIA GPU Computing Toolkit/"
    r"|/targets/[^/]+/+include/|/bin/\.\./+include/|-packages/(nvidia|triton)/|__nv_nvrtc_builtin_header"
    r"|/triton/language/"
)
_Position = tuple[int, int, int]
"""File number, line and column of a `.loc`."""


def is_library_path(path: str) -> bool:
    return bool(_LIBRARY_PATH.search(path))


def parse(text: str, file: str = "kernel.ptx") -> Module:
    tokens = Tokens(text, file)
    try:
        return _Parser(tokens).parse()
    except RecursionError:
        raise LimitError(f"{tokens.line}: the PTX is nested too deeply") from None


class _Parser(Declarations):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self.module = self._header()
        self.files: dict[int, SourceLine] = {}
        """Each as its line 0."""
        self.aliases: dict[str, str] = {}
        self.inlining: dict[_Position, tuple[_Position, ...]] = {}
        self.current_lines: tuple[_Position, ...] = ()
        self.used_bytes: int | None = None
        """What a pragma has said of the next instruction."""
        # Labels, functions and `.file` entries may come after their uses, so instructions are completed at the end.
        self.unfinished: list[tuple[Instruction, LexicalScope, tuple[_Position, ...]]] = []

    def _header(self) -> Module:
        tokens = self.tokens
        version_line = tokens.line
        if not tokens.accept(".version"):
            tokens.fail("'.version', with which PTX begins")
        if not re.fullmatch(r"\d{1,4}\.\d{1,4}", tokens.peek()):
            tokens.fail("a version such as 8.0")
        major, minor = map(int, tokens.take().split("."))
        target_line, target = tokens.line, None
        while tokens.accept(".target"):
            for name in tokens.separated(tokens.name):
                if name not in ("debug", "texmode_unified", "texmode_independent"):
                    target = Target.named(name)
                    if target is None:
                        raise UnsupportedError(f"{target_line}: the target {name} is not supported")
        if target is None:
            tokens.fail("'.target' and an architecture, such as sm_90")
        return Module((major, minor), version_line, target, target_line, self.all_variables)

    def parse(self) -> Module:
        tokens = self.tokens
        while tokens.peek() is not END:
            self._module_statement()
        for instruction, scope, lines in self.unfinished:
            instruction.operands = tuple(self._resolved(operand, scope) for operand in instruction.operands)
            files = ((self.files[file], line) for file, line, _ in lines if file in self.files and line)
            source = (SourceLine(file.file, line, file.is_library) for file, line in files)
            instruction.location = replace(instruction.location, source=tuple(source))
        return self.module

    def _resolved(self, operand: Operand, scope: LexicalScope) -> Operand:
        if isinstance(operand, Group) and operand.bracket == "labels":
            return Group("labels", tuple(self._resolved(member, scope) for member in operand.members))
        if not isinstance(operand, Special):
            return operand
        if isinstance(found := scope.find(operand.name), Label):
            return found
        return self.module.functions.get(self.aliases.get(operand.name, operand.name), operand)

    def _module_statement(self) -> None:
        tokens = self.tokens
        if tokens.accept(".address_size"):
            if tokens.integer() != 64:
                raise UnsupportedError(f"{tokens.line}: only 64-bit addresses are supported; compile with -m64")
        elif tokens.accept(".section"):
            tokens.skip(tokens.position, "}")
        elif tokens.accept(".alias"):
            alias = tokens.name()
            tokens.expect(",")
            self.aliases[alias] = tokens.name()
            tokens.expect(";")
        elif not self._annotation():
            while tokens.peek() in _LINKAGE:
                tokens.take()
            if tokens.peek() in (".entry", ".func"):
                self._definition(is_kernel=tokens.take() == ".entry")
            elif tokens.peek(1) in (".texref", ".surfref", ".samplerref"):
                # The instructions that could use one are refused.
                tokens.skip(tokens.position, ";")
            elif tokens.peek() in SPACES and tokens.peek() != ".param":
                self.variables()
            else:
                tokens.fail("a kernel, a function or a variable")

    def _annotation(self) -> bool:
        """Takes a directive that computes nothing."""
        tokens = self.tokens
        if tokens.accept(".file"):
            number, path = tokens.integer(), tokens.string()
            if tokens.peek().startswith('"'):
                path += f"/{tokens.string()}"
            path = re.sub(r"\\+", "/", path)
            self.files[number] = SourceLine(PurePath(path).name, 0, is_library_path(path))
            while tokens.accept(","):
                tokens.integer()
        elif tokens.accept(".loc"):
            self._loc()
        elif tokens.accept(".pragma"):
            for text in tokens.separated(tokens.string):
                if mask := re.fullmatch(r"used_bytes_mask +(0[xX][0-9a-fA-F]{1,8}|[1-9][0-9]{0,9})", text):
                    self.used_bytes = int(mask[1], 0)
            tokens.expect(";")
        else:
            return False
        return True

    def _loc(self) -> None:
        tokens = self.tokens
        # LLVM counts on through the lines of inline assembly as if they stood in the source. Triton's do not.
        is_counted = tokens.position - 1 in tokens.inline_asm_locs
        position = (tokens.integer(), tokens.integer(), tokens.integer())
        callers: tuple[_Position, ...] = ()
        while tokens.accept(","):
            if tokens.accept("inlined_at"):
                caller = (tokens.integer(), tokens.integer(), tokens.integer())
                callers = self.inlining.get(caller, (caller,))
            else:
                tokens.expect("function_name")
                tokens.take()
                self.offset()
        if not is_counted:
            self.current_lines = self.inlining[position] = (*callers, position)

    def _definition(self, is_kernel: bool) -> None:
        """What it has that is not modelled becomes its body, so that only its users are refused."""
        tokens, outer = self.tokens, self.scope
        self.scope, self.current_lines, self.used_bytes = LexicalScope(outer), (), None
        defined = self._kernel_header() if is_kernel else self._function_header()
        start, variables_before = tokens.position, len(self.all_variables)
        try:
            limits = self._directives(defined)
            if isinstance(defined, Kernel):
                defined.launch_limits = limits
            if has_body := not tokens.accept(";"):
                self._block(defined.instructions)
        except UnsupportedError as error:
            tokens.skip(start, "}")
            refusal = Instruction("unsupported", (Unsupported(str(error)),), None, Location(defined.location))
            defined.instructions, has_body = [refusal], True
        self.scope, defined.variables = outer, self.all_variables[variables_before:]
        if isinstance(defined, DeviceFunction):
            defined.has_body = has_body
            if has_body or defined.name not in self.module.functions:
                self.module.functions[defined.name] = defined
        elif has_body:
            self.module.kernels[defined.name] = defined

    def _kernel_header(self) -> Kernel:
        tokens = self.tokens
        kernel = Kernel(location=tokens.line, name=tokens.name())
        if tokens.peek() == "(":
            kernel.parameters = tokens.bracketed("(", ")", self.kernel_parameter)
        return kernel

    def _function_header(self) -> DeviceFunction:
        tokens = self.tokens
        results = tokens.bracketed("(", ")", self.function_parameter) if tokens.peek() == "(" else []
        function = DeviceFunction(location=tokens.line, name=tokens.name(), results=results)
        if tokens.peek() == "(":
            function.parameters = tokens.bracketed("(", ")", self.function_parameter)
        return function

    def _directives(self, defined: Kernel | DeviceFunction) -> dict[str, tuple[int, ...]]:
        """Those between the parameters and the body. Returns the limits on a launch."""
        tokens, limits = self.tokens, {}
        while tokens.peek() not in ("{", ";"):
            if tokens.peek() in _LAUNCH_LIMITS:
                directive = tokens.take()[1:]
                limits[directive] = tuple(tokens.separated(tokens.integer))
            elif tokens.accept(".abi_preserve") or tokens.accept(".abi_preserve_control"):
                tokens.integer()
            elif tokens.accept(".explicitcluster"):
                limits["explicitcluster"] = ()
            else:
                self.refuse_unmodelled()
                if isinstance(defined, DeviceFunction) and tokens.accept(".noreturn"):
                    defined.may_return = False
                elif not self._annotation():
                    tokens.fail("'{'")
        return limits

    def _block(self, instructions: list[Instruction]) -> None:
        tokens, outer = self.tokens, self.scope
        tokens.expect("{")
        self.scope = LexicalScope(outer)
        while not tokens.accept("}"):
            if tokens.peek() == "{":
                self._block(instructions)
            elif tokens.accept(".reg"):
                self.registers()
            elif tokens.peek() in SPACES:
                self.variables()
            elif tokens.at_name() and tokens.peek(1) == ":":
                name, _ = tokens.take(), tokens.take()
                is_table = tokens.accept(".branchtargets")
                self.declare(name, self._branch_table() if is_table else Label(name, len(instructions)))
            elif not (tokens.accept(";") or self._annotation()):
                instructions.append(self._instruction())
        self.scope = outer

    def _branch_table(self) -> Group:
        tokens = self.tokens

        def names() -> list[str]:
            name = tokens.name()
            if not tokens.accept("<"):
                return [name]
            if (count := tokens.integer()) > _MAX_TABLE:
                raise LimitError(f"{tokens.line}: a range of more than {_MAX_TABLE:,} labels")
            tokens.expect(">")
            return [f"{name}{number}" for number in range(count)]

        return Group("labels", tuple(Special(name) for item in tokens.separated(names) for name in item))

    def _instruction(self) -> Instruction:
        tokens = self.tokens
        location = Location(tokens.line)
        guard = self._operand() if tokens.accept("@") else None
        if not tokens.at_name():
            self.refuse_unmodelled()
            tokens.fail("an instruction")
        mnemonic = tokens.take()
        while re.match(r"\.[A-Za-z]", tokens.peek()):
            mnemonic += tokens.take()
        operands = () if tokens.peek() == ";" else tuple(tokens.separated(self._operand_or_pair))
        tokens.expect(";")
        instruction, self.used_bytes = Instruction(mnemonic, operands, guard, location, self.used_bytes), None
        self.unfinished.append((instruction, self.scope, self.current_lines))
        return instruction

    def _operand_or_pair(self) -> Operand:
        first = self._operand()
        return Group("|", (first, self._operand())) if self.tokens.accept("|") else first

    def _operand(self) -> Operand:
        tokens = self.tokens
        if tokens.peek() == "{":
            return Group("{", tuple(tokens.bracketed("{", "}", self._operand)))
        if tokens.peek() == "(":
            return self._list_or_expression()
        if tokens.peek() == "[":
            inside = tokens.bracketed("[", "]", lambda: Address(self._operand(), self.offset()))
            return inside[0] if len(inside) == 1 else Group("[", tuple(inside))
        if tokens.peek() == "!" and tokens.at_name(1):
            tokens.take()
            return Negated(self._operand())
        if tokens.peek() == "-" and tokens.at_name(1) and tokens.peek(1) != "WARP_SZ":
            tokens.take()
            return self._negative(self._named())
        if tokens.accept("_"):
            return Sink()
        return self._named() if tokens.at_name() and tokens.peek() != "WARP_SZ" else read_number(tokens)

    def _list_or_expression(self) -> Operand:
        """`(4)` is read as a number, which a call also takes for a list of one."""
        start = self.tokens.position
        try:
            return read_number(self.tokens)
        except InputError:
            self.tokens.position = start
            return Group("(", tuple(self.tokens.bracketed("(", ")", self._operand)))

    def _negative(self, operand: Operand) -> Selected:
        if isinstance(operand, Register):
            return Selected(operand, "", negative=True)
        if not isinstance(operand, Selected):
            raise InputError(f"{self.tokens.line}: only a register or a number can follow a minus sign")
        return replace(operand, negative=True)

    def _named(self) -> Operand:
        name = self.tokens.take()
        found = self.scope.find(name)
        if isinstance(found, Variable):
            if self.tokens.peek() == "[":
                raise UnsupportedError(f"{self.tokens.line}: {name}[index] is not supported; write [{name} + bytes]")
            return Symbol(found, self.offset())
        if isinstance(found, Register | Group):
            return found
        stem, _, suffix = name.rpartition(".")
        whole = self.scope.find(stem) if stem else None
        if isinstance(whole, Group) and _VECTOR_MEMBERS.get(suffix, len(whole.members)) < len(whole.members):
            return whole.members[_VECTOR_MEMBERS[suffix]]
        return Selected(whole, suffix) if isinstance(whole, Register) else Special(name)
