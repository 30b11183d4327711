"""Buffers that are drawn in stretches, hold one constant, or do not fit the machine."""

import numpy as np
import pytest

from warpproof.amx_emu import assemble
from warpproof.backends import Case, Input, Output, Table, load_case, random_inputs, run
from warpproof.backends.cases.arrays.arguments import as_words
from warpproof.backends.cases.arrays.inputs import checked_inputs
from warpproof.backends.cases.evaluation import boxes
from warpproof.backends.devices.backend import Outputs
from warpproof.backends.files import memory, read_arrays, write_arrays
from warpproof.model import InputError
from warpproof.verify.conformance.recordings.comparison import recording_difference
from warpproof.verify.mismatch import find_mismatch
from warpproof.verify.prover.heuristics.search.inputs import probes

LARGE = (1 << 31) + 5


def test_a_seed_gives_what_one_draw_of_each_whole_input_gives():
    shape = (3, 50_001)
    arguments = [
        Input("a", "int8", shape, values=(-1, 0, 5)),
        Input("b", "float16", shape, real=(-1.0, 3.0)),
        Input("c", "float32", shape, range=(-9, 9)),
        Input("d", "float32", shape),
        Input("constant", "int8", (1 << 27,), range=(4, 4)),
        Input("e", "uint8", shape),
    ]
    generator = np.random.default_rng(7)
    wanted = {
        "a": generator.choice(np.array([-1, 0, 5], np.int8), shape),
        "b": (-(1 - (share := generator.random(shape))) + 3 * share).astype(np.float16),
        "c": generator.integers(-9, 9, shape, endpoint=True).astype(np.float32),
        "d": generator.standard_normal(shape).astype(np.float32),
        "constant": generator.integers(4, 4, 5, np.int8, endpoint=True),
        "e": generator.integers(0, 255, shape, np.uint8, endpoint=True),
    }
    found = random_inputs(Case("k.cu", arguments), 7)
    assert found["constant"].strides == (0,) and found["constant"][-1] == wanted.pop("constant")[-1]
    assert all(found[name].tobytes() == array.tobytes() for name, array in wanted.items())


def test_constants_reach_the_back_end_without_memory():
    shape = (LARGE,)
    arguments = [Table("t", "int8", shape, -1), Input("a", "int8", shape), Output("d", "int8", shape)]
    plan = Case("k.cu", [*arguments, Output("e", "int8", shape, data=5)]).plan
    inputs = checked_inputs(plan, {"a": np.broadcast_to(2, shape)}, "the input")
    (launch,) = plan.bind({"a": as_words(inputs["a"])})
    contents = [value.pointers[0].buffer.content for value in launch.values]
    assert [(c.shape, c.strides, c[-1]) for c in contents] == [(shape, (0,), word) for word in (255, 2, 0, 5)]


def test_loading_computes_nothing_of_a_claim(tmp_path):
    buffer = '[[arg]]\nname = "{}"\ndtype = "int8"\nshape = [32768, 32768]\n'
    text = 'source = "k.cu"\n' + buffer.format("a") + buffer.format("d") + "output = true\n"
    (tmp_path / "case.toml").write_text(text + 'expect = "negacyclic(a @ a + 1, concatenate([a, a])[::2])"')
    assert load_case(tmp_path).outputs[0].has_claim
    (tmp_path / "case.toml").write_text(text + 'expect = "concatenate([a, a])"')
    with pytest.raises(InputError, match=r"expect has shape \[65536, 32768\]"):
        load_case(tmp_path)


def test_what_does_not_fit_is_refused(monkeypatch, tmp_path):
    assert 1 << 26 < memory.available_bytes() < 1 << 50
    (tmp_path / "memory.max").write_text("150000000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    with pytest.raises(InputError, match=r"input a would take 2\.1 GB.*data = 1"):
        random_inputs(Case("k.cu", [Input("a", "int8", (LARGE,))]))
    write_arrays(tmp_path / "zeros.npz", {"a": np.zeros(10**8, np.int8)})
    with pytest.raises(InputError, match=r"unpacked, would take 0\.1 GB"):
        read_arrays(tmp_path / "zeros.npz")


def test_large_arrays_are_packed_only_where_that_pays(tmp_path):
    arrays = {"noise": np.random.default_rng(0).random((600, 600)), "zeros": np.zeros((600, 600))}
    write_arrays(file := tmp_path / "a.npz", arrays)
    assert arrays["noise"].nbytes < file.stat().st_size < 1.05 * arrays["noise"].nbytes
    with np.load(file) as saved:
        assert all((saved[name] == array).all() for name, array in arrays.items())


def test_what_needs_every_element_refuses_a_constant_that_does_not_fit(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    output = Output("d", "int8", (LARGE,), expect="0")
    with pytest.raises(InputError, match="buffers of this AMX program would take"):
        run(Case(assemble("set\nclr"), [output]))
    with pytest.raises(InputError, match="the inputs that a proof tries would take"):
        probes(Case("k.cu", [Input("a", "int8", (1 << 26,), range=(1, 1))]), np.random.default_rng())
    function = Output("d", "int8", (1,), expect=lambda t: t[:1])
    with pytest.raises(InputError, match="that a Python function is given, would take"):
        find_mismatch(Case("k.cu", [Table("t", "int8", (LARGE,), 1), function]), {}, {"d": np.ones(1, np.int8)})


def test_a_difference_from_a_recording_is_found_in_a_later_piece(monkeypatch):
    monkeypatch.setattr(boxes, "PIECE", 4)
    ours, stored = np.zeros((3, 5), np.int8), np.arange(15).reshape(3, 5) % 2 == 1
    recorded = (np.arange(15).reshape(3, 5) > 9).astype(np.int8)
    case = Case("k.cu", [Output("d", "int8", (3, 5))])
    message = recording_difference(case, Outputs({"d": ours}, {"d": stored}), {"d": recorded})
    assert message == "d[2, 1] is 0 (0x0), recorded 1 (0x1); 2 of 7 elements differ"
