"""`warpproof amx`."""

from __future__ import annotations

from pathlib import Path

from ..amx_emu.apple import Instruction, Program, assemble, parse_instruction
from ..amx_emu.apple.encoding import FORMS
from ..backends.apple_amx import assemble_case
from ..backends.files import read_text
from ..kernels import find_case
from ..model.errors import InputError
from .terminal import Exit, say, say_json


def _encoded(instruction: Instruction) -> dict[str, str]:
    return {"text": str(instruction), "word": f"{instruction.word():#010x}", "operand": f"{instruction.operand:#018x}"}


def _show_instruction(instruction: Instruction, as_json: bool) -> None:
    rows = instruction.explain() if instruction.form.fields else []
    if as_json:
        fields = [dict(zip(("bits", "name", "value", "meaning"), row)) for row in rows]
        return say_json(_encoded(instruction) | {"fields": fields})
    say(str(instruction), "bold")
    say("word {word}".format_map(_encoded(instruction)) + f", with {instruction.operand:#018x} in x0" * bool(rows))
    for bits, name, value, meaning in rows:
        say(f"{bits:>7}  {name:<16}{value:>6}  {meaning}", "" if name else "dim")


def _show_program(program: Program, listing: bool, as_json: bool) -> None:
    counts = dict(program.counts().most_common())
    if as_json:
        instructions = {"instructions": list(map(_encoded, program.instructions))} if listing else {}
        say_json({"chip": program.chip, "padding": program.padding, "counts": counts} | instructions)
    elif listing:
        lines = ("{text:<80} # {word} {operand}".format_map(_encoded(each)) for each in program.instructions)
        say(str(Program((), program.chip, program.padding)) + "\n".join(lines))
    else:
        say(f"{len(program.instructions):>8,}  instructions for Apple {program.chip.upper()}", "bold")
        for mnemonic, count in counts.items():
            say(f"{count:>8,}  {mnemonic}")


def _find_program(name: str) -> Program:
    if (file := Path(name)).suffix.lower() == ".amx":
        return assemble(read_text(file), file.name)
    if not (case := find_case(name)).is_amx:
        raise InputError(f"{name} is a case of CUDA or PTX, not of AMX")
    return assemble_case(case).program


def show_amx(what: str, listing: bool, as_json: bool) -> Exit:
    if what in FORMS or (" " in what and not Path(what[:255]).exists()):
        _show_instruction(parse_instruction(what), as_json)
    else:
        _show_program(_find_program(what), listing, as_json)
    return Exit.OK
