"""One call of a case's C function, as the stream of AMX instructions that it issues on every input."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ....amx_emu import Listing, apple, intel
from ....amx_emu.host import HostCopy, HostStop
from ....amx_emu.linking import BUFFER_ALIGNMENT
from ....model.errors import Fault, InputError, LimitError, UnsupportedError, suggestion
from ....model.ptx.syntax import SourceLine
from ...cases.fields import is_float
from ...cases.parts.plan import LaunchPlan, Passed, PlannedBuffer, PlannedElement, PlannedScalar
from .llvm.interpreter import Interpreter
from .llvm.memory import Memory
from .llvm.outline import Parameter, read_signature
from .llvm.symbols import Symbols
from .llvm.syntax import VOID, Definition, Module
from .llvm.values import Address, Block, Value
from .units.apple import AppleUnit
from .units.intel import IntelUnit
from .units.recorder import Recorder


class Recording(NamedTuple):
    program: Listing[Any]
    """If the C cannot be followed to its end, the last step is a `HostStop`."""
    buffers: list[PlannedBuffer]
    """The C's own variables that the program uses."""
    opening: Any
    """The `set` or `ldtilecfg` that was done before the call, which then finds anything in the registers."""
    assumptions: list[str]


def find_function(symbols: Symbols, name: str | None) -> Definition:
    """Without a name, the only one that is not static."""
    functions = [each for module in symbols.modules for each in module.definitions.values() if each.body is not None]
    constructors = symbols.constructors()
    offered = [each.name for each in functions if not (each.is_private or each.is_weak or each in constructors)]
    if name is None and len(offered) != 1:
        raise InputError(f"function must name the one to call: the choices are {', '.join(offered) or 'none'}")
    name = offered[0] if name is None else name
    found = [each for each in symbols.named(name) if each.body is not None]
    if not found:
        unused = "A static one that nothing calls is not compiled"
        raise InputError(f"the C has no function {name}: {suggestion(name, offered).rstrip('.')}\n{unused}")
    if len(found) > 1:
        raise InputError(f"{found[0].module.file} and {found[1].module.file} each have a static {name}")
    return found[0]


def _argument(passed: Passed, parameter: Parameter, blocks: dict[str, Block]) -> Value:
    name, type_ = parameter.name.lstrip("%"), parameter.type
    is_struct = parameter.copied or "sret" in parameter.attributes or ".coerce" in name
    if passed.is_struct or is_struct or type_.kind in ("array", "vector", "struct"):
        raise UnsupportedError("a struct or a vector cannot be passed by value: name a function that builds it")
    argument, offset = passed.members[0].argument, passed.members[0].offset
    if isinstance(argument, PlannedElement):
        raise UnsupportedError(f"{argument.name} cannot be passed by value to C: pass a pointer to it")
    if isinstance(argument, PlannedBuffer) != (type_.kind == "ptr"):
        needed = "a buffer, with a shape" if type_.kind == "ptr" else "a scalar, with a value"
        raise InputError(f"the parameter {name} is given {argument.name}, but needs {needed}")
    if not isinstance(argument, PlannedScalar):
        return Address(blocks[argument.name], offset * argument.dtype.itemsize)
    number = int.from_bytes(argument.data, "little")
    is_same_kind = type_.is_float == is_float(argument.dtype) and (type_.kind == "bfloat") == (
        "bf" in argument.dtype.name
    )
    if len(argument.data) != type_.size or not is_same_kind or number >> type_.bits:
        wanted = type_.kind if type_.is_float else "0 or 1" if type_.bits == 1 else f"an integer of {type_.bits} bits"
        raise InputError(f"the parameter {name} is {wanted}, but is given {argument.name}, a {argument.dtype.name}")
    return number


class _Call:
    def __init__(self, modules: list[Module], function: str | None, plan: LaunchPlan, chip: str) -> None:
        self.plan, self.chip = plan, chip
        self.memory = Memory(SourceLine(modules[-1].file, 1))
        self.recorder = Recorder(self.memory, (buffer.name for buffer in plan.buffers))
        unit = IntelUnit(self.recorder) if chip == intel.CHIP else AppleUnit(self.recorder, chip)
        self.interpreter = Interpreter(modules, self.memory, unit)
        self.function = find_function(self.interpreter.symbols, function)
        self.blocks = {buffer.name: self._block(buffer) for buffer in plan.buffers}
        if len(set(self.blocks.values())) < len(self.blocks):
            raise InputError("two buffers are the same variable")
        self.opening: Any = None
        self.is_prepared = False
        """Whether the stream starts with instructions that constructors issued."""

    def _block(self, buffer: PlannedBuffer) -> Block:
        size = buffer.size * buffer.dtype.itemsize
        if buffer.variable is None:
            return self.memory.allocate(buffer.name, size, BUFFER_ALIGNMENT)
        found = self.interpreter.symbols.named(buffer.variable)
        if len(found) != 1 or found[0].body is not None or "constant" in found[0].linkage:
            raise InputError(f"the C does not have one variable {buffer.variable} that can be changed")
        if len((block := self.interpreter.symbols.block(found[0])).cells) != size:
            raise InputError(
                f"the variable {buffer.variable} has {len(block.cells)} bytes, and {buffer.name} has {size}"
            )
        return block

    def _arguments(self, parameters: list[Parameter]) -> list[Value]:
        passed = self.plan.calls[0].passed
        if len(passed) != len(parameters):
            wanted = ", ".join(parameter.name.lstrip("%") for parameter in parameters)
            given = ", ".join(each.text for each in passed)
            raise InputError(f"{self.function.name}({wanted}) is given ({given}): give it one [[arg]] for each")
        arguments = [_argument(*pair, self.blocks) for pair in zip(passed, parameters)]
        blocks = [each.block for each in arguments if isinstance(each, Address)]
        for parameter, each in zip(parameters, arguments):
            if "noalias" in parameter.attributes and isinstance(each, Address) and blocks.count(each.block) > 1:
                raise UnsupportedError(f"{parameter.name[1:]} is restrict, so {each.block.name} cannot be passed twice")
        return arguments

    def record(self) -> Recording:
        result, parameters = read_signature(self.function)
        arguments, recorder, assumptions = self._arguments(parameters), self.recorder, []
        try:
            self._construct()
            self.interpreter.call(self.function, arguments, (result, *(each.type for each in parameters)))
            recorder.finish(self.blocks[output.name] for output in self.plan.outputs)
        except (Fault, InputError) as error:
            recorder.issue(HostStop(error))
        else:
            if all(isinstance(each, HostCopy) for each in recorder.instructions):
                other = 'leave out chip = "intel"' if self.chip == intel.CHIP else 'say chip = "intel"'
                raise InputError(f"{self.function.name} issues no AMX instruction. If it is for the other AMX, {other}")
        issued = (each.mnemonic for each in recorder.instructions if isinstance(each, apple.Instruction))
        if self.opening is None and next(issued, "set") != "set":
            self.opening = apple.instruction("set")
        if self.opening:
            assumptions.append(f"its thread has run {self.opening}")
        if self.is_prepared:
            assumptions.append("AMX's registers are as the constructors leave them")
        assumptions += [*self._assumed_of_variables(), *self.interpreter.library.assumptions]
        program = (intel if self.chip == intel.CHIP else apple).Program(tuple(recorder.instructions), self.chip)
        return Recording(program, recorder.own_buffers(), self.opening, assumptions)

    def _construct(self) -> None:
        """Runs what comes before `main`. Then the case's buffers are filled."""
        for constructor in self.interpreter.symbols.constructors():
            self.interpreter.call(constructor, [], (VOID,))
        if [each.mnemonic for each in self.recorder.instructions] in (["set"], ["ldtilecfg"]):
            self.opening = replace(self.recorder.instructions.pop(), place=None)
        self.is_prepared = bool(self.recorder.instructions)
        for buffer in self.plan.buffers:
            self.recorder.adopt(self.blocks[buffer.name], buffer)

    def _assumed_of_variables(self) -> list[str]:
        """A later call may find other values in them, and do something else."""
        used = (block for block in self.interpreter.symbols.blocks.values() if not block.is_constant)
        names = ", ".join(sorted({block.name for block in used if block not in self.blocks.values()}))
        return [f"the C's variables ({names}) and what they point to are as when main starts"] if names else []


def record_call(modules: list[Module], function: str | None, plan: LaunchPlan, chip: str) -> tuple[str, Recording]:
    """With the function's name."""
    try:
        call = _Call(modules, function, plan, chip)
        return call.function.name, call.record()
    except RecursionError:
        raise LimitError("the C's types or constants are nested too deeply to follow") from None
