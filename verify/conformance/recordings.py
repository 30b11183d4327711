"""A case run on a back end and compared with its `recorded.npz`, bit for bit, or with its claim."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np

from ...backends.amx import load_kernel
from ...backends.arguments import as_words, checked_arrays
from ...backends.backend import Backend, Outputs
from ...backends.case_file import load_case
from ...backends.files import Arrays, read_arrays, read_text
from ...backends.running import choose_inputs
from ...kernels.catalogue import BUILTIN_CASES
from ...kernels.recipes import compiled
from ...model.errors import Fault, InputError, MissingBackendError, UnsupportedError
from .. import search
from ..mismatch import element_name, find_mismatch
from .generated.differences import describe_difference, generated_target, read_legend
from .report import Check, Status


def first_difference(actual: Outputs, recorded: Arrays) -> str | None:
    """Where only chosen blocks ran, what they did not store means nothing."""
    for name, array in actual.items():
        ours, theirs = as_words(array).ravel(), as_words(recorded[name]).ravel()
        if len(wrong := np.flatnonzero((ours != theirs) & np.ravel(actual.stored.get(name, True)))):
            at = int(wrong[0])
            return (
                f"{element_name(name, array.shape, at)} is {array.flat[at]} ({ours[at]:#x}), recorded "
                f"{recorded[name].flat[at]} ({theirs[at]:#x}); {len(wrong)} of {array.size} elements differ"
            )
    return None


def _difference(ptx: str, inputs: Arrays, actual: Outputs, recorded: Arrays) -> str | None:
    plain = first_difference(actual, recorded)
    if plain and (legend := read_legend(ptx)):
        # A generated case that has since been edited may no longer fit its legend.
        with suppress(InputError, LookupError, ValueError):
            return describe_difference(legend, inputs, actual, recorded, "recorded")
    return plain


def check_recording(file: Path, source: str, backend: Backend, name: str | None = None) -> Check:
    name, recording = name or str(file.parent), file.with_name("recorded.npz")
    if not recording.is_file():
        return Check(source, name, Status.SKIPPED, "there is no recorded.npz to compare with")
    case = load_case(file)
    if case.inputs and not case.beside("inputs.npz"):
        raise InputError(f"{recording} needs the inputs.npz that it was recorded with beside it")
    recorded = checked_arrays(case.outputs, read_arrays(recording), str(recording))
    if not recorded:
        return Check(source, name, Status.SKIPPED, "the case has no output to compare")
    ptx = read_text(text) if (text := case.beside("kernel.ptx")) else ""
    if (target := generated_target(ptx)) not in (None, backend.architecture.name):
        return Check(source, name, Status.SKIPPED, f"the recording is of {target}: pass --arch {target}")
    try:
        inputs, kernel = choose_inputs(case)[0], load_kernel(case, backend.architecture)
        actual = backend.run(case, inputs, kernel)
        difference = _difference(ptx, inputs, actual, recorded)
        if difference and actual.caveats:
            difference += f". The kernel is not bit-exact: {actual.caveats[0]}"
        return Check.of(source, name, difference)
    except (UnsupportedError, MissingBackendError) as error:
        return Check(source, name, Status.SKIPPED, str(error))
    except Fault as fault:
        return Check.of(source, name, str(fault))


def check_builtin_claim(name: str, backend: Backend) -> Check:
    """Random and extreme operands, as the instances of one batch."""
    recipe, source = BUILTIN_CASES[name], "built-in kernels"
    trials = (*search.probes(recipe.case(), np.random.default_rng(0)), *search.extremes(recipe.case()))
    case = recipe.case(len(trials) * recipe.group)
    inputs = {given.name: np.concatenate([trial[given.name] for trial in trials]) for given in case.inputs}
    try:
        mismatch = find_mismatch(case, inputs, backend.run(case, inputs, compiled(recipe, backend)))
    except (UnsupportedError, MissingBackendError) as error:
        return Check(source, name, Status.SKIPPED, str(error))
    return Check.of(source, name, mismatch and str(mismatch))
