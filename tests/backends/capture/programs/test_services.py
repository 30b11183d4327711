"""Right programs print what they do on an H100."""

import re

import pytest

from warpproof.backends.capture.programs.memory.allocations import Allocation
from warpproof.model import Fault, UnsupportedError

from .conftest import HERE

PRINTED = "".join(f"{lane} ab  |+0.12 10000000000 x 1   7 1.000000e+10 %\n" for lane in range(2))
ERRORS = (
    "cudaErrorInvalidValue\ncudaErrorInvalidSymbol\ncudaErrorInvalidPitchValue\ninvalid argument\ncudaSuccess\n"
    "cudaErrorStreamCaptureUnsupported\ncudaErrorStreamCaptureInvalidated\n"
)
SCENES = {
    "pointers_in_memory": "10\n",
    "symbols": "142\n10\n40\n",
    "printing": f"before\n{PRINTED}after\n",
    "restart": "2\n1\n1\n",
    "boxes": "0 7 10 11 18 19 22 23\n",
    "registered": "0 7 2 0\n",
    "graph": "0\n3\n6\n",
    "built_graph": "701 701\n705 705\n",
    "cooperative": "191 190\ncudaErrorCooperativeLaunchTooLarge\n",
    "threads": "cudaSuccess\n0 5 10 15\n",
    "errors": ERRORS,
    "unused_scratch": "6\n",
}
ANSWERS = dict(re.findall(r"(?ms)^# (\w+)\n(.*?)(?=^# |\Z)", (HERE / "answers.txt").read_text()))


@pytest.mark.long
@pytest.mark.parametrize("native", ["never", "always"])
@pytest.mark.parametrize("scene", SCENES)
def test_a_scene(built, play, monkeypatch, scene, native):
    monkeypatch.setenv("WARPPROOF_NATIVE", native)
    played = play(built("services"), scene)
    assert (played.output, played.result.status) == (SCENES[scene], 0)


@pytest.mark.long
@pytest.mark.parametrize("scene", ANSWERS)
def test_the_runtime_answers_as_nvidia_s_does(built, play, scene):
    assert play(built("answers"), scene).output == ANSWERS[scene]


@pytest.mark.long
def test_a_launch_that_starts_again_needs_its_memory_back(built, play, monkeypatch):
    monkeypatch.setattr(Allocation, "restore", lambda *_: None)
    assert play(built("services"), "restart").output != SCENES["restart"]


@pytest.mark.long
@pytest.mark.parametrize(("arch", "shown"), [(None, "9.0 232448 256 20000 11"), ("sm_120", "12.0 101376 256 20000 4")])
def test_attributes_are_those_of_the_architecture(built, play, arch, shown):
    """A block has 20,000 bytes and 1,024 that are reserved, rounded up to 128. A multiprocessor has 228 or 100 KiB."""
    assert play(built("services"), "attributes", arch=arch).output == f"{shown}\n"


@pytest.mark.long
def test_a_conversion_that_cuda_lacks_is_pointed_out(built, play):
    (note,) = play(built("services"), "foreign_conversion").notes
    assert re.search(r"services.cu:\d+: a kernel's printf has no %zu", note)
    assert not play(built("services"), "printing").notes


@pytest.mark.long
def test_a_call_that_is_lacking_is_named(built, play):
    with pytest.raises(UnsupportedError, match=r"services.cu:\d+: cudaDestroyTextureObject is not among"):
        play(built("services"), "texture")


@pytest.mark.slow
def test_thrust_and_cub(play):
    played = play([HERE / "libraries.cu", "--extended-lambda"])
    assert [line.split()[-1] for line in played.output.splitlines()] == ["agrees"] * 5


@pytest.mark.long
def test_sources_that_are_compiled_apart_and_linked(play, tmp_path):
    (tmp_path / "a.cu").write_text("__device__ int base = 30;\n__device__ int plus(int x) { return x + base; }\n")
    (tmp_path / "b.cu").write_text("""
        #include <cstdio>
        extern __device__ int base;
        __device__ int plus(int);
        __global__ void k() { base += 10; printf("%d\\n", plus(2)); }
        int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }""")
    assert play([tmp_path / "a.cu", tmp_path / "b.cu", "-rdc=true"]).output == "42\n"


@pytest.mark.long
def test_the_outside_programs(shared, play):
    for folder in sorted(shared.glob("programs/runs/*")):
        played = play(sorted(folder.glob("*.cu")))
        assert (played.output, played.result.status) == ((folder / "stdout.txt").read_text(), 0)
    for folder in sorted(shared.glob("programs/fault/*")):
        with pytest.raises(Fault, match="race"):
            play(sorted(folder.glob("*.cu")))
