"""A whole program with the emulator as its GPU."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ....model.architectures import Architecture
from ....model.errors import Fault, FaultKind, InputError
from . import api
from .crashes import explain_crash
from .device import Device
from .errors import Code, Refusal
from .host import driver_library, toolchain
from .host.building import NvccCommand, build_program, check_program, is_program
from .host.places import Places
from .host.process import BadAddress, Call, Ended, started
from .launching import Launcher
from .settings import Settings

_MOST_REGISTER_BYTES = 8 * 34
"""The general ones come first."""


@dataclass(frozen=True)
class ProgramResult:
    status: int
    """The program's exit code, or minus the number of the signal that ended it."""
    architecture: Architecture
    launches: int
    faults: tuple[Fault, ...]
    """Those that the run went past."""


class _Server:
    def __init__(self, device: Device) -> None:
        self.device, self._is_in_callback = device, False
        device.run_on_host = self._run_on_host

    def serve(self) -> None:
        """Until a function that we have started in the program returns."""
        device = self.device
        while (call := device.process.next_call()).name:
            device.call = call
            result = self._result(call)
            device.host_guard.update()
            device.process.answer(result)

    def _run_on_host(self, function: int, *words: int) -> None:
        device, call = self.device, self.device.call
        device.host_guard.update()
        device.process.start_function(function, *words)
        self._is_in_callback = True
        self.serve()
        device.call, self._is_in_callback = call, False

    def _result(self, call: Call) -> int:
        device = self.device
        try:
            if call.name == "crash":
                address, registers, size = call.words[:3]
                if fault := explain_crash(
                    device, address, device.process.read(registers, min(size, _MOST_REGISTER_BYTES))
                ):
                    raise fault
                device.note(f"the host code crashes{device.places.at(call.frames)}")
                return 0
            if self._is_in_callback and call.name.startswith(("cu", "__cuda")):
                raise Refusal(Code.NOT_PERMITTED, "a function that a stream runs on the host may not call CUDA")
            return api.serve(device)
        except Refusal as refusal:
            name = "a launch" if "LaunchKernel" in call.name else call.name.replace("device name", "a call")
            error = toolchain.error_text(refusal.code, is_name=True).decode()
            if name in driver_library.SERVED:
                error = driver_library.error_names()[refusal.code]
            device.note(f"{name}{device.places.at(call.frames)} returns {error}: {refusal.reason}")
            return refusal.code
        except BadAddress as error:
            detail = f"is given the address {error.args[0]:#x}, where the host has no memory"
            raise Fault(FaultKind.OUT_OF_BOUNDS, detail, device.place(call.frames), call.name) from None


def _run(
    program: Path,
    command: NvccCommand,
    arguments: Sequence[str],
    architecture: Architecture,
    settings: Settings,
    folder: Path,
) -> ProgramResult:
    libraries = toolchain.build_runtime(folder), driver_library.build(folder / driver_library.NAME)
    settings.on_start()
    with started(program, arguments, *libraries) as process, closing(Places(program, process.base)) as places:
        device = Device(process, places, architecture, settings)
        launcher, capturer = Launcher(device), None
        device.launch = launcher.run
        if settings.capture_folder:
            from .capturing.capturer import Capturer

            capturer = Capturer(launcher, program, command, settings.capture_folder)
            device.launch = capturer.run
        try:
            with suppress(Ended):
                _Server(device).serve()
        except (Fault, InputError):
            process.flush()
            raise
        status = process.child.wait()
        if device.has_unseen_text:
            device.note("a kernel's printf is lost, since the program ends without waiting for that kernel")
        if capturer:
            capturer.finish()
        return ProgramResult(status, architecture, device.launches, tuple(device.faults.values()))


def run_program(
    build: Sequence[str | Path],
    arguments: Sequence[str] = (),
    arch: str | None = None,
    settings: Settings | None = None,
) -> ProgramResult:
    """`build` is nvcc's files and options, or one program that is built already. Raises `Fault` at the first."""
    command, settings = NvccCommand.of(list(map(str, build))), settings or Settings()
    architecture = command.architecture(arch)
    toolchain.nvidia_runtime()
    if (cases := settings.capture_folder) and cases.exists() and (not cases.is_dir() or any(cases.iterdir())):
        raise InputError(f"--capture would write into {cases}, which is no empty folder: name another")
    with TemporaryDirectory() as folder:
        if command.words and is_program(program := Path(command.words[0])):
            if len(build) > 1:
                raise InputError(f"{program} is built already. Put its own arguments after --")
            check_program(program)
        else:
            settings.on_progress("building", 0, 0)
            program = build_program(command, architecture, Path(folder))
        return _run(program, command, arguments, architecture, settings, Path(folder))
