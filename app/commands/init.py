"""`warpproof init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from ...backends.cases.case import Case
from ...backends.files import write_text
from ...model.errors import InputError
from ..results.starting_case import starting_case
from ..terminal.exit_codes import Exit
from ..terminal.printing import say
from .options import PATH, reported


@click.argument("source", type=PATH, metavar="FILE", help="A file of CUDA, of PTX, or of AMX code in C.")
@click.option("--kernel", metavar="NAME", help='Which kernel, or an instance such as "f<4>". [default: the only one]')
@click.option("--function", metavar="NAME", help="Which function of a C file. [default: the only one]")
@click.option("-I", "include", type=PATH, multiple=True, metavar="DIR", help="A folder of headers. Repeatable.")
@click.option("-D", "defines", multiple=True, metavar="NAME=VALUE", help="A macro. Repeatable.")
@click.option("--arch", metavar="SM", help="What to compile for, such as sm_90a for wgmma. [default: sm_90]")
@click.option("--out", type=PATH, metavar="F.toml", help="[default: case.toml beside FILE]")
@reported
def init(
    source: Path,
    kernel: str | None,
    function: str | None,
    include: tuple[Path, ...],
    defines: tuple[str, ...],
    arch: str | None,
    out: Path | None,
) -> Exit:
    if source.suffix.lower() == ".amx" or source.is_dir():
        raise InputError(f"{source} is not a file of CUDA, PTX or C")
    if kernel and source.suffix == ".c":
        raise InputError(f"C has a function, not a kernel: write --function {kernel}")
    if (file := out or source.with_name("case.toml")).exists():
        raise InputError(f"{file} exists already: name another file with --out")
    definitions = (text.partition("=") for text in defines)
    macros = {name: value if equals else "1" for name, equals, value in definitions}
    case = Case(source, [], kernel, include=include, defines=macros, arch=arch, function=function)
    write_text(file, starting_case(case, file.parent))
    say(f"Wrote {file}. Correct its guesses, then: {shlex.join(['warpproof', 'run', str(file)])}")
    return Exit.OK
