"""What the benchmark checks and counts. Times are not asserted."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from math import ceil
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.backends.devices.emulating_driver import EmulatingDriver
from warpproof.app.cli import cli
from warpproof.app.results import benchmarks
from warpproof.backends.devices.backend import Emulator
from warpproof.backends.devices.gpu import Gpu
from warpproof.benchmarks import calls, methods, whole_schemes, workloads
from warpproof.benchmarks.emulator import WrongOutputError, measure, ntt_workload, product_workload
from warpproof.benchmarks.lac_workloads import lac_workloads
from warpproof.model.architectures import find_architecture
from warpproof.schemes import open_scheme, reencryption
from warpproof.schemes.mlkem import algorithms as kyber
from warpproof.schemes.mlkem import kpke
from warpproof.schemes.scabbard import algorithms as scabbard
from warpproof.schemes.scabbard import rounding


def invoke(monkeypatch, chosen, *options):
    monkeypatch.setattr(benchmarks, "workloads", lambda: chosen)
    return CliRunner().invoke(cli, ["bench", "--runs", "1", *options])


def with_one_input_changed(workload):
    name, array = next(iter(workload.inputs.items()))
    changed = array.copy()
    changed.flat[5] = 1
    return replace(workload, inputs=workload.inputs | {name: changed})


def test_the_product_has_the_bits_of_an_h100():
    assert measure(product_workload(), 1).warp_instructions > 3 * 16**3


@pytest.mark.parametrize("make", [product_workload, lambda: ntt_workload(2)])
def test_a_wrong_output_is_not_timed(make):
    with pytest.raises(WrongOutputError):
        measure(with_one_input_changed(make()), 1)


def test_the_report(monkeypatch):
    one, eight = json.loads(invoke(monkeypatch, [ntt_workload(1), ntt_workload(8)], "--json").stdout)["benchmarks"]
    assert eight["warp_instructions"] == 8 * one["warp_instructions"] and eight["peak_bytes"] > 8 * 512
    assert "ML-KEM NTT, 1 warp" in invoke(monkeypatch, [ntt_workload(1)]).stdout


def test_a_wrong_output_fails_the_command(monkeypatch):
    result = invoke(monkeypatch, [with_one_input_changed(ntt_workload(1))])
    assert result.exit_code == 1 and "failed: ML-KEM NTT, 1 warp" in result.stdout


class EmulatedGpu(Emulator, Gpu):
    """Every run takes a second, and its transfers another."""

    def time(self, kernel, launches, runs, setup=0, transfers=False):
        return [2.0 if transfers else 1.0] * runs


def test_each_method_stands_beside_its_baseline_and_its_paper(monkeypatch):
    rows = [row for row in methods.COMPARISONS if row.case in ("sable-scabbard", "espada-toeplitz")]
    monkeypatch.setattr(methods, "COMPARISONS", rows)
    monkeypatch.setattr(methods, "BATCH_BYTES", 40_000)
    sable, espada = methods.time_methods(EmulatedGpu(), 1)
    assert (sable.per_second, sable.baseline_per_second, espada.per_second) == (2, 31, 156)
    monkeypatch.setattr(benchmarks, "open_backend", lambda _: EmulatedGpu())
    assert "6.47 on RTX 3060 Ti" in invoke(monkeypatch, [], "--backend", "gpu", "--only", "methods").stdout


def test_a_method_is_left_out_on_a_gpu_that_lacks_its_instructions(monkeypatch):
    monkeypatch.setattr(methods, "COMPARISONS", [row for row in methods.COMPARISONS if row.case == "lac512-wgmma"])
    monkeypatch.setattr(methods, "instances_per_second", lambda *_: 1.0)
    assert [rate.case for rate in methods.time_methods(EmulatedGpu(), 1)] == ["lac512-wgmma"]
    assert not list(methods.time_methods(EmulatedGpu(find_architecture("sm_80")), 1))


def test_a_wrong_output_of_a_gpu_is_not_timed(monkeypatch):
    class Wrong(EmulatedGpu):
        def launch(self, *arguments):
            outcome = super().launch(*arguments)
            outcome.outputs["c"][-1, 3] ^= 1
            return outcome

    monkeypatch.setattr(methods, "BATCH_BYTES", 10_000)
    with pytest.raises(WrongOutputError, match="from instance 6"):
        methods.instances_per_second("sable-toeplitz", Wrong(), 1)


@pytest.mark.long
def test_a_scheme_stands_beside_the_ceilings_of_the_same_run(monkeypatch):
    for name, value in {
        "KEM_BATCHES": (2,),
        "PERMUTING_THREADS": 5,
        "COPYING_THREADS": 100,
        "_PERMUTATIONS": 2,
        "CALLED_SCHEME": None,
    }.items():
        monkeypatch.setattr(whole_schemes, name, value)
    monkeypatch.setattr(benchmarks, "open_backend", lambda _: EmulatedGpu())
    report = benchmarks.benchmark_report("gpu", 1, lambda *_: None, ["ML-KEM-768"])
    assert report["ceilings"] == [{"permutations_per_second": 10, "bytes_per_second": 3200}]
    encaps = report["schemes"][1]
    assert (encaps["operation"], encaps["batch"], encaps["seconds_with_transfers"]) == ("encaps", 2, 2)
    assert encaps["keccak_share"] == 2 * 44 / 10 and encaps["copy_share"] == 2 * (1184 + 32 + 1088 + 32 + 1) / 3200
    assert benchmarks.benchmark_tables(report)[0][1][1][:4] == ["ML-KEM-768 encaps", "staged", "2", "1000.000"]


@pytest.mark.slow
def test_calls_from_python_follow_the_kernels_rate(monkeypatch):
    """The kernels take 2 ms by the stand-in's events, and a call 8 ms by this clock."""
    EmulatingDriver(monkeypatch)
    monkeypatch.setattr(whole_schemes, "KEM_BATCHES", (2,))
    monkeypatch.setattr(calls, "perf_counter", count(step=0.008).__next__)
    monkeypatch.setattr(Gpu, "time", lambda *_, **__: [0.002])
    timings = list(whole_schemes.time_scheme("ML-KEM-768", Gpu(), 1, whole_schemes.Ceilings(1, 1)))
    assert [each.kernel_share for each in timings] == [None, *[pytest.approx(0.25)] * 3] * 3
    ((_, rows, _),) = benchmarks.benchmark_tables({"schemes": list(map(asdict, timings))})
    assert [row[:4] for row in rows[4:8]] == [
        ["ML-KEM-768 encaps", "staged", "2", "2.000"],
        ["ML-KEM-768 encaps", "staged, from Python: device arrays", "2", "8.000"],
        ["ML-KEM-768 encaps", "staged, from Python: numpy arrays", "2", "8.000"],
        ["ML-KEM-768 encaps", "staged, from Python: lists of bytes", "2", "8.000"],
    ]


@pytest.mark.long
@pytest.mark.parametrize("operation", ["keygen", "encaps", "decaps"])
def test_a_call_is_timed_in_each_form_unless_it_is_wrong(monkeypatch, operation):
    EmulatingDriver(monkeypatch)
    kem, arrays = open_scheme("LAC128", "gpu"), dict.fromkeys(["seed", "m"], np.zeros((1, 32), np.uint8))
    arrays["ek"], arrays["dk"], _ = kem.arrays.keygen(seeds=arrays["seed"])
    arrays["key"], arrays["c"], _ = kem.arrays.encaps(arrays["ek"], seeds=arrays["m"])
    assert list(dict(calls.time_calls(kem, operation, arrays, 1))) == [
        "device arrays",
        "numpy arrays",
        "lists of bytes",
    ]
    arrays[name := "dk" if operation == "keygen" else "key"][0, -1] ^= 1
    with pytest.raises(WrongOutputError, match=f"{operation} on device arrays: {name} differs"):
        list(calls.time_calls(kem, operation, arrays, 1))


@pytest.mark.long
def test_a_scheme_that_is_wrong_in_one_instance_is_not_timed():
    class Wrong(EmulatedGpu):
        def launch(self, kernel, *arguments):
            outcome = super().launch(kernel, *arguments)
            if "c" in outcome.outputs:
                outcome.outputs["c"][1, 3] ^= 1
            return outcome

    with pytest.raises(WrongOutputError, match="decaps: key differs"):
        workloads.kem_workloads("ML-KEM-768", Wrong(), 5)


@pytest.mark.long
def test_lac_stands_beside_its_paper(monkeypatch):
    monkeypatch.setattr(whole_schemes, "KEM_BATCHES", (4,))
    timings = whole_schemes.time_scheme("LAC128", EmulatedGpu(), 1, whole_schemes.Ceilings(1, 1))
    ((_, rows, _),) = benchmarks.benchmark_tables({"schemes": list(map(asdict, timings))})
    assert {row[0]: row[-1] for row in rows} == {
        "LAC128 keygen": "4.01 on V100",
        "LAC128 encrypt": "15.5 on V100",
        "LAC128 decrypt": "49.7 on V100",
        "LAC128 keygen, already sampled": "",
        "LAC128 encrypt, already sampled": "",
    }


@pytest.mark.long
def test_a_lac_that_is_wrong_in_one_instance_is_not_timed():
    class Wrong(EmulatedGpu):
        def launch(self, kernel, *arguments):
            outcome = super().launch(kernel, *arguments)
            if "c" in outcome.outputs:
                outcome.outputs["c"][2, 3] ^= 128
            return outcome

    with pytest.raises(WrongOutputError, match="more errors than the code corrects"):
        lac_workloads("LAC128", Wrong(), 4)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "paths"), [("Kyber512", 3), ("LightSable", 2), ("Florete-KEX", 2)])
def test_every_staged_method_is_timed(monkeypatch, name, paths):
    """The two-phase transforms need a batch of eight."""
    monkeypatch.setattr(whole_schemes, "KEM_BATCHES", (1, 8))
    timings = list(whole_schemes.time_scheme(name, EmulatedGpu(), 1, whole_schemes.Ceilings(1, 1)))
    assert len({(each.operation, each.path) for each in timings if each.batch == 8}) == 3 * paths
    assert len({(each.operation, each.path) for each in timings if each.batch == 1}) == 3 * 2


@pytest.mark.parametrize("name", ["ML-KEM-768", "Kyber512", "Sable", "Florete-KEX"])
def test_the_permutations_are_those_of_the_hashes_that_python_takes(monkeypatch, name):
    taken = []

    def counting(hash_function, rate):
        def digest(data, *length):
            taken.append(len(data) // rate + ceil(max([1, *length]) / rate))
            return hash_function(data).digest(*length)

        return lambda data: SimpleNamespace(digest=partial(digest, data))

    rates = {"sha3_256": 136, "sha3_512": 72, "shake_128": 168, "shake_256": 136}
    for module in (kpke, kyber, reencryption, rounding, scabbard):
        for function in rates.keys() & vars(module).keys():
            monkeypatch.setattr(module, function, counting(getattr(hashlib, function), rates[function]))

    def counted(operation, *arguments, **options):
        taken.clear()
        (result,) = operation(*arguments, **options)
        return result, sum(taken)

    kem = open_scheme(name)
    # Python hashes the key twice in a decapsulation, since its check is apart from the rest.
    monkeypatch.setattr(kem, "_dk_status", lambda _: 0)
    (ek, dk), keygen = counted(kem.keygen, seeds=[bytes(sum(kem.keygen_draws))])
    (_, ciphertext), encaps = counted(kem.encaps, [ek], seeds=[bytes(32)])
    # ML-KEM's host code hashes for a rejection only if there is one. Round 3's hashes the ciphertext again then.
    _, decaps = counted(kem.decaps, [dk], [bytes(len(ciphertext)) if name.startswith("ML") else ciphertext])
    assert workloads.kem_permutations(name) == {"keygen": keygen, "encaps": encaps, "decaps": decaps}


@pytest.mark.parametrize(
    ("name", "message"), [("ML-KEM-786", "ML-KEM-768"), ("methods", "add --backend gpu"), ("wmma-128", "wmma-1280")]
)
def test_a_choice_of_benchmarks_is_checked(monkeypatch, name, message):
    result = invoke(monkeypatch, [], "--only", name)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.gpu
def test_a_gpu_is_timed(gpu):
    assert methods.instances_per_second("sable-toeplitz", gpu, 3) > 0
