"""The project's own kernels, and the same transform as other authors would write it."""

import itertools
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cuda.pathfinder import find_nvidia_binary_utility

from warpproof.backends import Case, Input, Output, compile_case, random_inputs, run
from warpproof.backends.devices.backend import Emulator
from warpproof.kernels import BUILTIN_CASES, CUDA_FOLDER, find_case, recipes, run_batch
from warpproof.model import Fault, InputError
from warpproof.model.architectures import find_architecture
from warpproof.verify import Verdict, prove
from warpproof.verify.conformance import Status
from warpproof.verify.conformance.recordings.replay import check_builtin_claim
from warpproof.verify.deadline import Deadline
from warpproof.verify.mismatch import find_mismatch
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.theorem import translate
from warpproof.verify.prover.trusted.translation.goals import Subject
from warpproof.verify.prover.trusted.words.listener import Listener

SHUFFLE = "fragment.cuh", "a.r[4], a.r[5], a.r[2], a.r[3]", "a.r[2], a.r[3], a.r[4], a.r[5]"
TWIDDLES = "mlkem_twiddles.cuh"
STYLES = list(
    itertools.product(
        ["MONTGOMERY_16", "MONTGOMERY_32", "BARRETT", "BARRETT_64"],
        [6, 8],
        ["SHIFTS", "PRMT"],
        ["WMMA", "MMA_SYNC"],
        ["sm_80", "sm_90"],
    )
)
# Every choice occurs among the first four, and twice or more among all.
QUICK_STYLES = [STYLES[index] for index in (0, 21, 35, 57, 15, 26, 44, 54)]
QUICK_PROOFS = {
    *("chain", "chain-right", "mlkem-ntt", "mlkem-intt", "mlkem-basemul", "mlkem-polymul", "mldsa-ntt"),
    *("mldsa-pointwise", "mlkem-butterfly-ntt", "convkyber-3phase-intt", "convkyber-3phase-karatsuba-ntt"),
    *("sable-scabbard", "sable-toeplitz", "lac512-wgmma", "mlkem-folded-row", "mldsa-folded-ntt"),
}


def edited(name, folder, file, old, new):
    copy = shutil.copytree(CUDA_FOLDER, folder / "cuda")
    (changed,) = [path for path in copy.rglob(file) if "whole" not in path.relative_to(copy).parts]
    assert changed.read_text().count(old) == 1
    changed.write_text(changed.read_text().replace(old, new))
    return replace(BUILTIN_CASES[name].case(), source=copy / BUILTIN_CASES[name].source, include=[copy])


def styled_ntt(reduction, limb_bits, packing, product):
    return Case(
        Path(__file__).with_name("ntt_styles.cu"),
        [Input("f", "int16", [256], (-3328, 3328)), Output("f_hat", "int16", [256], expect="mlkem_ntt(f)")],
        defines={"REDUCTION": reduction, "LIMB_BITS": limb_bits, "PACKING": packing, "PRODUCT": product},
    )


def is_costly(name):
    return any(part in name for part in ("matvec", "espada", "scanning", "2phase", "1024", "schoolbook"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] * is_costly(name)) for name in BUILTIN_CASES]
)
def test_each_built_in_case_meets_its_claim_on_a_batch(name):
    check = check_builtin_claim(name, Emulator())
    assert check.status is Status.PASSED, check.detail


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_a_case_for_hopper_is_skipped_elsewhere(arch):
    check = check_builtin_claim("lac512-wgmma", Emulator(find_architecture(arch)))
    assert check.status is Status.SKIPPED and f"needs sm_90a, not {arch}" in check.detail


def test_the_wgmma_kernel_needs_its_proxy_fence(tmp_path):
    case = edited("lac512-wgmma", tmp_path, "wgmma.cu", "if (ON_WGMMA) publish_stores();", "")
    with pytest.raises(Fault, match=r"fence\.proxy"):
        run(case, random_inputs(case))


def proof_marks(name):
    if name in ("chain", "chain-right", "mlkem-ntt", "mlkem-basemul"):
        return []
    return [pytest.mark.long if name in QUICK_PROOFS else pytest.mark.slow]


@pytest.mark.parametrize("name", [pytest.param(name, marks=proof_marks(name)) for name in BUILTIN_CASES])
def test_each_built_in_case_is_proved(name):
    result = prove(name)
    assert result.verdict is Verdict.PROVED, result.message
    assert all(span.spare_bits >= 0 for row in result.headroom for span in (row.a, row.b, row.d))


@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("mlkem-ntt", *SHUFFLE),
        pytest.param("mlkem-intt", *SHUFFLE, marks=pytest.mark.slow),
        pytest.param("mldsa-ntt", *SHUFFLE, marks=pytest.mark.slow),
        ("mlkem-ntt", TWIDDLES, "twiddle(j / 2 * g(i0))", "twiddle(j / 2 * g(i0)) + (i0 == 9 && j == 5)"),
        ("mlkem-intt", TWIDDLES, "twiddle(-8 * j0 * g(i0))", "twiddle(-8 * j0 * g(i0)) + (i0 == 9 && j0 == 5)"),
    ],
)
@pytest.mark.long
def test_a_changed_twiddle_or_a_missing_shuffle_is_refuted(tmp_path, name, file, old, new):
    case = edited(name, tmp_path, file, old, new)
    result = prove(case)
    assert result.verdict is Verdict.REFUTED
    assert find_mismatch(case, result.witness, run(case, result.witness))
    assert not find_mismatch(case, result.witness, run(find_case(name), result.witness))


@pytest.mark.parametrize("name", ["mlkem-ntt", "mlkem-intt"])
def test_the_output_range_is_part_of_the_claim(name):
    case = find_case(name)
    given, output, count = case.arguments
    result = prove(replace(case, arguments=[given, replace(output, range=(0, 3327)), count]))
    assert result.verdict is Verdict.REFUTED and "is 3328, outside the claimed range" in result.message


@pytest.mark.parametrize(
    ("name", "change"),
    [
        pytest.param("convkyber-3phase-karatsuba-ntt", {"range": (-4096, 8191)}, marks=pytest.mark.slow),
        ("convkyber-3phase-karatsuba-ntt-int8", {"range": (-127, 127)}),
        ("sable-scabbard", {"range": (0, 4095)}),
    ],
)
def test_the_input_ranges_are_needed(name, change):
    case = find_case(name)
    first, *others = case.arguments
    assert prove(replace(case, arguments=[replace(first, **change), *others])).verdict is Verdict.REFUTED


@pytest.mark.slow
def test_products_cancel_only_where_their_factors_are_multiples():
    """The expansion alone, with no search for an input."""
    case = find_case("mlkem-matvec-1x2")
    a_hat, v, w, count = case.arguments
    for claim, is_right in [
        (w.expect, True),
        (w.expect.replace("(v)", "(v[:, ::-1])"), False),
        (f"2 * {w.expect}", False),
    ]:
        claimed = replace(case, arguments=[a_hat, v, replace(w, expect=claim), count])
        subject = Subject(claimed.plan, claimed.claim, compile_case(claimed), None)
        conjecture, translation = translate(subject, Normaliser(), Listener(), Deadline(300))
        assert (not conjecture.checker.residual(translation.outputs[5].equation)) == is_right


def memory_use(name, folder):
    """What the PTX and the assembler's report show of memory other than global, and of exchanges between lanes."""
    kernel = compile_case(find_case(name))
    (folder / "kernel.ptx").write_text(kernel.ptx)
    command = [find_nvidia_binary_utility("ptxas"), "-arch=sm_90", "-v", "-e", kernel.kernel.name, "kernel.ptx"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    assert "bytes spill stores" in log
    mnemonics = " ".join(instruction.mnemonic for instruction in kernel.kernel.instructions)
    return re.findall(r"\.shared|\.local|shfl|\bbar\.", mnemonics) + re.findall(
        r"\b[1-9]\d* bytes (?:stack|spill|smem)", log
    )


REGISTER_KERNELS = [name for name in BUILTIN_CASES if re.match("chain|ml...-(?!butterfly)|convkyber-3", name)]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK_PROOFS else pytest.mark.slow) for n in REGISTER_KERNELS]
)
@pytest.mark.long
def test_the_register_kernels_are_memory_less(name, tmp_path):
    assert not memory_use(name, tmp_path)


def test_the_two_phase_transform_is_not(tmp_path):
    assert {".shared", "bar.", "4640 bytes smem"} <= set(memory_use("convkyber-2phase-ntt", tmp_path))


@pytest.mark.parametrize("name", ["scanning-ntt", "convkyber-2phase-ntt", "mlkem-butterfly-ntt"])
def test_a_batch_of_any_shape_and_size(name, monkeypatch):
    f = np.random.default_rng(0).integers(-3328, 3329, (3, 7, 256))
    whole = run_batch(BUILTIN_CASES["mlkem-ntt"], Emulator(), f)
    monkeypatch.setattr(recipes, "_BYTES_PER_RUN", 10_000)
    np.testing.assert_array_equal(run_batch(BUILTIN_CASES[name], Emulator(), f), whole)


@pytest.mark.parametrize(("f", "message"), [(np.full(256, 8192), "is for f in"), (np.zeros(255, int), "ends in")])
def test_a_batch_outside_the_claim_is_refused(f, message):
    with pytest.raises(InputError, match=message):
        run_batch(BUILTIN_CASES["mlkem-ntt"], Emulator(), f)


@pytest.mark.parametrize(
    "style", [*QUICK_STYLES[:4], *(pytest.param(style, marks=pytest.mark.slow) for style in QUICK_STYLES[4:])], ids=str
)
@pytest.mark.long
def test_an_ntt_in_another_style_is_proved(style):
    result = prove(styled_ntt(*style[:-1]), arch=style[-1])
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.gpu
@pytest.mark.parametrize("name", BUILTIN_CASES)
def test_the_gpu_gives_the_emulators_bits(gpu, name):
    case = find_case(name)
    inputs = random_inputs(case, np.random.default_rng(1))
    np.testing.assert_equal(dict(run(case, inputs, backend=gpu)), dict(run(case, inputs)))
