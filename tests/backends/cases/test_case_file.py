"""Reading case.toml: what each key means, and one located message for each mistake."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from warpproof.backends import InPlace, Input, Output, Scalar, Scratch, Table, Tolerance, load_case, random_inputs, run
from warpproof.backends.cases.arrays.arguments import checked_arrays
from warpproof.backends.files import read_arrays, write_arrays
from warpproof.model import InputError

TOP = 'source = "kernel.cu"\n'
BUFFER = '[[arg]]\nname = "a"\ndtype = "int8"\nshape = [4]\n'
FLOATS = BUFFER.replace("int8", "float16")
OUTPUT = '[[arg]]\nname = "d"\ndtype = "int32"\nshape = [4]\noutput = true\n'
SCALAR = '[[arg]]\nname = "n"\ndtype = "int32"\nvalue = 3\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "case.toml").write_text(text, encoding="utf-8")
        return load_case(tmp_path)

    return load


def test_the_core_format(load, tmp_path):
    case = load(
        TOP + "grid = 2\nblock = [8, 4]\n" + BUFFER + "range = [-2, 2]\n" + SCALAR + OUTPUT + 'expect = "n * a"'
    )
    assert case.source == tmp_path / "kernel.cu"
    assert case.arguments == [
        Input("a", "int8", (4,), (-2, 2)),
        Scalar("n", "int32", 3),
        Output("d", "int32", (4,), expect="n * a"),
    ]
    (call,) = case.plan.calls
    assert (call.grid, call.block, call.shared_bytes, list(call.names)) == ((2, 1, 1), (8, 4, 1), 0, ["a", "n", "d"])
    assert replace(case, grid=5).plan.calls[0].grid == (5, 1, 1)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("input = true", Input("a", "int8", (4,))),
        ("values = [5, 0, 5]", Input("a", "int8", (4,), values=(0, 5))),
        ("scratch = true", Scratch("a", "int8", (4,))),
        ("input = true\noutput = true\ninput_range = [0, 1]", InPlace("a", "int8", (4,), input_range=(0, 1))),
        ("output = true\ntolerance.absolute = 1", Output("a", "int8", (4,), tolerance=Tolerance(1))),
    ],
)
def test_kinds_of_buffer(load, keys, expected):
    assert load(TOP + BUFFER + keys).arguments == [expected]


@pytest.mark.parametrize(
    ("data", "expected"), [("[[1, 2], [3, -4]]", [1, 2, 3, -4]), ("[1, 2, 3, -4]", [1, 2, 3, -4]), ("7", [7] * 4)]
)
def test_fixed_data(load, data, expected):
    case = load(TOP + BUFFER.replace("[4]", "[2, 2]") + f"data = {data}")
    (table,) = case.arguments
    assert isinstance(table, Table) and not case.inputs
    assert (table.data.dtype, table.data.shape, table.data.ravel().tolist()) == (np.int8, (2, 2), expected)


def test_data_from_a_file_may_not_lose_anything(load, tmp_path):
    np.save(tmp_path / "table.npy", np.array([1, 2, 3, 127]))
    assert load(TOP + BUFFER + 'data = "table.npy"').arguments[0].data.tolist() == [1, 2, 3, 127]
    np.save(tmp_path / "table.npy", np.array([1, 2, 3, 128]))
    with pytest.raises(InputError, match=r"case.toml:6: data holds 128, which int8 cannot represent"):
        load(TOP + BUFFER + 'data = "table.npy"')


def test_launches_take_their_defaults_from_the_top(load):
    first, second = load(
        TOP
        + 'kernel = "f"\ngrid = [4, 3]\n'
        + BUFFER
        + SCALAR
        + '[[launch]]\nblocks = [[1, 2], 0]\n[[launch]]\nkernel = "g"\ngrid = 1\nblocks = [0]\nargs = ["a + 2"]'
    ).plan.calls
    assert (first.kernel, first.grid, first.chosen_blocks, list(first.names)) == ("f", (4, 3, 1), (0, 9), ["a", "n"])
    assert (second.kernel, second.grid, second.chosen_blocks) == ("g", (1, 1, 1), None)
    assert second.passed[0].members[0].offset == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: source must name"),
        ("source = []", "1: source must be one AMX file, or files"),
        ('source = ["a.ptx", "b.cu"]', "1: source must be one AMX file, or files"),
        (TOP + "gird = 2", "2: unknown key gird: did you mean grid?"),
        (TOP + "block = [0]", "2: block must be at least 1"),
        (TOP + "grid = 1.5", "2: grid must be made of whole numbers"),
        (TOP + "kernel = 3", "2: kernel must be a name"),
        (TOP + 'compiler = "gcc"', '2: compiler must be "nvrtc" or "nvcc"'),
        (TOP + "defines = { N = 1.5 }", "2: defines must map"),
        (TOP + "launch = 1", "2: launch must be written as one [[launch]] table"),
        (TOP + BUFFER + BUFFER, "7: two arguments are named a"),
        (TOP + BUFFER + "grid = 2", "6: grid belongs above"),
        (TOP + BUFFER.replace("int8", "int9"), "4: dtype 'int9' is not supported: did you mean int8?"),
        (TOP + BUFFER.replace("shape = [4]\n", ""), "2: this [[arg]] needs a shape or a value"),
        (TOP + BUFFER.replace("[4]", "[1048576, 1048576]"), "5: shape [1048576, 1048576] needs more than the limit"),
        (TOP + BUFFER + "range = [2, 1]", "6: range [2, 1] is empty"),
        (TOP + BUFFER + "range = [0, 128]", "6: range has 128, which is not within [-128, 127]"),
        (TOP + BUFFER + "values = [0, 128]", "6: values has 128"),
        (TOP + BUFFER + "values = []", "6: values must have 1 to"),
        (TOP + BUFFER + "range = [0, 1]\nvalues = [0]", "7: values and range both say"),
        (TOP + BUFFER + "real = [0.0, 1.0]", "6: real needs a floating-point dtype"),
        (TOP + FLOATS + "real = [0.0, 1e6]", "6: real has 1e+06, which is too large for float16"),
        (TOP + FLOATS + "real = [nan, 1.0]", "6: real [nan, 1.0] must be finite"),
        (TOP + FLOATS + "data = [0, inf, 65504, 65520]", "6: data has 65520, which is too large"),
        (TOP + SCALAR.replace("int32", "float16").replace("3\n", "1e5\n"), "5: value has 100000, which is too large"),
        (TOP + BUFFER + 'expect = "a"', "6: expect has no meaning for an input"),
        (TOP + BUFFER + "output = 1", "6: output must be true or false"),
        (TOP + BUFFER + "data = [1, 2]", "6: data has shape [2], not [4]"),
        (TOP + BUFFER + "data = [1, 2, 3, 4.5]", "6: data must be made of whole numbers"),
        (TOP + BUFFER + "data = [1, 2, 3, 400]", "6: data has 400"),
        (TOP + BUFFER + "data = [[1], [2, 3]]", "6: data must be a number, a list"),
        (TOP + BUFFER + 'data = "absent.npy"', "6: data: cannot read"),
        (TOP + BUFFER + 'data = "case.toml"', "6: data: "),
        (TOP + SCALAR.replace("int32", "uint8").replace("3\n", "-3\n"), "5: value -3 does not fit uint8"),
        (TOP + OUTPUT + "scratch = true", "7: scratch is neither"),
        (TOP + OUTPUT + "input_range = [0, 1]", "7: input_range has no meaning for an output that is not also"),
        (TOP + OUTPUT + "input = true\ndata = 0", "8: data and input = true both say"),
        (TOP + OUTPUT + "modulus = 7", "7: modulus has no meaning without expect"),
        (TOP + OUTPUT + "tolerance = 0.1", "7: tolerance must be written as"),
        (TOP + OUTPUT + "tolerance = { absolute = -1 }", "7: tolerance must be made of finite numbers"),
        (TOP + OUTPUT + 'expect = "1"\nmodulus = 7\ntolerance.absolute = 1', "9: tolerance has no meaning with"),
        (TOP + OUTPUT + 'input = true\nexpect = "d + 1"', "8: expect uses d, which the kernel changes: write old(d)"),
        (TOP + OUTPUT + 'expect = "old(d)"', "7: expect uses old(d), but old takes"),
        (TOP + BUFFER + "scratch = true\n" + OUTPUT + 'expect = "a"', "12: expect uses a, which is not an input"),
        (TOP + FLOATS + "real = [0, 1]\n" + OUTPUT + 'expect = "a"\nmodulus = 7', "12: expect uses a, which is not"),
        (TOP + BUFFER.replace("4", "5") + OUTPUT + 'expect = "a"', "11: expect has shape [5], but d has [4]"),
        (TOP + BUFFER + '[[launch]]\n[[launch]]\nargs = ["b"]', "8: args names b, which no [[arg]] declares"),
        (TOP + BUFFER + '[[launch]]\nargs = ["a + 5"]', "7: args has a + 5, but a has only 4 elements"),
        (TOP + BUFFER + '[[launch]]\nargs = ["a - 1"]', "7: args has 'a - 1': write the name"),
        (TOP + BUFFER + '[[launch]]\nargs = ["a[4]"]', "7: args has a[4], but a has only 4 elements"),
        (TOP + SCALAR + '[[launch]]\nargs = ["n[0]"]', "7: args has n[0], but only an element of a plain input"),
        (TOP + BUFFER + 'secret = true\n[[launch]]\nargs = ["a[0]"]', "8: args has a[0], but a secret cannot"),
        (TOP + BUFFER + "[[launch]]\nargs = [3]", "7: args has 3: write the name"),
        (TOP + SCALAR + '[[launch]]\nargs = ["n + 1"]', "7: args adds an offset to n, which is a scalar"),
        (TOP + 'args = ["a"]\n' + BUFFER + OUTPUT, "2: args: no launch is passed the output d"),
        (TOP + "[[launch]]\ngrid = 2\nblocks = [2]", "4: blocks has 2, which is outside the grid [2, 1, 1]"),
        (TOP + "grid = [2, 2]\nblocks = [[2, 0]]\n[[launch]]", "3: blocks has [2, 0], which is outside"),
        (TOP + "blocks = []", "2: blocks must list"),
        (TOP + '[[launch]]\nsource = "a.cu"', "3: source belongs above"),
    ],
)
def test_each_mistake_names_its_line(load, tmp_path, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert str(error.value).startswith(f"{tmp_path / 'case.toml'}:{message}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("case.toml", b"source = ", "is not valid TOML"),
        ("case.toml", TOP.encode("utf-16"), "is not UTF-8 text"),
        ("kernel.cu", b"", "is a kernel, not a case"),
    ],
)
def test_files_that_are_not_cases(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_case(tmp_path / name)


def test_windows_files_in_a_folder_with_spaces(tmp_path):
    (folder := tmp_path / "my kernels é").mkdir()
    for name, text in {
        "case.toml": 'source = ["a part.cu", "kernel.cu"]\nblock = 4\n' + OUTPUT,
        "a part.cu": "#define TWICE(x) \\\n (2 * (x))\n",
        "kernel.cu": "// é\n__global__ void f(int* d) { d[threadIdx.x] = TWICE(threadIdx.x); }\n",
    }.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert run(folder)["d"].tolist() == [0, 2, 4, 6]


def test_random_inputs_keep_to_what_is_assumed(load):
    def drawn(text, seed=0):
        return random_inputs(load(TOP + text.replace("[4]", "[4000]")), seed)["a"]

    assert set(drawn(BUFFER + "range = [-1, 2]")) == {-1, 0, 1, 2}
    assert set(drawn(BUFFER + "values = [0, 1, 127]")) == {0, 1, 127}
    assert set(drawn(FLOATS + "range = [0, 2]")) == {0, 1, 2}
    reals = drawn(FLOATS + "real = [-0.5, 1.0]")
    assert -0.5 <= reals.min() < -0.49 and 0.99 < reals.max() <= 1 and len(set(reals)) > 1000
    assert (drawn(BUFFER, 1) == drawn(BUFFER, 1)).all() and (drawn(BUFFER, 1) != drawn(BUFFER, 2)).any()


def test_arrays_survive_a_file_and_are_checked(tmp_path):
    buffers, values = [Input("a", "bfloat16", (2,))], np.array([1.5, -3], ml_dtypes.bfloat16)
    write_arrays(tmp_path / "x.npz", {"a": values})
    assert checked_arrays(buffers, read_arrays(tmp_path / "x.npz"), "x")["a"].tolist() == [1.5, -3]
    for arrays, message in [({"b": values}, "no array named a"), ({"a": [1]}, "has shape"), ({"a": [1, 257]}, "257")]:
        with pytest.raises(InputError, match=message):
            checked_arrays(buffers, arrays, "x")
    (tmp_path / "x.npz").write_text("text")
    with pytest.raises(InputError, match=r"is not an \.npz archive"):
        read_arrays(tmp_path / "x.npz")
