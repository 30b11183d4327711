"""One interface over everything that can run a kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from numpy.typing import ArrayLike

from ..model.architectures import SM_90, Architecture
from ..model.execution.launch import Launch
from ..model.executor import execute
from ..model.words import Word
from .arguments import as_words, checked_arrays, make_launch
from .case import Case
from .compiled import CompiledKernel, compile_case
from .files import Arrays

Progress = Callable[[int, int], None]
"""Gets the units of work done and their total."""


class Backend(ABC):
    name: str
    architecture: Architecture
    description: str

    @abstractmethod
    def launch(self, kernel: CompiledKernel, launch: Launch, progress: Progress | None) -> Mapping[str, Word]:
        """The final words of each output buffer."""

    def run(
        self,
        case: Case,
        inputs: Mapping[str, ArrayLike],
        kernel: CompiledKernel | None = None,
        progress: Progress | None = None,
    ) -> Arrays:
        """Launches the case once. Pass `kernel` to compile it only once for many runs."""
        kernel = kernel or compile_case(case, self.architecture)
        arrays = checked_arrays(case.inputs, inputs, "the input")
        outputs = self.launch(kernel, make_launch(case, {name: as_words(a) for name, a in arrays.items()}), progress)
        return {output.name: outputs[output.name].view(output.dtype) for output in case.outputs}


class Emulator(Backend):
    name = "emulator"

    def __init__(self, architecture: Architecture = SM_90) -> None:
        self.architecture = architecture
        self.description = f"emulator ({architecture.name})"

    def launch(self, kernel: CompiledKernel, launch: Launch, progress: Progress | None) -> Mapping[str, Word]:
        return execute(kernel.program, launch, progress=progress).outputs
