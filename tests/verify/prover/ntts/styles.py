"""NTTs of ML-KEM and ML-DSA in styles that are drawn from a seed. Each is right by the bounds in steps.py."""

import random
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from warpproof.backends import Case, Input, Output

from .authors import Author
from .steps import Span, UnfitError, exactly, fit, is_signed, keep, require, twiddles

SCHEMES = {"mlkem": 3329, "mldsa": 8380417}


@dataclass(frozen=True)
class Style:
    scheme: str
    source: str
    macros: dict
    inputs: Span
    outputs: Span

    def case(self):
        macros, q = self.macros, SCHEMES[self.scheme]
        dtype = ("int" if is_signed(macros["ELEMENT"]) else "uint") + macros["ELEMENT"][1:]
        claim = {} if self.outputs == (0, q - 1) else {"modulus": q, "range": tuple(self.outputs)}
        expect = f"{self.scheme}_{'intt' if macros['INVERSE'] else 'ntt'}(f)"
        arguments = [Input("f", dtype, [256], tuple(self.inputs)), Output("g", dtype, [256], expect=expect, **claim)]
        block = 32 if macros.get("IN_REGISTERS", 1) else 128
        return Case(Path(__file__).with_name(self.source), arguments, block=block, defines=macros)


def _layer(author, a, is_inverse, bound, tidies):
    """With a `bound`, every value stays below bound * q. Without one, only a layer that `tidies` reduces its sums."""
    q, word = author.q, author.word

    def settled(span):
        if bound:
            return author.below(span, bound)
        return author.reduction(span) if tidies else keep(span)

    def multiplied(span):
        product = author.product(span)
        return product, author.below(product.span, bound) if bound else keep(product.span)

    product, on_product = (None, keep(a)) if is_inverse else multiplied(a)
    b = on_product.span
    offset = 0 if is_signed(word) else -((a.low - b.high) // q)
    difference = fit(a.plus(b.times(exactly(-1))).plus(exactly(offset * q)), word)
    on_sum = settled(fit(a.plus(b), word))
    on_difference = keep(difference) if is_inverse else settled(difference)
    if is_inverse:
        product, on_product = multiplied(difference)
    code = f"Layer<{product.code},{on_product.code},{on_sum.code},{on_difference.code},{offset}>"
    return code, on_sum.span.hull((on_product if is_inverse else on_difference).span)


def _butterflies(author, a, is_inverse):
    rng, q, layers = author.rng, author.q, []
    bound, depth = rng.choice([None, None, 1, 2]), 7 if q == SCHEMES["mlkem"] else 8
    on_input = author.below(a, bound) if bound else keep(a)
    a, period = on_input.span, rng.choice([2, 3, 4, depth + 1, depth + 1])
    for number in range(1, depth + 1):
        code, a = _layer(author, a, is_inverse, bound, number % period == 0)
        layers.append(code)
    macros = {"ON_INPUT": on_input.code, "LAYERS": ",".join(layers), "IN_REGISTERS": rng.randrange(2)}
    return macros, author.times(a, pow(2, -depth, q)) if is_inverse else keep(a)


def _limbs(a, byte, width, cut):
    """The code of as few limbs as will do, and the range of each."""
    half, spans = 1 << width - 1, []
    low = Span(-half, half - 1) if cut.startswith("BALANCED") else Span(0, 2 * half - 1)
    while not a.is_within(Span(-128, 127) if is_signed(byte) else Span(0, 255)):
        require(len(spans) < 4)
        spans.append(fit(low, byte))
        a = Span(a.low - low.low >> width, a.high - low.low >> width)
    return f"Limbs<{byte},{width},{len(spans) + 1},{cut}>", [*spans, a]


def _stage(author, a, bytes_):
    """The step that makes the data fit for cutting, the stage's code, and its result."""
    rng, q = author.rng, author.q
    before = keep(a) if is_signed(bytes_[0]) else author.positive(a)
    width, joining = rng.choice([6, 7, 8, 8]), rng.choice(["HORNER", "DIAGONALS", "FOLDED"])

    def cut(span, byte):
        cuts = ["MASKED", "FIELDS"] if width < 8 or not is_signed(byte) else []
        cuts += ["BALANCED_BY_BIAS", "BALANCED_BY_SHIFTS"] if is_signed(byte) else []
        return _limbs(fit(span, "i32"), byte, width, rng.choice(cuts))

    data, data_spans = cut(before.span, bytes_[0])
    matrix, _ = cut(entries := twiddles(q, bytes_[1]), bytes_[1])
    total = exactly(0)
    for factor in data_spans if joining == "FOLDED" else [before.span]:
        total = total.plus(factor.times(entries).times(exactly(16)))
    wide = rng.choice(["i32", "i64"] + ["u32", "u64"] * (total.low >= 0))
    # The partial sums of signed limbs may go a little further than the whole.
    fit(total.times(exactly(2)), "i32" if joining == "HORNER" else wide)
    reduction = author.scaled_reduction(total)
    return before, f"Stage<{data},{matrix},{joining},{wide},{reduction.code}>", reduction.span


def _matrices(author, a, _is_inverse):
    rng, by_wmma = author.rng, author.rng.randrange(2)
    byte = rng.choice(["i8", "u8"]) if is_signed(author.word) else "u8"
    # WMMA takes no mixed types. An unsigned author has no negative sums.
    bytes_ = byte, byte if by_wmma or not is_signed(author.word) else rng.choice(["i8", "u8"])
    on_input, first, a = _stage(author, a, bytes_)
    twiddling = author.product(a)
    on_twiddled = author.below(twiddling.span, 1) if rng.random() < 0.3 else keep(twiddling.span)
    before, second, a = _stage(author, on_twiddled.span, bytes_)
    macros = {"ON_INPUT": on_input.code, "FIRST_STAGE": first, "TWIDDLING": twiddling.code}
    macros |= {"ON_TWIDDLED": on_twiddled.then(before).code, "SECOND_STAGE": second}
    return macros | {"BY_WMMA": by_wmma, "BY_PRMT": rng.randrange(2)}, keep(a)


def draw(seed):
    """Four seeds in a row give both schemes, each by butterflies and on Tensor Cores."""
    rng, scheme = random.Random(f"ntt {seed}"), list(SCHEMES)[seed % 2]
    source, body = ("butterflies.cu", _butterflies) if seed % 4 < 2 else ("matrices.cu", _matrices)
    is_inverse = rng.random() < 0.35
    for _ in count():
        with suppress(UnfitError):
            author = Author(rng, SCHEMES[scheme])
            element, inputs = author.element()
            macros, last = body(author, inputs, is_inverse)
            last = last.then(author.ending(last.span, element))
            macros |= {"MODULUS": author.q, "WORD": author.word, "ELEMENT": element, "INVERSE": int(is_inverse)}
            return Style(scheme, source, macros | {"ON_OUTPUT": last.code, "WRONG_TWIDDLE": -1}, inputs, last.span)
