"""`DescribedWords` against every place that a shared variable may have."""

import random

import numpy as np
import pytest

from tests.verify.prover.soundness.test_placement_fuzzing import OPERATIONS
from warpproof.model.domains.placement import Placement
from warpproof.model.domains.words import PLAIN, constant, is_plain
from warpproof.verify.prover.trusted.words import descriptors
from warpproof.verify.prover.trusted.words.descriptors import DescribedWords

REACH = 1 << 18
TILE = Placement("tile", "shared", REACH + 1024, 4096, 1024, 1024, 0, True)
OTHER = Placement("other", "shared", 2 * REACH + 6400, 512, 256, 256, 0, True)
NUMBERS = (0, 1, 4, 14, 16, 32, 46, 50, 127, 1023, -1024, 4096, 0x3FFF, 0xFFFF, 0x1FFFF, 0x3FFF0, 0x3FFFF, 1 << 62)
FIELDS = (1 << 62) | (64 << 32) | (1 << 16)
SPARE = np.uint64(0b11 << 14)
"""These bits of a descriptor belong to no field."""
# fmt: off
IDIOMS = {
    "mask, then shift": [("and_", 0x3FFFF), ("shr", 4), ("resize", 64), ("or_", FIELDS)],
    "shift, then mask": [("shr", 4), ("and_", 0x3FFF), ("resize", 64), ("add", FIELDS), ("add", 2)],
    "two shifts": [("add", 32), ("resize", 64), ("shl", 46), ("shr", 50), ("xor", FIELDS)],
    "a bit field": [("add", 2048), ("shr", 4), ("resize", 16), ("and_", 0x3FFF), ("resize", 64), ("or_", FIELDS)],
    "rounded up": [("add", 1023), ("and_", -1024), ("and_", 0x3FFF0), ("shr", 4), ("resize", 64), ("or_", FIELDS)],
}
# fmt: on


def real_starts(placement, generator):
    """Each multiple of its alignment among the bits that a descriptor holds, under any higher bits."""
    starts = np.arange(0, REACH - placement.size + 1, placement.alignment)
    return (starts + REACH * np.array([generator.randrange(1 << 10) for _ in starts])).astype(np.uint32)


def evaluated(w, steps, tile, other):
    word = tile
    for operation, operand in steps:
        if operation == "resize":
            word = w.resize(word, operand)
            continue
        named = {"tile": tile, "other": other, "itself": word}
        second = w.resize(named[operand], w.width(word)) if operand in named else constant(operand, w.width(word))
        word = getattr(w, operation)(word, second) if isinstance(operation, str) else operation(w, word, second)
    return w.resize(word, 64)


def mutated(steps, generator):
    steps = list(steps)
    for _ in range(generator.randint(1, 3)):
        at, operand = generator.randrange(len(steps)), generator.choice((*NUMBERS, "tile", "other", "itself"))
        if generator.random() < 0.5 or steps[at][0] == "resize":
            steps.insert(at, (generator.choice(OPERATIONS), operand))
        else:
            steps[at] = (steps[at][0], operand)
    return steps


def verdicts(steps, generator):
    """What the word is called, and whether it really is that."""
    words = DescribedWords(lambda: None)
    word = evaluated(words, steps, *(words.placed(constant(each.address, 32), each) for each in (TILE, OTHER)))
    tiles = real_starts(TILE, generator)
    others = np.array(generator.choices(real_starts(OTHER, generator), k=len(tiles)))
    real = evaluated(PLAIN, steps, tiles, others)
    if is_plain(word := words.settle(word)):
        return "exact", (real == word).all()
    if not is_plain(described := words.as_descriptor(word, 0)):
        return "unknown", True
    start = 16 * (int(described[0]) & 0x3FFF)
    for placement, starts in ((TILE, tiles), (OTHER, others)):
        if 0 <= start - placement.address % REACH < placement.size:
            moves = (starts % REACH).astype(np.int64) - placement.address % REACH
            return "descriptor", ((real | SPARE) == ((described + (moves // 16).view(np.uint64)) | SPARE)).all()
    return "descriptor", False


def fuzzed(count):
    generator = random.Random(0)
    return [verdicts(mutated(generator.choice(list(IDIOMS.values())), generator), generator) for _ in range(count)]


@pytest.mark.parametrize("name", IDIOMS)
def test_the_usual_ways_to_make_a_descriptor_are_followed(name):
    assert verdicts(IDIOMS[name], random.Random(0)) == ("descriptor", True)


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_what_is_called_exact_or_a_descriptor_is_so_at_every_address(count):
    assert set(fuzzed(count)) == {("exact", True), ("descriptor", True), ("unknown", True)}


def test_the_fuzzing_finds_a_table_that_lacks_places(monkeypatch):
    moves = descriptors._moves
    monkeypatch.setattr(descriptors, "_moves", lambda placement: moves(placement)[:32])
    assert ("descriptor", False) in fuzzed(300)


def test_a_descriptor_of_another_launch_is_unknown():
    words = DescribedWords(lambda: None)
    tile = words.placed(constant(TILE.address, 32), TILE)
    assert not is_plain(words.as_descriptor(evaluated(words, IDIOMS["two shifts"], tile, tile), 1))
