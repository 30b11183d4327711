"""`triton_case`: one launch of a Triton kernel, as a case."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ....model.architectures import find_architecture
from ....model.errors import InputError, LimitError
from .arrays.storage import host_array
from .building import build_case, is_empty
from .case import TritonCase
from .driver import Driver, TritonLaunch
from .library import triton_module

DEFAULT_ARCH = "sm_80"


def triton_case(
    kernel: Any,
    grid: Sequence[int] | Callable[[dict[str, Any]], Sequence[int]],
    /,
    *args: Any,
    arch: str = DEFAULT_ARCH,
    config: Any = None,
    pointed_to: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> TritonCase:
    """The case of `kernel[grid](*args, **keywords)`, with copies of the numpy arrays or CPU tensors. Nothing runs.

    `config` picks one of an autotuner's configurations, by its number or as a `triton.Config`. By default it is the
    first that the autotuner would try and that fits `arch`. `pointed_to` names the arrays whose addresses are passed as
    integers, alone or in a table.
    """
    architecture, launches = find_architecture(str(arch)), list[TritonLaunch]()
    if not isinstance(pointed_to, Mapping | None):
        raise InputError('pointed_to must give each array a name, as in pointed_to={"a0": a0}')
    with Driver(architecture, 1, config, launches.append).installed():
        function = _jit_function(kernel)
        if not (callable(grid) or (isinstance(grid, tuple | list) and 1 <= len(grid) <= 3)):
            raise InputError(f"grid must be one to three numbers, as in (4,), or a function for them, not {grid!r}")
        with _explained(function):
            kernel[grid](*args, **keywords)
    if len(launches) != 1:
        raise InputError(
            f"{function.__name__} was launched {len(launches)} times by its decorators and hooks, not once"
        )
    if config is not None and launches[0].config is None:
        raise InputError(f"config has no effect, since {function.__name__} is not autotuned: leave it out")
    if is_empty(launches[0]):
        raise InputError(f"the grid of {function.__name__} is {launches[0].grid}, which has no block to run")
    targets = {name: host_array(f"pointed_to[{name!r}]", array) for name, array in (pointed_to or {}).items()}
    if taken := targets.keys() & set(function.arg_names):
        raise InputError(f"pointed_to has {min(taken)}, which is a parameter of {function.__name__}: use another name")
    case = build_case(launches[0], architecture, targets).case
    if unused := targets.keys() - case.views.keys() - {argument.name for argument in case.arguments}:
        raise InputError(f"pointed_to has {min(unused)}, but no int64 or uint64 argument holds an address in it")
    return case


def _jit_function(kernel: Any) -> Any:
    """Below any autotuner and heuristics."""
    runtime, function = triton_module("runtime"), kernel
    while isinstance(function, runtime.KernelInterface) and not isinstance(function, runtime.JITFunction):
        function = function.fn
    if not isinstance(function, runtime.JITFunction):
        raise InputError(
            f"{getattr(kernel, '__name__', kernel)!r} is not a triton.jit function. Pass the kernel itself, without "
            "its grid; to run a function that launches kernels, use emulate_triton"
        )
    return function


@contextmanager
def _explained(function: Any) -> Iterator[None]:
    """Triton reports wrong arguments by the errors of Python. The user's own grid, hooks and heuristics may too."""
    triton, name = triton_module(), function.__name__
    try:
        yield
    except triton.CompilationError as error:
        raise InputError(_describe(error, function)) from None
    except triton.OutOfResources as error:
        need = f"{error.required:,} of {error.name}, and the limit is {error.limit:,}"
        raise LimitError(f"{name} needs {need}: use smaller blocks, fewer stages or warps, or another arch") from None
    except InputError:
        raise
    except Exception as error:
        cause = str(error).replace("dynamic_func()", f"{name}()")
        raise InputError(f"Triton cannot launch {name}: {type(error).__name__}: {cause}") from error


def _describe(error: Any, function: Any) -> str:
    """Triton counts lines from a function's `def`, and chains an error for each call."""
    place = f"{Path(function.fn.__code__.co_filename).name}"
    if hasattr(error.node, "lineno"):
        lines = enumerate(function.raw_src, function.starting_line_number)
        place += f":{next(n for n, line in lines if line.lstrip().startswith('def ')) + error.node.lineno - 1}"
    while isinstance(error.__cause__, Exception):
        error = error.__cause__
    return f"{place}: Triton cannot compile {function.__name__}: {error}"
