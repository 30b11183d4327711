"""Known answers that are small enough to ship: one digest for 100 rounds of each scheme."""

from __future__ import annotations

from hashlib import shake_128
from io import BytesIO

from ...schemes.kpke import Ring
from ...schemes.mlkem import MlKem
from .report import Check

ROUNDS = 100
# The method and the ML-KEM-768 digest are those of the tests of Go's crypto/mlkem. The other two digests were
# computed with the designers' code (pq-crystals/kyber at 4768bd37c02f), and kyber-py gives the same three.
ACCUMULATED_DIGESTS = {
    "ML-KEM-512": "86b1b4703b8ffef6f7f3290c6dbce4ad954498a0673ded401a94828e8c519a59",
    "ML-KEM-768": "1114b1b6699ed191734fa339376afa7e285c9e6acf6ff0177d346696ce564415",
    "ML-KEM-1024": "800018fec3e2723f73f1d657fe239b4d5d8782efaade297e8cd448e54cc2ac00",
}


def accumulated_digest(kem: MlKem, rounds: int = ROUNDS) -> str:
    """Each round makes a key, encapsulates to it, and decapsulates a random ciphertext, which is rejected."""
    sizes = (64, 32, kem.ciphertext_bytes)
    stream = BytesIO(shake_128().digest(rounds * sum(sizes)))
    seeds, messages, forgeries = zip(*([stream.read(size) for size in sizes] for _ in range(rounds)))
    eks, dks = zip(*kem.keygen(seeds=seeds))
    secrets, ciphertexts = zip(*kem.encaps(eks, seeds=messages))
    decapsulated = kem.decaps(dks * 2, ciphertexts + forgeries)
    # The digest takes the receiver's secret, so a sender who disagrees must spoil it.
    agreed = [ours if ours == theirs else b"" for ours, theirs in zip(decapsulated, secrets)]
    return shake_128(b"".join(map(b"".join, zip(eks, ciphertexts, agreed, decapsulated[rounds:])))).hexdigest(32)


def check_known_answer(name: str, ring: Ring) -> Check:
    actual, expected = accumulated_digest(MlKem(name, ring)), ACCUMULATED_DIGESTS[name]
    difference = None if actual == expected else f"the digest is {actual}, expected {expected}"
    return Check.of("built-in known answers", f"{name}, {ROUNDS} rounds", difference)
