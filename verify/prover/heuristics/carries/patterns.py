"""Wide integers whose limbs are mostly all zeros or all ones, since those make carries run far."""

from __future__ import annotations

from random import Random

_LIMB_BITS = (32, 32, 64)


def patterned(random: Random, low: int, high: int) -> int:
    """In the range. Its limbs are extreme, or close to those of `high`, or now and then random."""
    span, width = high - low, random.choice(_LIMB_BITS)
    ones, plain_share, value = (1 << width) - 1, random.choice((0, 0.25, 0.6)), 0
    for position in range(0, span.bit_length(), width):
        own = span >> position
        special = (0, 0, ones, ones, 1, ones - 1, 1 << (width - 1), own, own, own - 1, own + 1)
        limb = random.getrandbits(width) if random.random() < plain_share else random.choice(special)
        value |= (limb & ones) << position
    if value > span:
        value &= (1 << span.bit_length()) - 1
    if value > span:
        value = value - span - 1 if random.random() < 0.5 else value ^ (1 << (span.bit_length() - 1))
    return low + value
