import itertools
import random

import numpy as np
import pytest

from warpproof.model import WMMA_INT8, InputError
from warpproof.model.layouts.lookup import dense_layouts
from warpproof.model.layouts.table import column_order
from warpproof.verify.fragments import Keep, check_shuffle, connect, find_shuffles, shuffles

INT8 = "wmma.m16n16k16.s8"
REG_SHUF = (0, 1, 4, 5, 2, 3, 6, 7)


def elements(fragment, tiles, transposed=False):
    """[lane, slot, (row, column)], from the places that `warpproof layout` lists."""
    places = [place for place in fragment.find() if place.copy == 0]
    tile = np.array([(place.row, place.column) for place in places]).reshape(32, -1, 2)
    whole = np.concatenate([tile + np.multiply(at, fragment.layout.shape) for at in np.ndindex(tiles)], axis=1)
    return whole[..., ::-1] if transposed else whole


def both_sides(link):
    return elements(link.source, link.source_tiles), elements(link.target, link.target_tiles, link.transposed)


def brute_force(link, keep):
    held, wanted = both_sides(link)
    orders = np.array(list(itertools.permutations(range(held.shape[1]))))
    for axis, is_kept in enumerate(Keep(keep).axes):
        needs, gets = wanted[..., axis].ravel(), held[..., axis].astype(np.int8)[:, orders].swapaxes(0, 1)
        gets = gets.reshape(len(orders), len(needs))
        first_with_the_same_need = np.unique(needs, return_index=True)[1][needs]
        orders = orders[(gets == (needs if is_kept else gets[:, first_with_the_same_need])).all(axis=1)]
    return set(map(tuple, orders.tolist()))


def sampled_links(count, seed):
    generator, entries = random.Random(seed), dense_layouts()
    while count:
        producer, consumer = generator.choice(entries), generator.choice([entry for entry in entries if entry.row])
        if bool(producer.row and producer.row.orders) == bool(consumer.row.orders):
            source, operand = generator.choice(producer.fragments).operand, generator.choice("ab")
            yield connect(producer.name, consumer.name, source=source, operand=operand, transposed=count % 2 == 0)
            count -= 1


def test_int8_has_24_and_48_shuffles():
    link = connect(INT8)
    every, in_order = find_shuffles(link), find_shuffles(link, keep="rows")
    assert (every.count, in_order.count) == (48, 24)
    assert {shuffle.slots for shuffle in every} == brute_force(link, "neither")
    assert {shuffle.slots for shuffle in in_order} == brute_force(link, "rows")
    assert list(every)[:24] == list(in_order) and len(list(every)) == 48
    for shuffle in in_order:
        assert shuffle.columns == column_order(WMMA_INT8.accumulator(), WMMA_INT8.a, shuffle.slots)
    assert all(check_shuffle(link, shuffle.slots).shuffle == shuffle for shuffle in every)


def test_the_first_is_ml_cubes():
    shuffle = find_shuffles(connect(INT8)).shuffle
    assert (shuffle.slots, shuffle.formula) == (REG_SHUF, "A = R P")
    assert shuffle.columns == (0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15)


@pytest.mark.parametrize("keep", Keep)
@pytest.mark.parametrize(
    "link",
    [
        connect(INT8, operand="b"),
        connect(INT8, operand="b", transposed=True),
        connect("mma.m16n8k16.f16"),
        connect("mma.m16n8k16.f16", "wmma.m16n16k16.f16", operand="b", transposed=True),
        connect("wmma.m16n16k16.f16", "mma.m16n8k4.tf32"),
        connect("wmma.m8n32k16.s8", "mma.m16n8k8.tf32", operand="b"),
        connect("mma.m8n8k4.f16"),
        connect("mma.m8n8k4.f16.f16"),
        connect("ldmatrix.x2.trans", "mma.m16n8k16.s8", operand="b"),
    ],
    ids=str,
)
def test_searches_agree_with_brute_force(link, keep):
    result, expected = find_shuffles(link, keep), brute_force(link, keep)
    assert (result.verdict, result.count) == ("proved" if expected else "refuted", len(expected))
    listed = [shuffle.slots for shuffle in itertools.islice(result, 100)]
    assert len(set(listed)) == min(100, len(expected)) and expected.issuperset(listed)


def test_any_two_fragments_have_a_shuffle_or_an_element_that_must_move():
    generator, verdicts = np.random.default_rng(0), []
    for link in sampled_links(80, seed=1):
        result, (held, wanted) = find_shuffles(link), both_sides(link)
        verdicts.append(result.verdict)
        if shuffle := result.shuffle:
            r = generator.integers(1000, size=link.shape)
            operand = np.empty_like(r)
            operand[*wanted.T] = r[*held[:, shuffle.slots].T]
            assert (operand == shuffle.q @ r @ shuffle.p).all(), link
        else:
            move = result.move
            assert list(move.element) in held[move.from_lane].tolist(), link
            assert list(move.element) in wanted[move.to_lane].tolist() and move.from_lane != move.to_lane
            # Two lanes share a line of the operand, but no line of R: no reordering can mend that.
            shared = [[set(side[0, :, a]) & set(side[move.to_lane, :, a]) for a in (0, 1)] for side in (held, wanted)]
            assert any(needed and not had for had, needed in zip(*shared)), link
    assert set(verdicts) == {"proved", "refuted"}


@pytest.mark.parametrize("operand", "ab")
@pytest.mark.parametrize("name", [INT8, "wmma.m8n32k16.s8"])
def test_the_other_operand_cancels_the_order(name, operand):
    link = next(link for t in (False, True) if find_shuffles(link := connect(name, operand=operand, transposed=t)))
    generator = np.random.default_rng(0)
    shuffle = list(itertools.islice(find_shuffles(link), 30))[-1]
    r, other = generator.integers(99, size=link.shape), generator.integers(99, size=(len(shuffle.inner),) * 2)
    got, meant = link.read(shuffle.slots, r), r.T if link.transposed else r
    if operand == "a":
        assert (got @ shuffle.permute_other(other) == (meant @ other)[shuffle.outer, :]).all()
    else:
        assert (shuffle.permute_other(other) @ got == (other @ meant)[:, shuffle.outer]).all()


def test_checks_agree_with_brute_force():
    link, generator = connect(INT8), random.Random(0)
    valid = sorted(brute_force(link, "neither"))
    for _ in range(40):
        slots, (i, j) = list(generator.choice(valid)), generator.sample(range(8), 2)
        slots[i], slots[j] = slots[j], slots[i]
        assert check_shuffle(link, slots).verdict == ("proved" if tuple(slots) in valid else "refuted")


def test_a_refuted_shuffle_names_the_elements():
    mixed = check_shuffle(connect(INT8), (0, 2, 1, 3, 4, 5, 6, 7))
    assert not mixed and mixed.message.startswith("A[0, 1] (lane 0, slot 1) gets R[8, 0] and A[0, 0] gets R[0, 0]")
    outer_pairs = (6, 7, 2, 3, 4, 5, 0, 1)
    assert check_shuffle(connect(INT8), outer_pairs).shuffle.rows == (*range(8, 16), *range(8))
    assert "row 8 of R takes the place of row 0" in check_shuffle(connect(INT8), outer_pairs, keep="rows").message


@pytest.mark.parametrize(("operand", "keep"), [("b", "neither"), ("a", "columns")])
def test_the_count_has_a_proof_of_its_own(monkeypatch, operand, keep):
    monkeypatch.setattr(shuffles, "_obstacle", lambda link, keep: None)
    result = find_shuffles(connect(INT8, operand=operand), keep)
    assert (result.verdict, result.count) == ("undecided", 0)


def test_shuffles_too_many_to_list_are_counted():
    result = find_shuffles(connect("mma.m16n8k32.s8"))
    assert result.count == 2 * 40320 and next(iter(result)) == result.shuffle


@pytest.mark.parametrize("slots", [(0, 1, 2), (0, 0, 1, 2, 3, 4, 5, 6), (1, 2, 3, 4, 5, 6, 7, 8), range(-1, 7)])
def test_an_order_must_be_a_permutation(slots):
    with pytest.raises(InputError, match="the order of the slots"):
        check_shuffle(connect(INT8), slots)
