"""Apple's AMX, M1 to M4, bit for bit."""

from .assembly import Instruction, Program, assemble, instruction, parse_instruction
from .linking import Linked, link
from .machine import Machine, Snapshot, execute, trace

__all__ = [
    "Instruction",
    "Linked",
    "Machine",
    "Program",
    "Snapshot",
    "assemble",
    "execute",
    "instruction",
    "link",
    "parse_instruction",
    "trace",
]
