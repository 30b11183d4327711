"""Wrong twins of a generated NTT. A change counts only if the emulator shows an input on which it matters."""

import random
import re
from dataclasses import replace

import numpy as np

from warpproof.backends import run
from warpproof.verify.mismatch import find_mismatch

from .steps import Span, span_of
from .styles import SCHEMES


def _with(style, **macros):
    return replace(style, macros=style.macros | macros)


def wrong_twiddle(style, rng):
    return _with(style, WRONG_TWIDDLE=rng.randrange(1, 128))


def stumble_at_the_start(style, _):
    return _with(style, ON_INPUT=f"Then<Stumble<{_middle(style)}>,{style.macros['ON_INPUT']}>")


def stumble_at_the_end(style, _):
    return _with(style, ON_OUTPUT=f"Then<Stumble<0>,{style.macros['ON_OUTPUT']}>")


def strict_comparison(style, _):
    """The last correction leaves q where it should leave 0."""
    return _with(style, ON_OUTPUT=re.sub(r"((Subtract|Add)<\w+,\w+,1)(>+)$", r"\1,1\3", style.macros["ON_OUTPUT"]))


def wider_inputs(style, _):
    return replace(style, inputs=span_of(style.macros["ELEMENT"]))


def narrower_outputs(style, _):
    return replace(style, outputs=Span(1, style.outputs.high))


SLIPS = [wrong_twiddle, stumble_at_the_start, stumble_at_the_end, strict_comparison, wider_inputs, narrower_outputs]


def _middle(style):
    return style.inputs.high * 2 // 3


def _is_wrong(style, rng):
    case, (low, high) = style.case(), style.inputs
    candidates = [[0] * 256, [high] * 256, [rng.randint(low, high) for _ in range(256)], [_middle(style)] * 256]
    inputs = ({"f": np.array(values, case.inputs[0].dtype)} for values in candidates)
    return any(find_mismatch(case, given, run(case, given)) for given in inputs)


def wrong_twin(style, seed):
    """The slips take turns with the seeds. One that does no harm gives way to the next."""
    rng = random.Random(f"twin {seed}")
    for turn in range(len(SLIPS)):
        slip = SLIPS[(seed // (2 * len(SCHEMES)) + turn) % len(SLIPS)]
        if (twin := slip(style, rng)) != style and _is_wrong(twin, rng):
            return twin
    raise AssertionError(f"no slip harms the NTT of seed {seed}")
