"""Mutates a proved kernel's PTX, and compares the prover's verdict on each mutant with what running it shows.

The whole campaign: python tests/mutants.py COUNT CASE...
"""

import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from warpproof.backends import compile_case, random_inputs, run
from warpproof.kernels import find_case
from warpproof.model import Fault, InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.mismatch import claim_applies, find_mismatch

ORACLE_RUNS = 24


def _one_of(rng, pattern, line, change):
    matches = list(re.finditer(pattern, line))
    if not matches:
        return line
    match = rng.choice(matches)
    return line[: match.start()] + change(match[0]) + line[match.end() :]


def constant(rng, line):
    def changed(text):
        value = int(text, 0)
        return str(rng.choice([value + 1, value - 1, value ^ 1 << rng.randrange(1 + abs(value).bit_length())]))

    return _one_of(rng, r"(?<=[\s+{])-?(0x[0-9a-fA-F]+|\d+)(?=U?\s*[,;\]}])", line, changed)


def operand(rng, line):
    """Takes a neighbouring register in place of a source."""

    def changed(text):
        name, number = re.fullmatch(r"(\D+)(\d+)", text).groups()
        return f"{name}{max(1, int(number) + rng.choice([-3, -2, -1, 1]))}"

    return _one_of(rng, r"(?<=, )%(r|rs|f)\d+", line, changed)


def swap(rng, line):
    return _one_of(rng, r"(?<=[ {])%\w+, %\w+(?=[,;}])", line, lambda text: ", ".join(text.split(", ")[::-1]))


def signedness(rng, line):
    return _one_of(rng, r"\.[su](?=8|16|32|64)", line, {".s": ".u", ".u": ".s"}.get)


def shift(rng, line):
    return re.sub(r"(sh[lr]\..*, )(\d+);", lambda m: f"{m[1]}{abs(int(m[2]) + rng.choice([-1, 1]))};", line)


def operation(rng, line):
    others = {"add": "sub", "sub": "add", "or": "xor", "xor": "or", "and": "or", "lt": "le", "gt": "ge", "ge": "gt"}
    return _one_of(rng, rf"\b({'|'.join(others)})(?=\.[bsu]\d)", line, others.get)


def barrier(_rng, line):
    return re.sub(r"\b(bar|barrier|cp\.async\.wait_\w+)\b[^;]*;", "", line)


MUTATIONS = (constant, operand, swap, signedness, shift, operation, barrier)


def mutants(case, folder, seed):
    """Endless different mutants that decode, each with a note of its change."""
    rng, kernel, seen = random.Random(seed), compile_case(case), set()
    lines = kernel.ptx.split("\n")
    start = next(n for n, line in enumerate(lines) if f".entry {kernel.kernel.name}(" in line)
    end = next(
        (n for n in range(start + 1, len(lines)) if re.search(r"\.entry|\.file|\.section", lines[n])), len(lines)
    )
    body = [n for n in range(start, end) if ";" in lines[n] and not lines[n].strip().startswith((".", "//"))]
    tables = [
        n
        for n, line in enumerate(lines)
        if "= {" in line and re.search(r"(\w+)\[", line)[1] in "".join(lines[start:end])
    ]
    for _ in range(100_000):
        mutation = rng.choice(MUTATIONS)
        places = tables if mutation is constant and tables and rng.random() < 0.3 else body
        changes = ((n, mutation(rng, lines[n])) for n in rng.sample(places, len(places)))
        number, line = next(((n, line) for n, line in changes if line != lines[n] and (n, line) not in seen), (0, None))
        if line is None:
            continue
        seen.add((number, line))
        file = folder / f"mutant-{len(seen)}.ptx"
        file.write_text("\n".join([*lines[:number], line, *lines[number + 1 :]]))
        mutant = replace(case, source=file, include=(), defines={}, file=None)
        # PTX knows an instance of a template by its mangled name only.
        mutant.kernel = mutant.kernel and kernel.kernel.name
        try:
            compile_case(mutant).programs  # noqa: B018
        except InputError:
            continue
        yield mutant, f"{mutation.__name__}, line {number + 1}: {lines[number].strip()[:70]} -> {line.strip()[:70]}"


def fails(case, inputs):
    try:
        return find_mismatch(case, inputs, run(case, inputs)) is not None
    except Fault:
        return True


def shown_wrong(case, seed):
    """By inputs that the prover never sees: uniform ones, with ever more elements moved to an end of their range."""
    rng = np.random.default_rng([seed, 0xD1FF])
    for share in np.linspace(0, 1, ORACLE_RUNS):
        inputs = random_inputs(case, rng)
        for argument in case.inputs:
            moved = rng.random(argument.shape) < share
            inputs[argument.name][moved] = rng.choice(argument.limits, moved.sum(), p=rng.dirichlet([0.5, 0.5]))
        if fails(case, inputs):
            return True
    return False


def campaign(case, count, folder, seed=0, timeout=60):
    """Yields (whether some input shows it wrong, the verdict, a description) for each mutant."""
    for number, (mutant, note) in zip(range(count), mutants(case, folder, seed)):
        try:
            result = prove(mutant, timeout=timeout)
            if result.witness is not None:
                assert claim_applies(mutant, result.witness) and fails(mutant, result.witness), note
            is_wrong = result.witness is not None or shown_wrong(mutant, number)
        except InputError as error:
            yield False, "refused", f"{note}: {error}"
        else:
            yield is_wrong, result.verdict, f"{note}: {result.message} ({result.seconds:.1f} s)"


def main(count, *names):
    totals = Counter()
    for name in names:
        counts = Counter()
        with tempfile.TemporaryDirectory() as folder:
            for is_wrong, verdict, description in campaign(find_case(name), int(count), Path(folder)):
                counts["wrong" if is_wrong else "not shown wrong", str(verdict)] += 1
                if verdict in (Verdict.UNDECIDED, "refused") or (is_wrong and verdict is Verdict.PROVED):
                    print(f"  {'wrong, ' * is_wrong}{verdict}: {description}", flush=True)
        print(name, dict(counts), flush=True)
        totals += counts
    print("in all", dict(totals))
    return bool(totals["wrong", "proved"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
