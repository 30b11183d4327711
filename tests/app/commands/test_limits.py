"""Past a limit there is a quick refusal, even with little memory. An interruption or a crash leaves nothing behind."""

import gzip
import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from warpproof.backends import Input, Output, open_backend, run
from warpproof.backends.files import read_arrays, write_arrays, write_text
from warpproof.model import Fault, InputError

MEMORY_CAP = 3 << 29
PTX = (
    ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 d) {\n.reg .b32 %r;\nBODY\nret;\n}\n"
)


def case(top="", arg="shape = [4]", more=0):
    others = "".join(f'[[arg]]\nname = "x{n}"\ndtype = "int8"\nshape = [2000000000]\n' for n in range(more))
    return (
        f'source = "k.ptx"\nargs = ["d"]\n{top}\n[[arg]]\nname = "d"\ndtype = "int32"\noutput = true\n{arg}\n{others}'
    )


def capped(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "warpproof.app", *arguments],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("toml", "body", "message"),
    [
        pytest.param(case(), None, "limit of 67,108,864 bytes", id="source"),
        pytest.param(case(), f"mov.b32 %r, {'(' * 5000}1{')' * 5000};", "nested too deeply", id="depth of PTX"),
        pytest.param(case(arg=f'shape = [4]\nexpect = "{"-" * 3000}1"'), "", "deep", id="depth of a claim"),
        pytest.param(case(arg="shape = [100000000000]"), "", "limit of 137,438,953,472 bytes", id="one buffer"),
        pytest.param(case(more=1000), "", "would take 2,000.0 GB", id="all buffers"),
        pytest.param(case(arg="shape = [500000000]"), "", "out of memory", id="within the limit, beyond the cap"),
        pytest.param(case("grid = 2000000000\nblock = 1024"), "", "at most 1,073,741,824 threads", id="threads"),
        pytest.param(case(), "again: bra again;", "after 2,000,000 steps", id="steps", marks=pytest.mark.slow),
    ],
)
def test_a_limit_is_refused_in_one_line(tmp_path, toml, body, message):
    (tmp_path / "case.toml").write_text(toml)
    (tmp_path / "k.ptx").write_text(PTX.replace("BODY", body or ""))
    if body is None:
        os.truncate(tmp_path / "k.ptx", 1 << 32)
    result = capped(tmp_path, "run", ".")
    assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1, result.stderr


@pytest.mark.long
def test_vectors_that_unpack_without_end(tmp_path):
    (tmp_path / "prompt.json.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 400)
    result = capped(tmp_path, "conform", "prompt.json.gz")
    assert result.returncode == 2 and "limit of 536,870,912 bytes" in result.stderr


def test_arrays_that_unpack_without_end(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", b"")
        archive.getinfo("a.npy").file_size = 1 << 40
    with pytest.raises(InputError, match=r"would take 1,099\.5 GB"):
        read_arrays(tmp_path / "a.npz")


def test_arrays_load_without_pickle(tmp_path):
    np.savez(tmp_path / "a.npz", a=np.array([{}], object))
    with pytest.raises(InputError, match="numeric arrays"):
        read_arrays(tmp_path / "a.npz")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    class Interrupted(dict):
        def items(self):
            yield "a", np.zeros(9)
            raise KeyboardInterrupt

    write_text(file := tmp_path / "out.npz", "old")
    with pytest.raises(KeyboardInterrupt):
        write_arrays(file, Interrupted())
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"


@pytest.mark.gpu
def test_a_crash_on_the_gpu_is_not_inherited(gpu, cuda_case):
    code = "__global__ void k(const long long* at, int* d) { d[*at] = 7; }"
    stray = cuda_case(code, Input("at", "int64", (1,)), Output("d", "int32", (1,)), block=1)
    for _ in range(2):
        with pytest.raises(Fault, match="the GPU stopped the kernel"):
            run(stray, {"at": [1 << 40]}, backend=gpu)
        for device in (gpu, open_backend("gpu")):
            assert run(stray, {"at": [0]}, backend=device)["d"] == [7]
