import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from warpproof.backends.capture.programs.host import toolchain
from warpproof.backends.capture.programs.host.building import flags_for, link_folder
from warpproof.backends.capture.programs.running import run_program
from warpproof.backends.capture.programs.settings import Settings
from warpproof.model import SM_90

HERE = Path(__file__).parent


class Played(NamedTuple):
    output: str
    notes: list[str]
    result: object


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds a program of this folder once, as a user's own build would."""
    folder = tmp_path_factory.mktemp("programs")

    def build(name):
        if not (program := folder / name).exists():
            flags = [*flags_for(SM_90), "-L", link_folder(folder), "-lcuda"]
            subprocess.run([toolchain.nvcc(), *flags, HERE / f"{name}.cu", "-o", program], check=True)
        return program

    return build


@pytest.fixture
def play(capfd):
    def run(build, *arguments, arch=None, **settings):
        notes = []
        build = build if isinstance(build, list) else [build]
        result = run_program(build, arguments, arch, Settings(on_note=notes.append, **settings))
        return Played(capfd.readouterr().out, notes, result)

    return run
