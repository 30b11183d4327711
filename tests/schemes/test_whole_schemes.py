"""ML-KEM and ML-DSA with every step in a kernel, against the schemes in Python, which the peer libraries check."""

from hashlib import shake_128
from itertools import count

import numpy as np
import pytest

from warpproof.backends import open_backend, run
from warpproof.kernels.whole import FUSED, PATHS, STAGED
from warpproof.model import Fault, UnsupportedError
from warpproof.schemes import MlDsa, MlKem
from warpproof.schemes.mldsa import coding, whole
from warpproof.schemes.mlkem.whole import MlKemKernels
from warpproof.schemes.packing import byte_rows, pack, unpack
from warpproof.verify.conformance import Status
from warpproof.verify.conformance.vectors.known_answers import ACCUMULATED_DIGESTS, MANY_ROUNDS, check_accumulated

from .batches import assert_keeps_its_secrets, changed, draws, outcome, with_edit

KEM, DSA = "ML-KEM-768", "ML-DSA-44"
each_path = pytest.mark.parametrize("path", PATHS)


def levels(kind, quick):
    """One level in the emulator, and all of them on a GPU or with -m slow."""
    emulated = [pytest.param(n, "emulator", marks=() if n == quick else pytest.mark.slow) for n in kind.PARAMETER_SETS]
    real = [pytest.param(name, "gpu", marks=pytest.mark.gpu) for name in kind.PARAMETER_SETS]
    return pytest.mark.parametrize(("name", "backend"), emulated + real, indirect=["backend"])


def rho_that_needs_a_fourth_block():
    def kept(rho):
        return (unpack(byte_rows([shake_128(rho + bytes(2)).digest(504)], 504), 12) < 3329).sum()

    return next(rho for rho in (number.to_bytes(32) for number in count()) if kept(rho) < 256)


@pytest.mark.long
@each_path
@levels(MlKem, KEM)
def test_ml_kem_agrees_and_a_bad_key_fails_alone(name, backend, path):
    ours, plain = MlKem(name, backend, path), MlKem(name)
    seeds, ms = draws(1, *[64] * 6), draws(2, *[32] * 6)
    keys = ours.keygen(seeds=seeds)
    assert keys == plain.keygen(seeds=seeds)
    eks, dks = map(list, zip(*keys))
    ciphertexts = [sent.ciphertext for sent in plain.encaps(eks, seeds=ms)]

    largest, too_large = (pack(np.array([0, value]), 12).tobytes() for value in (3328, 3329))
    eks[1], eks[2] = eks[1][:-35] + too_large + eks[1][-32:], largest + eks[2][3:]
    eks[3], eks[4] = eks[3][:-1], eks[4][:-32] + rho_that_needs_a_fourth_block()
    results, flaws = outcome(ours.encaps, eks, seeds=ms)
    assert (results, flaws) == outcome(plain.encaps, eks, seeds=ms)
    assert list(flaws) == [1, 3] and [result is None for result in results] == [i in flaws for i in range(6)]

    dks[1], dks[2] = changed(dks[1], -33), b"\xff" * 3 + dks[2][3:]
    ciphertexts[3], ciphertexts[4] = changed(ciphertexts[3], 0), changed(ciphertexts[4], -1, 0x10)
    results, flaws = outcome(ours.decaps, dks, ciphertexts)
    assert (results, flaws) == outcome(plain.decaps, dks, ciphertexts) and list(flaws) == [1]


def forgeries(p, signature):
    """One for each way in which verification can refuse."""
    hints, ends = p.hint_start, p.hint_start + p.omega
    swapped = signature[:hints] + signature[hints : hints + 2][::-1] + signature[hints + 2 :]
    padded = signature[: ends - 1] + b"\1" + signature[ends:]
    beyond = signature[:-1] + bytes([p.omega + 1])
    return [changed(signature, 0), changed(signature, hints - 9), swapped, padded, beyond, signature + b"\0"]


@each_path
@levels(MlDsa, DSA)
@pytest.mark.long
def test_ml_dsa_agrees_and_a_bad_key_fails_alone(name, backend, path):
    ours, plain = MlDsa(name, backend, path), MlDsa(name)
    seeds = draws(3, 32, 32)
    keys = ours.keygen(seeds=seeds)
    assert keys == plain.keygen(seeds=seeds)
    (pk, sk), (other_pk, other_sk) = keys

    # With tr, 71 and 72 bytes end just before and just at the end of a block.
    messages, rnds = draws(4, 0, 71, 72, 300, 1), draws(5, *[32] * 5)
    sks = [sk, other_sk, sk, sk, sk[:128] + b"\xff" + sk[129:]]
    signatures, flaws = outcome(ours.sign_internal, sks, messages, seeds=rnds)
    assert (signatures, flaws) == outcome(plain.sign_internal, sks, messages, seeds=rnds) and list(flaws) == [4]

    forged = forgeries(MlDsa.PARAMETER_SETS[name], signatures[0])
    pks = [pk, other_pk, pk, pk, other_pk] + [pk] * len(forged)
    verdicts = ours.verify_internal(
        pks, messages[:4] + [b""] * (1 + len(forged)), signatures[:4] + signatures[:1] + forged
    )
    assert verdicts == [True] * 4 + [False] * (1 + len(forged))


@each_path
@levels(MlDsa, None)
def test_signers_take_turns_and_give_up(name, backend, path, monkeypatch):
    """One block has more messages than slots. A t0 at its extremes is refused for its hints and its norm."""
    monkeypatch.setattr(whole, "_RESIDENT_BLOCKS", 1)
    monkeypatch.setattr(coding, "MOST_ATTEMPTS", 32)
    ours, plain, p = MlDsa(name, backend, path), MlDsa(name), MlDsa.PARAMETER_SETS[name]
    ((pk, sk),) = plain.keygen(seeds=draws(6, 32))
    extreme = np.random.default_rng(0).choice([0, 8191], p.rows * 256).astype(np.int32)
    sks, mus = [sk] * 39 + [sk[: p.t0_start] + pack(extreme, 13).tobytes()], draws(7, *[64] * 40)
    signatures, flaws = outcome(ours.sign_mu, sks, mus, deterministic=True)
    assert (signatures, flaws) == outcome(plain.sign_mu, sks, mus, deterministic=True)
    assert all(ours.verify_mu([pk] * 39, mus[:39], signatures[:39]))


@each_path
@levels(MlDsa, None)
def test_a_response_just_too_large_is_refused(name, backend, path, monkeypatch):
    """A signer with a smaller beta makes signatures that are right in all but the norm of z."""
    p, lax = MlDsa.PARAMETER_SETS[name], MlDsa(name)
    ((pk, sk),), mus = lax.keygen(seeds=draws(8, 32)), draws(9, *[64] * 12)
    with monkeypatch.context() as patched:
        patched.setattr(type(p), "beta", p.beta // 2)
        signatures = lax.sign_mu([sk] * 12, mus, deterministic=True)
    verdicts = MlDsa(name, backend, path).verify_mu([pk] * 12, mus, signatures)
    assert verdicts == MlDsa(name).verify_mu([pk] * 12, mus, signatures) and set(verdicts) == {True, False}


def secret_decapsulation(path, name=KEM):
    kem = MlKem(name)
    ((ek, dk),) = kem.keygen(seeds=draws(10, 64))
    ((key, ciphertext),) = kem.encaps([ek], seeds=draws(11, 32))
    inputs = {"dk": byte_rows([dk] * 2, len(dk)), "c": byte_rows([ciphertext, changed(ciphertext, 5)], len(ciphertext))}
    return MlKemKernels(MlKem.PARAMETER_SETS[name], path).decaps(2, marks_secrets=True), inputs, key


@pytest.mark.long
@pytest.mark.parametrize("path", [STAGED, FUSED])
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n == KEM else pytest.mark.slow) for n in MlKem.PARAMETER_SETS]
)
def test_decapsulation_keeps_its_secrets(name, path):
    assert_keeps_its_secrets(*secret_decapsulation(path, name))


@pytest.mark.parametrize(
    ("path", "file", "old", "new", "role"),
    [
        (STAGED, "reencryption.cuh", "Halves is_forged", "if (differences) return;\nHalves is_forged", "branch"),
        pytest.param(
            FUSED,
            "mlkem/kpke.cuh",
            "decompress<1>(m)",
            "decompress<1>(ek.t_hat[0] + (m[0] & 1))",
            "address",
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.long
def test_a_planted_leak_is_caught(tmp_path, path, file, old, new, role):
    case, inputs, _ = secret_decapsulation(path, "ML-KEM-512")
    with pytest.raises(Fault, match=f"secret leak: the {role}"):
        run(with_edit(case, tmp_path, file, old, new), inputs)


def test_an_older_architecture_is_refused():
    with pytest.raises(UnsupportedError, match="need sm_80"):
        MlKem(KEM, open_backend("emulator", "sm_75"), STAGED).keygen()


@pytest.mark.gpu
@each_path
@pytest.mark.parametrize("name", ACCUMULATED_DIGESTS)
def test_ten_thousand_rounds(gpu, name, path):
    scheme = (MlKem if "KEM" in name else MlDsa)(name, gpu, path)
    assert check_accumulated(scheme, MANY_ROUNDS).status is Status.PASSED
