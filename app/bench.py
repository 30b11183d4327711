"""`warpproof bench`."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial

from ..verify.benchmarks import (
    AMX_BATCHES,
    Measurement,
    WrongOutputError,
    describe_host,
    measure,
    measure_amx,
    workloads,
)
from .terminal import Exit, progress, say, say_json, say_outcome


def _row(measurement: Measurement) -> str:
    return (
        f"{measurement.name:<26}{measurement.warp_instructions:>13,}{1000 * measurement.median_seconds:>11.1f}"
        f"{1000 * measurement.best_seconds:>9.1f}{measurement.warp_instructions_per_second / 1e6:>9.2f}"
        f"{measurement.peak_bytes / 1e6:>9.1f}  {measurement.checked_against}"
    )


def run_benchmarks(runs: int, as_json: bool) -> Exit:
    try:
        with progress() as report:
            measurements = [measure(workload, runs, partial(report, workload.name)) for workload in workloads()]
            products = [measure_amx(batch, runs, partial(report, "Apple AMX")) for batch in AMX_BATCHES]
    except WrongOutputError as error:
        if as_json:
            say_json({"failed": str(error)})
        else:
            say_outcome("failed", str(error))
        return Exit.WRONG
    if as_json:
        rows = [asdict(m) | {"warp_instructions_per_second": m.warp_instructions_per_second} for m in measurements]
        results = {"benchmarks": rows, "amx_products": list(map(asdict, products))}
        say_json({"backend": "emulator", "host": describe_host(), "runs": runs} | results)
        return Exit.OK
    say(f"{'workload':<26}{'instructions':>13}  median ms  best ms    M / s  peak MB  checked against", "bold")
    say("\n".join(map(_row, measurements)))
    say(f"{'one product modulo x^n - 1':<39}  median ms  best ms", "bold")
    for product in products:
        say(f"{product.name:<39}{1000 * product.median_seconds:>11.2f}{1000 * product.best_seconds:>9.2f}")
    say(f"Warp instructions and processor time, with fault checks on, over {runs} runs. {describe_host()}.", "dim")
    return Exit.OK
