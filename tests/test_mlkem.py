"""ML-KEM on the emulated kernels, against kyber-py."""

import random

import pytest
from kyber_py import ml_kem

from warpproof.schemes import InvalidInputError, MlKem, open_ring

PEERS = {"ML-KEM-512": ml_kem.ML_KEM_512, "ML-KEM-768": ml_kem.ML_KEM_768, "ML-KEM-1024": ml_kem.ML_KEM_1024}


@pytest.fixture(scope="module")
def kem():
    return MlKem("ML-KEM-512", open_ring("emulator"))


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


@pytest.mark.parametrize("name", PEERS)
def test_a_batch_agrees_with_kyber_py(name):
    ours, peer, rng = MlKem(name, open_ring("emulator")), PEERS[name], random.Random(name)
    seeds, messages = [rng.randbytes(64) for _ in range(5)], [rng.randbytes(32) for _ in range(5)]
    keys = ours.keygen(seeds=seeds)
    assert [tuple(pair) for pair in keys] == [peer.key_derive(seed) for seed in seeds]
    sent = ours.encaps([pair.ek for pair in keys], seeds=messages)
    assert [tuple(each) for each in sent] == [peer._encaps_internal(pair.ek, m) for pair, m in zip(keys, messages)]
    received = [flipped(each.ciphertext, 7) if index % 2 else each.ciphertext for index, each in enumerate(sent)]
    secrets = ours.decaps([pair.dk for pair in keys], received)
    assert secrets == [peer.decaps(pair.dk, ciphertext) for pair, ciphertext in zip(keys, received)]
    assert [secret == each.shared_secret for secret, each in zip(secrets, sent)] == [True, False, True, False, True]


def test_without_seeds_the_keys_are_fresh(kem):
    first, second = kem.keygen(2)
    assert first.ek != second.ek
    assert len({each.shared_secret for each in kem.encaps([first.ek, first.ek])}) == 2


def test_bad_keys_and_lengths_are_named(kem):
    ((ek, dk),) = kem.keygen(seeds=[bytes(64)])
    for call, message in [
        (lambda: kem.encaps([ek, b"\xff\xff" + ek[2:]]), "encapsulation key 1 has a coefficient"),
        (lambda: kem.encaps([ek[:-1]]), "800"),
        (lambda: kem.decaps([flipped(dk, 800)], [bytes(768)]), "does not match the hash"),
        (lambda: kem.decaps([dk], [bytes(767)]), "768"),
        (lambda: kem.keygen(seeds=[bytes(32)]), "64"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            call()
