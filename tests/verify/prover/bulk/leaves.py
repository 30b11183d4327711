"""The terms of small cases, evaluated with each leaf at the values that it stands for."""

from unittest.mock import patch

import numpy as np

from warpproof.model.arrays import UNSIGNED
from warpproof.model.domains.words import PLAIN, constant
from warpproof.model.numerics.arithmetic import Arithmetic
from warpproof.verify.prover.trusted.bulk import reduction as reductions
from warpproof.verify.prover.trusted.bulk.unfolding import Unfolding, leaves_of


def pairs_of(forms, key):
    """The terms of a dot product. A factor is a number, or an input's name and a flat index."""
    rows, names = list(forms._sequences), {code: name for name, code in forms._buffers.items()}
    numbers = list(forms._numbers)

    def factors(row):
        for code in np.frombuffer(row + bytes(-len(row) % 8), np.int64).tolist():
            start = max((each for each in names if each <= code), default=None)
            yield numbers[code] if start is None else (names[start], code - start)

    return list(zip(factors(rows[key >> 32]), factors(rows[key & 0xFFFFFFFF]), strict=True))


def _leaf_values(forms, assumption, entries, inputs):
    def number(factor):
        return inputs[factor[0]].flat[factor[1]].item() if isinstance(factor, tuple) else factor

    if array := [array for name, array in inputs.items() if leaves_of(name) == assumption.name]:
        return array[0].flat[entries]
    if "constants" in assumption.name:
        return entries.view(assumption.dtype)
    if assumption.name.startswith("zero"):
        return np.zeros(len(entries), assumption.dtype)
    sums = [sum(number(a) * number(b) for a, b in pairs_of(forms, key)) for key in entries.tolist()]
    return np.array(sums, assumption.dtype)


def value_of(term, args):
    match term.op:
        case "const":
            return constant(term.detail, term.bits)
        case "shl":
            return PLAIN.shl(*args, term.detail)
        case "shr" | "sar" | "extract":
            return PLAIN.resize(PLAIN.shr(*args, term.detail, term.op == "sar"), term.bits)
        case "zext" | "sext":
            return PLAIN.resize(*args, term.bits, term.op == "sext")
        case "concat":
            return PLAIN.join(PLAIN.stack(args))
        case "less" | "mul_high":
            return getattr(PLAIN, term.op)(*args, term.detail)
        case "apply":
            compute = term.detail.compute
            # A product that may be fused would refuse to round.
            compute = Arithmetic(**vars(compute)) if isinstance(compute, Arithmetic) else compute
            return compute(*np.broadcast_arrays(*args))
    return getattr(PLAIN, {"and": "and_", "or": "or_"}.get(term.op, term.op))(*args)


def evaluated(reduction, short, inputs):
    """Yields each small case, with what its kernel and its reference leave, for each element of its class."""
    recorded, make_leaf = {}, Unfolding._leaf

    def leaf(unfolding, assumption, entries):
        term = make_leaf(unfolding, assumption, entries)
        values = _leaf_values(unfolding.setting.dots, assumption, entries, inputs)
        low, high = (assumption.real or (-np.inf, np.inf)) if assumption.is_real else assumption.limits
        assert low <= values.min().item() and values.max().item() <= high, f"{assumption.name} leaves its range"
        assert np.array_equal(recorded.setdefault(term, values), values), "one leaf stands for two arrays"
        return term

    with patch.object(Unfolding, "_leaf", leaf), patch.object(reductions, "MAX_CLASSES", 1000):
        smalls = reduction.small_cases(short)
    for small in smalls:
        subject, words = small.subject, {}
        for term in subject.kernel.terms:
            if term.op == "input":
                words[term] = recorded[term].view(UNSIGNED[term.bits])
            else:
                words[term] = value_of(term, [words[arg] for arg in term.args])
        runs = (subject.plan, subject.kernel), (subject.claim.reference.plan, subject.reference)
        own, parts = (
            {
                each.name: np.broadcast_to(words[given.outputs[each.name]], small.positions.shape).view(each.dtype)
                for each in plan.outputs
            }
            for plan, given in runs
        )
        yield small, own[small.output.name], parts
