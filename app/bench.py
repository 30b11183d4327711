"""`warpproof bench`."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial

from ..backends.backend import Emulator
from ..backends.gpu import Gpu
from ..backends.native import NativeAmx
from ..backends.running import open_backend
from ..model.errors import InputError
from ..verify import amx_timings, gpu_timings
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

_RUNS, _AMX_ROUNDS = 9, 10_000


def _row(measurement: Measurement) -> str:
    return (
        f"{measurement.name:<26}{measurement.warp_instructions:>13,}{1000 * measurement.median_seconds:>11.1f}"
        f"{1000 * measurement.best_seconds:>9.1f}{measurement.warp_instructions_per_second / 1e6:>9.2f}"
        f"{measurement.peak_bytes / 1e6:>9.1f}  {measurement.checked_against}"
    )


def _bench_emulator(runs: int, as_json: bool) -> None:
    with progress() as report:
        measurements = [measure(workload, runs, partial(report, workload.name)) for workload in workloads()]
        products = [measure_amx(batch, runs, partial(report, "Apple AMX")) for batch in AMX_BATCHES]
    if as_json:
        rows = [asdict(m) | {"warp_instructions_per_second": m.warp_instructions_per_second} for m in measurements]
        results = {"benchmarks": rows, "amx_products": list(map(asdict, products))}
        return say_json({"backend": "emulator", "host": describe_host(), "runs": runs} | results)
    say(f"{'workload':<26}{'instructions':>13}  median ms  best ms    M / s  peak MB  checked against", "bold")
    say("\n".join(map(_row, measurements)))
    say(f"{'one product modulo x^n - 1':<39}  median ms  best ms", "bold")
    for product in products:
        say(f"{product.name:<39}{1000 * product.median_seconds:>11.2f}{1000 * product.best_seconds:>9.2f}")
    say(f"Warp instructions and processor time, with fault checks on, over {runs} runs. {describe_host()}.", "dim")


def _bench_amx(device: NativeAmx, rounds: int, as_json: bool) -> None:
    with progress() as report:
        timings = amx_timings.time_products(device, rounds, report)
    if as_json:
        rows = [asdict(timing) | {"is_equivalent": timing.zero_minus_random.holds} for timing in timings]
        return say_json({"backend": device.name, "host": device.description, "runs": rounds, "timings": rows})
    say(f"{'product':<20}{'buffers':<13}{'ns':>10}{'cycles':>10}  zeros minus random, in cycles", "bold")
    for timing in timings:
        test = timing.zero_minus_random
        verdict = f"[{test.low:+.2f}, {test.high:+.2f}] {'within' if test.holds else 'not shown to be within'} a cycle"
        say(f"{timing.case:<20}{timing.layout:<13}{timing.nanoseconds:>10,.0f}{timing.cycles:>10,.0f}  {verdict}")
    say(f"Medians of {rounds:,} rounds of {amx_timings.CALLS} calls. {device.description}.", "dim")


def _bench_gpu(device: Gpu, runs: int, as_json: bool) -> None:
    with progress() as report:
        rates = gpu_timings.time_methods(device, runs, report)
    if as_json:
        return say_json(
            {"backend": device.name, "host": device.description, "runs": runs, "rates": list(map(asdict, rates))}
        )
    say(f"{'kernel':<37}{'M / s':>9}{'CUDA cores':>12}{'ratio':>7}  the paper", "bold")
    for rate in rates:
        paper = f"{rate.paper_per_second / 1e6:g} on {rate.paper_card}" if rate.paper_per_second else ""
        ratio = rate.per_second / rate.baseline_per_second
        say(
            f"{rate.case:<37}{rate.per_second / 1e6:>9.2f}{rate.baseline_per_second / 1e6:>12.2f}{ratio:>7.2f}  {paper}"
        )
    say(f"Transforms or ring products, data on the device; medians of {runs} runs. {device.description}.", "dim")


def run_benchmarks(backend: str, runs: int | None, as_json: bool) -> Exit:
    device = open_backend(backend)
    try:
        if isinstance(device, Emulator):
            _bench_emulator(runs or _RUNS, as_json)
        elif isinstance(device, NativeAmx):
            _bench_amx(device, runs or _AMX_ROUNDS, as_json)
        elif isinstance(device, Gpu):
            _bench_gpu(device, runs or _RUNS, as_json)
        else:
            raise InputError(f"there are no benchmarks for {backend}: `warpproof run` gives a case's cycles")
    except WrongOutputError as error:
        if as_json:
            say_json({"failed": str(error)})
        else:
            say_outcome("failed", str(error))
        return Exit.WRONG
    return Exit.OK
