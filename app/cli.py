"""The `warpproof` command. Each subcommand imports its work when it runs, so that `--help` is instant."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from .terminal import Exit, say, say_json, say_outcome

cli = typer.Typer(
    help="Emulate Tensor Core kernels bit for bit, prove them with Z3, and check them on real GPUs.",
    epilog="Exit codes: 0 ran, proved or conforms; 1 refuted, fault or mismatch; 2 bad input; 3 undecided.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_CASE_HELP = "A case.toml, its folder, or the name of a built-in case such as mlkem-ntt."
BackendName = Annotated[str, typer.Option("--backend", metavar="B", help="Where code runs: emulator or gpu.")]
Arch = Annotated[str | None, typer.Option("--arch", metavar="SM", help="The architecture. [default: sm_90]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]


@contextmanager
def _reported(as_json: bool = False) -> Iterator[None]:
    """Turns bad input and faults into one message and an exit code."""
    from ..model.errors import Fault, InputError

    try:
        yield
    except (InputError, MemoryError) as error:
        message = str(error) if isinstance(error, InputError) else "out of memory: use a smaller launch"
        say_outcome("error", message, stderr=True)
        if as_json:
            say_json({"error": message})
        raise typer.Exit(Exit.BAD_INPUT) from None
    except Fault as fault:
        if as_json:
            say_json({"verdict": "fault", "message": str(fault), "fault": vars(fault)})
        else:
            say_outcome("fault", str(fault))
        raise typer.Exit(Exit.WRONG) from None


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"warpproof {version('warpproof')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@cli.command()
def demo() -> None:
    """Take the tour: fragments, a proof, a bug and ML-KEM. No GPU is needed."""
    with _reported():
        from .demo import tour

        raise typer.Exit(tour())


@cli.command()
def layout(
    instruction: Annotated[
        str | None,
        typer.Argument(
            metavar="[INSTRUCTION]", help="A PTX mnemonic, or a short name such as wmma.m16n16k16.s8. [default: list]"
        ),
    ] = None,
    operand: Annotated[str | None, typer.Argument(metavar="[OPERAND]", help="a, b, c or d. [default: all]")] = None,
    element: Annotated[str | None, typer.Option(metavar="ROW,COL", help="Find every copy of this element.")] = None,
    lane: Annotated[int | None, typer.Option(metavar="N", help="Show what this lane holds.")] = None,
    register: Annotated[int | None, typer.Option(metavar="N", help="Show what this register holds.")] = None,
    formula: Annotated[bool, typer.Option("--formula", help="Print the index formulas as CUDA functions.")] = False,
    svg: Annotated[Path | None, typer.Option(metavar="F.svg", help="Save a picture here.")] = None,
    arch: Arch = None,
    as_json: AsJson = False,
) -> None:
    """Show which lane and register hold which matrix element."""
    with _reported(as_json):
        from .layout import Query, show_layout

        query = Query(operand, element, lane, register)
        raise typer.Exit(show_layout(instruction, query, formula, svg, arch, as_json))


@cli.command()
def run(
    case: Annotated[str, typer.Argument(metavar="CASE", help=_CASE_HELP)],
    inputs: Annotated[
        Path | None,
        typer.Option(metavar="F.npz", help="One array per input. [default: the case's inputs.npz, else random]"),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="F.npz", help="Save the outputs here.")] = None,
    backend: BackendName = "emulator",
    arch: Arch = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of random inputs.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Launch a case once."""
    with _reported(as_json):
        from .run import run_case

        raise typer.Exit(run_case(case, inputs, out, backend, arch, seed, as_json))


@cli.command()
def prove(
    cases: Annotated[list[str], typer.Argument(metavar="CASE...", help=_CASE_HELP)],
    witness: Annotated[Path | None, typer.Option(metavar="F.npz", help="Save a counterexample here.")] = None,
    smt: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the obligations here as SMT-LIB.")] = None,
    timeout: Annotated[float, typer.Option(metavar="S", help="Seconds per case before 'undecided'.")] = 300,
    arch: Arch = None,
    as_json: AsJson = False,
) -> None:
    """Prove a case's claim for all inputs, or find one that breaks it."""
    with _reported(as_json):
        from .prove import prove_cases

        raise typer.Exit(prove_cases(cases, witness, smt, timeout, arch, as_json))


@cli.command()
def conform(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Recorded cases and ACVP files, or folders. [default: built-in suite]"
        ),
    ] = None,
    backend: BackendName = "emulator",
    method: Annotated[str, typer.Option(metavar="M", help="Whose kernels do the ring arithmetic.")] = "ml-cube",
    arch: Arch = None,
    as_json: AsJson = False,
) -> None:
    """Check a back end against hardware recordings and known answers."""
    with _reported(as_json):
        from .conform import check_conformance

        raise typer.Exit(check_conformance(paths or [], backend, method, arch, as_json))


def main() -> None:
    cli(prog_name="warpproof")
