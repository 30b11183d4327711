"""Chooses the launches to capture, and checks each case by running it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from typing import Any

import tomlkit

from .....model.errors import Fault, InputError
from .....model.execution.launch import BoundLaunch
from ....cases.case_file import load_case
from ....compilers.nvidia.flags import CompilerFlags, read_flags
from ....devices.backend import Emulator
from ....files import explained, protecting_inputs, write_text
from ....running import choose_inputs
from ..host.building import NvccCommand
from ..launching import Launcher
from ..memory.timelines import Operation
from ..modules import Function, Unit
from .arguments import Number, Signatures, members
from .recording import RecordedLaunch, Recording, UncapturableError
from .writing import CaseWriter

_MOST_OF_A_KERNEL = 16
_PTX_FILE = "kernel.ptx"


def _relative(path: Path | str, folder: Path) -> str:
    return Path(os.path.relpath(path, folder.resolve())).as_posix()


def _compiler_flags(command: NvccCommand) -> CompilerFlags:
    """Those that a case takes. The others are for the linker, or name files."""
    kept, words = [], list(command.words)
    while words:
        for length in (1, 2):
            with suppress(InputError):
                read_flags(words[:length], Path(), with_environment=False)
                kept += words[:length]
                break
        else:
            length = 1
        del words[:length]
    return read_flags(kept, Path(), with_environment=False)


class Capturer:
    def __init__(self, launcher: Launcher, program: Path, command: NvccCommand, folder: Path) -> None:
        self._launcher, self._device, self._command, self._folder = launcher, launcher.device, command, folder
        self._signatures = Signatures(self._device, program)
        self._chosen = self._device.settings.captured_launches
        self._recording = Recording()
        self._seen: set[Hashable] = set()
        self._counts: Counter[Function] = Counter()

    def run(self, function: Function, launch: BoundLaunch, operation: Operation) -> None:
        """A launch that faults is captured too, so that it can be stepped."""
        try:
            self._launcher.run(function, launch, operation)
        except Fault:
            self._recording.has_faulted = True
            self._capture(function, launch, operation, is_wanted=True)
            raise
        self._capture(function, launch, operation)

    def finish(self) -> None:
        launches = self._device.launches
        if not launches or (self._chosen and launches < self._chosen[-1]):
            raise InputError(f"--capture: the program ended after {launches} launches, so there is nothing to write")

    def _is_new(self, recorded: RecordedLaunch) -> bool:
        """Launches are alike if they differ only in which allocations they get, and where in those."""
        _, function, launch, arguments = recorded
        passed = tuple(m if isinstance(m, Number) else m.tensor_map for each in arguments for m in members(each))
        if (
            likeness := (function, launch.grid, launch.block, launch.cluster, launch.shared_bytes, passed)
        ) in self._seen:
            return False
        if self._counts[function] == _MOST_OF_A_KERNEL:
            self._device.note(
                f"only {_MOST_OF_A_KERNEL} launches of {function.name} are captured: choose others with --launches"
            )
            return False
        self._seen.add(likeness)
        self._counts[function] += 1
        return True

    def _capture(self, function: Function, launch: BoundLaunch, operation: Operation, is_wanted: bool = False) -> None:
        device, chosen = self._device, self._chosen
        if chosen and device.launches not in chosen:
            return
        recorded = RecordedLaunch(
            device.describe(operation), function, launch, self._signatures.arguments(function, launch)
        )
        if not (chosen or is_wanted or self._is_new(recorded)):
            return
        try:
            self._recording.add(recorded, self._launcher.memory)
            if chosen and device.launches < chosen[-1] and not is_wanted:
                return
            first = chosen[0] if chosen else device.launches
            numbers = f"{first:03}" if first == device.launches else f"{first:03}-{device.launches:03}"
            name = re.sub(r"\W+", "_", self._recording.launches[0].function.name, flags=re.ASCII)
            self._write(self._folder / f"{numbers}-{name[:80]}")
        except UncapturableError as error:
            if chosen:
                raise InputError(f"--capture cannot make one case of those launches: {error}") from None
            device.note(f"not captured: {error}")
        self._recording = Recording()

    def _source_keys(self, units: list[Unit], folder: Path) -> dict[str, Any]:
        flags, sources = _compiler_flags(self._command), [_relative(unit.image.source, folder) for unit in units]
        defines = tomlkit.inline_table()
        defines.update({name: value for name, value in flags.macros.items() if value is not None})
        keys = {
            "source": sources if len(sources) > 1 else sources[0],
            "compiler": "nvcc",
            "include": [_relative(each, folder) for each in flags.folders + flags.system_folders],
            "defines": defines,
            "flags": flags.common + [f"--pre-include={Path(header).resolve()}" for header in flags.headers],
        }
        return {key: value for key, value in keys.items() if value}

    def _builds(self, folder: Path) -> Iterator[dict[str, Any]]:
        """The user's own source is best. The program's PTX serves where that is not at hand, or builds otherwise."""
        functions = (recorded.function for recorded in self._recording.launches)
        units = list(dict.fromkeys(unit for each in functions for unit in each.binary.linked_with(each.unit)))
        if len(units) == 1:
            write_text(folder / _PTX_FILE, units[0].image.ptx)
        if self._command.sources and all(Path(unit.image.source).is_file() for unit in units):
            yield self._source_keys(units, folder)
        if len(units) == 1:
            yield {"source": _PTX_FILE}

    def _write(self, folder: Path) -> None:
        device, recording, complaint = self._device, self._recording, "its kernels come from several files"
        shadows = {
            (each.binary, each.symbol): address - device.process.base for address, each in device.variables.items()
        }
        types = {
            variable: self._signatures.types.variable(shadows.get((recorded.function.binary, variable.name), 0))
            for recorded in recording.launches
            for variable in recorded.function.variables
        }
        with explained("write", folder):
            folder.mkdir(parents=True)
        device.settings.on_progress(f"writing {folder}", 0, 0)
        try:
            for keys in self._builds(folder):
                writer = CaseWriter(recording, types)
                keys["arch"] = device.architecture.name
                writer.write(folder, keys | ({"lockstep": True} if device.settings.assumes_lockstep else {}))
                if (complaint := self._complaint(folder, writer)) is None:
                    return device.settings.on_case(folder)
            raise UncapturableError(f"as a case, {recording.launches[0].description} does not do the same: {complaint}")
        except BaseException:
            rmtree(folder)
            raise

    def _complaint(self, folder: Path, writer: CaseWriter) -> str | None:
        """Faults are the case's to report, and a result that depends on the schedule is marked as such."""
        try:
            with protecting_inputs():
                case = load_case(folder)
                outputs = Emulator(case.architecture()).run(case, choose_inputs(case)[0])
        except Fault as fault:
            return None if self._recording.has_faulted or self._device.faults else str(fault)
        except InputError as error:
            return str(error)
        if self._recording.has_faulted or outputs.caveats:
            return None
        differing = (name for name, array in writer.results.items() if outputs[name].tobytes() != array.tobytes())
        return next((f"{name} differs" for name in differing), None)
