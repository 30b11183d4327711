"""The schemes' device functions against plain kernels, and those against other people's code."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from kyber_py.ml_kem import ML_KEM_768

from tests.kernels.oracles import expected
from warpproof.backends import random_inputs, run
from warpproof.kernels import CUDA_FOLDER, find_case
from warpproof.kernels.standards import STANDARD_CASES
from warpproof.verify import Verdict, prove
from warpproof.verify.mismatch import find_mismatch

FUNCTIONS = [name for name in STANDARD_CASES if not name.startswith(("keccak", "mlkem768"))]
PROVABLE = [name for name in STANDARD_CASES if name != "mldsa-pack-hints"]


def marked(names, quick, long):
    marks = dict.fromkeys(quick, ()) | dict.fromkeys(long, pytest.mark.long)
    assert marks.keys() <= set(names)
    return [pytest.param(name, marks=marks.get(name, pytest.mark.slow)) for name in names]


def check(case, inputs, wanted):
    """The plain kernel's outputs begin with what is wanted, and the kernel meets its claim."""
    plain = run(case.reference_case, inputs)
    for name, values in wanted.items():
        assert len(values) and plain[name].ravel()[: len(values)].tolist() == list(values), name
    assert find_mismatch(case, inputs, run(case, inputs), plain) is None


def as_array(string, dtype="uint8"):
    return np.frombuffer(string, dtype)


def varied_inputs(name, case):
    """Random inputs, and others where those would all be refused or all be kept."""
    yield (inputs := random_inputs(case, 0))
    if "sample" in name:
        yield {"given": np.where(np.arange(inputs["given"].size) % 6 < 3, 255, inputs["given"]).astype(np.uint8)}
    elif name.endswith("respond"):
        gamma2 = case.defines["GAMMA2"]
        for w, c_t0 in [(gamma2 + 999, -5), (gamma2 + 999, -2000), (8380416, gamma2 - 1), (gamma2, 0), (0, -gamma2)]:
            yield inputs | {"w": np.int32([w]), "y": np.int32([7]), "c_t0": np.int32([c_t0])}
    elif name.endswith("-pack-hints"):
        yield {"h": np.isin(np.arange(256), [9, 200])[None].astype(np.uint8)}
    elif name.endswith("unpack-hints"):
        for hints in ([7, 9, 8, 2, 3], [7, 0, 0, 0, 1], [9, 9, 8, 2, 3], [7, 9, 8, 1, 2]):
            yield {"signature": np.concatenate([inputs["signature"][:-8], np.uint8([*hints, 0, 0, 0])])}
    elif name.endswith("key-check"):
        yield {"ek": inputs["ek"] & 0x77}


@pytest.mark.parametrize(
    "name",
    marked(
        FUNCTIONS,
        ["shake128-thread"],
        ["sha3-512-warp", "mlkem-compress-10", "mldsa44-respond", "mldsa-unpack-hints"],
    ),
)
def test_a_plain_kernel_gives_what_another_implementation_does(name):
    case = find_case(name)
    for inputs in varied_inputs(name, case):
        check(case, inputs, expected(name, case.defines, inputs))


@pytest.mark.long
def test_the_plain_permutation_is_that_of_shake128():
    state = as_array(b"\x1f".ljust(167, b"\0") + b"\x80".ljust(33, b"\0"), "uint64")
    check(find_case("keccak-warp"), {"state": state}, {"permuted": as_array(hashlib.shake_128().digest(168), "uint64")})


def work(rho, noise_seed, *seeds):
    """What the stages before the arithmetic leave. `seeds` follow the samples."""
    entries = (ML_KEM_768.R.ntt_sample(ML_KEM_768._xof(rho, bytes([j]), bytes([i]))) for i, j in np.ndindex(3, 3))
    matrix = np.uint16([entry.coeffs for entry in entries]).tobytes()
    noise = (ML_KEM_768._prf(2, noise_seed, bytes([nonce])) for nonce in range(7))
    return as_array(b"".join([matrix, *noise, b"".join(seeds).ljust(160, b"\0")]), "uint16")


@pytest.mark.slow
def test_the_plain_stages_are_those_of_ml_kem_768():
    d, z, m, unused = bytes(range(32)), bytes(range(32, 64)), bytes(range(64, 96)), bytes(32)
    ek, dk = ML_KEM_768._keygen_internal(d, z)
    (rho, sigma), (key, c) = ML_KEM_768._G(d + b"\3"), ML_KEM_768._encaps_internal(ek, m)
    keys = {"ek": ek, "dk": dk[:-64] + unused + z}
    check(find_case("mlkem768-keygen"), {"seed": as_array(d + z), "work": work(rho, sigma, rho)}, keys)

    coins = ML_KEM_768._G(m + ML_KEM_768._H(ek))[1]
    given = {"ek": as_array(ek), "m": as_array(m), "work": work(rho, coins, key)}
    check(find_case("mlkem768-encaps"), given, {"key": key, "c": c, "status": [0]})

    decrypt, given = find_case("mlkem768-decrypt"), {"dk": as_array(dk), "c": as_array(c)}
    assert run(decrypt.reference_case, given)["work"][-96:-64].tobytes() == m
    check(decrypt, given, {})

    for sent in (c, c[:-1] + bytes([c[-1] ^ 1])):
        hashed = work(rho, coins, key, coins, m, ML_KEM_768._H(ek), ML_KEM_768._J(z + sent))
        given = {"dk": as_array(dk), "c": as_array(sent), "work": hashed}
        check(find_case("mlkem768-decaps"), given, {"key": ML_KEM_768._decaps_internal(dk, sent), "status": [0]})


@pytest.mark.parametrize("name", marked(PROVABLE, [], ["keccak-warp", "mlkem-compress-10", "mldsa-power2round"]))
def test_each_case_is_proved(name):
    result = prove(name, timeout=900)
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.long
def test_a_rounding_that_is_wrong_for_one_value_in_thousands_is_refuted(tmp_path):
    copy, case = shutil.copytree(CUDA_FOLDER, tmp_path / "cuda"), find_case("mldsa-power2round")
    file = copy / "whole" / "mldsa" / "mldsa_keygen.cu"
    file.write_text(file.read_text().replace("t + T0_MOST - 1 >>", "t + T0_MOST >>"))
    result = prove(replace(case, source=copy / "standards" / "mldsa_keygen.cu"))
    assert result.verdict is Verdict.REFUTED and result.witness["t"][0] % 8192 == 4096
