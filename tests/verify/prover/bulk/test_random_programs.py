"""What random programs unfold to, against what the emulator computes."""

import numpy as np
import pytest

from warpproof.backends import random_inputs
from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover import proof
from warpproof.verify.prover.trusted.bulk.reduction import Reduction

from .leaves import evaluated
from .programs import THREADS, program


def differing(folder, seed, floats):
    """How many elements have a term whose value is not the emulator's. None if the program is not followed."""
    case = program(seed, floats).saved(folder / f"{floats}{seed}")
    prover = proof._Prover(case, None, Deadline(900), None, lambda *_: None)
    inputs = random_inputs(case, seed)
    outputs, counts = prover.emulator.run(case, inputs, prover.kernel), []
    reduction = Reduction(prover.subject, lambda: None, lambda *_: None)
    for short in (0, 4):
        try:
            classes = list(evaluated(reduction, short, inputs))
        except GaveUp:
            continue
        assert sorted(np.concatenate([small.positions for small, *_ in classes])) == list(range(THREADS))
        counts += [np.count_nonzero(own != outputs[small.output.name][small.positions]) for small, own, _ in classes]
    return sum(counts) if counts else None


def _check(folder, seeds, floats):
    counts = {seed: differing(folder, seed, floats) for seed in seeds}
    assert not {seed: count for seed, count in counts.items() if count}
    assert list(counts.values()).count(0) >= len(seeds) // 4


@pytest.mark.parametrize(("floats", "count"), [("", 8), ("exact", 4), ("real", 4)])
def test_each_term_has_the_value_of_its_elements(tmp_path, floats, count):
    _check(tmp_path, range(count), floats)


@pytest.mark.slow
@pytest.mark.parametrize(("floats", "count"), [("", 600), ("exact", 150), ("real", 150)])
def test_so_it_has_in_many_more(tmp_path, floats, count):
    _check(tmp_path, range(100, 100 + count), floats)


def test_a_product_that_is_widened_wrongly_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("warpproof.verify.prover.trusted.bulk.running.sums.Sums.ends", lambda *_: (0, 0))
    assert any(differing(tmp_path, seed, "") for seed in range(8))
