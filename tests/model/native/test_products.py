"""The arithmetic of `wgmma` in native code gives the interpreter's bits."""

import numpy as np
import pytest

from warpproof.model.domains.words import PLAIN
from warpproof.model.instructions.hopper.sparse import FloatMultiply, IntegerMultiply
from warpproof.model.instructions.hopper.warpgroups import _sums
from warpproof.model.layouts.hopper import find_warpgroup_instruction
from warpproof.model.native.choice import VARIABLE, native_products
from warpproof.model.native.products import add_products, product_unit
from warpproof.model.numerics.formats import FORMATS
from warpproof.model.numerics.products import warpgroup_product

_PRODUCTS = 3


def words(rng, name, *shape):
    if name not in FORMATS:
        bits = int(name[1:])
        return rng.integers(1 << bits, size=shape, dtype=f"u{bits // 8}")
    return FORMATS[name].round(rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(-12, 4, shape))


@pytest.mark.parametrize(
    ("types", "width"),
    [
        ("f32.f16", 40),
        *(
            pytest.param(*each, marks=pytest.mark.long)
            for each in [("f16.f16", 72), ("f32.bf16", 8), ("f32.tf32", 64), ("f32.e4m3", 24), ("s32.s8", 48)]
        ),
    ],
)
def test_any_width_and_strides_and_what_is_not_finite(monkeypatch, types, width):
    monkeypatch.setenv(VARIABLE, "always")
    (total, factor), rng = types.split("."), np.random.default_rng(0)
    row, multiply = find_warpgroup_instruction(factor, False), IntegerMultiply(True, True, True)
    if factor in FORMATS:
        multiply = FloatMultiply(warpgroup_product(FORMATS[factor], FORMATS[factor], FORMATS[total]), negates=True)
    a = np.broadcast_to(words(rng, factor, 1, 64, row.depth), (_PRODUCTS, 64, row.depth))
    b = words(rng, factor, _PRODUCTS, width, row.depth).swapaxes(1, 2)
    registers = words(rng, total, _PRODUCTS * 64 * width).view(np.uint32).reshape(-1, _PRODUCTS * 128)
    sums = _sums(PLAIN, registers, row.accumulator(width, total))

    def agree(a, b, sums):
        return np.array_equal(native_products(multiply, a, b, sums), sums.changed(lambda c: multiply(PLAIN, a, b, c)))

    hopeful = product_unit(multiply, a, sums, is_hopeful=True)
    assert agree(a, b, sums) and add_products(hopeful, a, b, sums) is not None
    if factor in FORMATS:
        odd_a, odd_b, odd_c = a.copy(), b.copy(), sums.words.copy()
        odd_a[1, 40, 3], odd_b[-1, -1, -1] = FORMATS[factor].nan, FORMATS[factor].round(np.array([np.inf]))[0]
        odd_c.flat[-1] = FORMATS[total].nan
        for operands in ((odd_a, b, sums), (a, odd_b, sums), (a, b, sums._replace(words=odd_c))):
            assert agree(*operands) and add_products(hopeful, *operands) is None
