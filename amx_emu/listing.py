"""What programs for either AMX share. Neither has branches, so the CPU's loops are written out."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ..model.errors import InputError
from ..model.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from .linking import Linked

Address = tuple[str, int]
"""A buffer's name and a byte in it."""

GENERATED_AMX = "program.amx"
"""What messages call a program that has no file."""
MAX_PADDING = 1 << 14
NUMBER = r"0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19}"

AnyInstruction = TypeVar("AnyInstruction", bound=Any)


def statements(text: str) -> Iterator[tuple[int, str]]:
    """The number and the code of each line that has any. A comment starts with # or //."""
    for number, line in enumerate(text.split("\n"), 1):
        if code := re.split("#|//", line)[0].strip():
            yield number, code


@dataclass(frozen=True)
class Listing(ABC, Generic[AnyInstruction]):
    instructions: tuple[AnyInstruction, ...]
    chip: str
    padding: int = 1
    """The program assumes that zeros follow each buffer, up to a multiple of this many bytes. It may overwrite them."""

    CHIPS: ClassVar[Mapping[str, str]]
    """What `.chip` may say, and the name of each."""

    def __post_init__(self) -> None:
        if not 1 <= self.padding <= MAX_PADDING:
            raise InputError(f"the padding must be from 1 to {MAX_PADDING:,} bytes, not {self.padding}")
        if self.chip not in self.CHIPS:
            raise InputError(f"there is no chip {self.chip}: the choices are m1, m2, m3, m4 and intel")

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in (f".chip {self.chip}", f".pad {self.padding}", *self.instructions))

    @property
    def target(self) -> str:
        return self.CHIPS[self.chip]

    def place(self, number: int) -> SourceLine:
        """Of an instruction: its line in the file, or else in the program as it is printed."""
        return self.instructions[number].place or SourceLine(GENERATED_AMX, number + 3)

    def counts(self) -> Counter[str]:
        return Counter(each.mnemonic for each in self.instructions)

    @staticmethod
    @abstractmethod
    def parse(text: str) -> AnyInstruction: ...

    @abstractmethod
    def link(
        self, sizes: Mapping[str, int], blank: Collection[str] = (), opening: AnyInstruction | None = None
    ) -> Linked:
        """`sizes` are in bytes, and the buffers in `blank` start unwritten. `Linked` explains `opening`."""

    def read(self, text: str, file: str) -> Self:
        """This program with the instructions of the text, one to a line, and with its `.chip` and `.pad`."""
        program, instructions = self, []
        for number, code in statements(text):
            try:
                if code.startswith(".chip"):
                    program = replace(program, chip=code.removeprefix(".chip").strip())
                elif padding := re.fullmatch(rf"\.pad\s+({NUMBER})", code):
                    program = replace(program, padding=int(padding[1], 0))
                else:
                    instructions.append(replace(self.parse(code), place=SourceLine(file, number)))
            except InputError as error:
                raise InputError(f"{file}:{number}: {error}") from None
        return replace(program, instructions=tuple(instructions))
