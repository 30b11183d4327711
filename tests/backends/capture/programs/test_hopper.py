"""Whole programs with tensor maps and clusters."""

import re
import tomllib

import pytest

from warpproof.backends import load_case
from warpproof.backends.capture.programs.host.building import NvccCommand
from warpproof.model import Fault, InputError, UnsupportedError
from warpproof.verify import conform, prove

from .conftest import HERE

ANSWERS = dict(re.findall(r"(?ms)^# (\w+)\n(.*?)(?=^# |\Z)", (HERE / "hopper.txt").read_text()))


@pytest.mark.long
@pytest.mark.parametrize("scene", ANSWERS)
def test_a_scene_prints_what_it_does_on_a_gpu(built, play, scene):
    assert play(built("hopper"), scene).output == ANSWERS[scene]


@pytest.mark.long
@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("freed_tensor", "use after free: .* of tensor"),
        ("tensor_too_small", "out of bounds: a 16-byte read at byte 576 of tensor"),
        ("map_not_encoded", "the tensor map .* was made neither by the host"),
    ],
)
def test_a_wrong_map_is_a_fault(built, play, scene, message):
    with pytest.raises(Fault, match=message):
        play(built("hopper"), scene)
    assert play(built("hopper"), scene, "mended").result.status == 0


@pytest.mark.long
def test_an_entry_point_that_is_lacking_is_named(built, play):
    with pytest.raises(UnsupportedError, match=r"hopper.cu:\d+: cuTensorMapEncodeIm2col needs a real GPU"):
        play(built("hopper"), "other_entry_point")


@pytest.mark.long
def test_a_refused_map_gets_a_note_with_the_reason(built, play):
    notes = "\n".join(play(built("hopper"), "bad_maps").notes)
    assert re.search(
        r"cuTensorMapEncodeTiled at hopper.cu:\d+ returns CUDA_ERROR_INVALID_VALUE: .* swizzle of 32", notes
    )


@pytest.mark.long
def test_maps_in_parameters_are_captured_as_keys(built, play, tmp_path):
    play(built("hopper"), "maps_in_parameters", capture_folder=tmp_path)
    text = (file := tmp_path / "002-by_field" / "case.toml").read_text()
    arguments = {each.pop("name"): each for each in tomllib.loads(text)["arg"]}
    assert arguments["task_source"] == {
        "tensor_map": "task_source_tensor",
        "box": [4, 8],
        "shape": [6, 12],
        "offset": 72,
    }
    assert arguments["task_source_tensor"] == {"dtype": "int32", "shape": [2, 6, 12]}
    assert conform(sorted(tmp_path.iterdir()))
    for row, verdict in ((3, "proved"), (4, "refuted")):
        claim = f'expect = "task_source_tensor[1, {row}, 8:]"\nslice = "[:4]"\n#'
        file.write_text(text.replace('# expect = "..."', claim))
        assert prove(load_case(file)).verdict == verdict


@pytest.mark.long
def test_a_map_in_memory_is_not_captured(built, play, tmp_path):
    with pytest.raises(InputError, match="reads a tensor map in constant_map"):
        play(built("hopper"), "maps_in_memory", capture_folder=tmp_path, captured_launches=range(1, 2))


@pytest.mark.long
def test_a_cluster_is_captured(built, play, tmp_path):
    play(built("hopper"), "clusters", capture_folder=tmp_path)
    assert [load_case(folder).cluster for folder in sorted(tmp_path.iterdir())] == [2, [2, 2], 16]
    assert conform(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("words", "chosen", "built_for"),
    [
        ("-arch=sm_90a", None, "sm_90a"),
        ("-arch=sm_90a", "sm_90", "sm_90a"),
        ("-arch=sm_90a", "sm_80", "sm_80"),
        ("-gencode arch=compute_90,code=sm_90 -gencode arch=compute_90a,code=sm_90a", None, "sm_90a"),
    ],
)
def test_a_variant_that_the_options_name_is_built(words, chosen, built_for):
    assert NvccCommand.of(words.split()).architecture(chosen).name == built_for
