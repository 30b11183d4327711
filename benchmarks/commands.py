"""How long whole commands take on the cases in `launches`, from the start of Python to the checked claim."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from ..model.errors import InputError
from .emulator import WrongOutputError

LAUNCHES_FOLDER = Path(__file__).with_name("launches")
_STOPWATCH = Path(__file__).with_name("stopwatch.py")
_BAD_INPUT = 2


@dataclass(frozen=True)
class Command:
    name: str
    verb: str
    case: Path


COMMANDS = {
    key: Command(name, verb, LAUNCHES_FOLDER / folder)
    for key, name, verb, folder in [
        ("tiny-run", "run of a tiny case", "run", "tiny"),
        ("tiny-prove", "prove of a tiny case", "prove", "tiny"),
        ("one-warp", "one warp, a million instructions", "run", "one-warp"),
        ("tiled-384", "f32 product in shared tiles, 384^3", "run", "tiled-384"),
        ("ntt-64", "64-bit NTTs, 4,096 blocks of 512", "run", "ntt-64"),
        ("wmma-1280", "f16 WMMA product, 1280^3", "run", "wmma-1280"),
        ("wgmma-1280", "the same by wgmma and tensor copies", "run", "wgmma-1280"),
        ("wmma-4096", "f16 WMMA product, 4096^3", "run", "wmma-4096"),
    ]
}


@dataclass(frozen=True)
class CommandTiming:
    """Seconds are by the clock on the wall, except `processor_seconds`, which is the median over all cores."""

    name: str
    median_seconds: float
    best_seconds: float
    processor_seconds: float
    peak_bytes: int


def _checked_run(command: Command) -> dict[str, Any]:
    warpproof = [sys.executable, "-m", "warpproof.app", command.verb, str(command.case), "--json"]
    stopwatch = subprocess.run([sys.executable, "-I", _STOPWATCH, *warpproof], capture_output=True, check=True)
    run = json.loads(stopwatch.stdout)
    if run["status"] == _BAD_INPUT:
        raise InputError(f"{command.name}: {run['errors'].strip() or run['output'].strip()}")
    answer = json.loads(run["output"] or "{}")
    if not (answer.get("verdict") == "proved" or (answer.get("claim_holds") and answer.get("bit_exact"))):
        reason = answer.get("message") or answer.get("fault") or f"it ended with status {run['status']}"
        raise WrongOutputError(f"{command.name}: {reason}")
    return run


def time_command(command: Command, runs: int, progress: Callable[[int, int], None] = lambda *_: None) -> CommandTiming:
    """Each run must prove its claim, or be bit-exact and meet it. The first may have to compile."""
    results = []
    for done in range(runs):
        progress(done, runs)
        results.append(_checked_run(command))
    seconds, processor = ([result[key] for result in results] for key in ("seconds", "processor_seconds"))
    peak = max(result["peak_bytes"] for result in results)
    return CommandTiming(command.name, median(seconds), min(seconds), median(processor), peak)
