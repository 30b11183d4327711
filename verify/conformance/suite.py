"""Finds what there is to check under some paths, and checks it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...backends.backend import Backend, Emulator
from ...backends.gpgpusim import GpgpuSim
from ...backends.gpu import Gpu
from ...backends.native import NativeAmx
from ...backends.running import BACKENDS, open_backend
from ...kernels.catalogue import BUILTIN_CASES
from ...kernels.whole import PATHS
from ...model.errors import InputError, MissingBackendError
from . import acvp, amx_vectors, known_answers, rsp
from .archives import ARCHIVE_SUFFIX, unpacked
from .campaign import Campaign, start_campaign, summary
from .methods import ALL, Methods
from .recordings import check_builtin_claim, check_recording
from .report import Cell, Check, Job, Status

HARDWARE_RECORDING = Path(__file__).with_name("h100.tar.xz")
INTEL_RECORDING = Path(__file__).with_name("xeon.tar.xz")
KINDS = f"a case with recorded.npz, a {ARCHIVE_SUFFIX} archive of them, ACVP JSON, .rsp or AMX vectors"
_VECTOR_SET_NAMES = ("internalProjection", "prompt", "expectedResults")


class Plan(NamedTuple):
    """What `conform` was asked. Any process finds the same jobs from it, in the same order."""

    paths: list[Path]
    backend: str | Backend | None
    arch: str | None
    method: str | None
    campaign: Campaign | None


class Outline(NamedTuple):
    """What a report starts from, and the name of each job."""

    backend: str
    method: str | None
    campaign: dict[str, Any] | None
    names: list[str]


class JobResult(NamedTuple):
    checks: list[Check]
    cells: list[Cell]
    findings: dict[str, Any]
    recorded: dict[str, bytes]


class Suite(ExitStack):
    """A plan's jobs, with the back end and the temporary files that they need."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        paths, campaign, backend = plan.paths, plan.campaign, open_backend(plan.backend or Emulator.name, plan.arch)
        is_device, is_builtin = backend.name != Emulator.name, not paths and campaign is None
        self._methods = methods = Methods(backend, plan.method or (ALL if is_builtin else None), {})
        if campaign is not None and not is_device:
            raise InputError("a campaign compares a device with the emulator: add --backend gpu")
        campaign = Campaign() if is_builtin and is_device and not isinstance(backend, GpgpuSim) else campaign
        with ExitStack() as stack:
            others = BACKENDS[1:] if plan.backend is None else ()
            self._jobs = list(
                _builtin_jobs(methods, others, stack) if is_builtin else _found_jobs(paths, methods, stack)
            )
            self._campaign = campaign and start_campaign(
                campaign, backend, Path(stack.enter_context(TemporaryDirectory()))
            )
            self._jobs += self._campaign.jobs() if self._campaign else []
            self.push(stack.pop_all())
        about = summary(campaign, self._campaign) if campaign and self._campaign else None
        self.outline = Outline(backend.description, methods.wanted, about, [name for name, _ in self._jobs])

    def run(self, number: int) -> JobResult:
        self._methods.cells.clear()
        checks = self._jobs[number][1]()
        checks, recorded = [checks] if isinstance(checks, Check) else list(checks), {}
        if self._campaign and (folder := self._campaign.recordings):
            for file in _files_under(folder):
                recorded[file.relative_to(folder).as_posix()] = file.read_bytes()
                file.unlink()
        findings = self._campaign.findings() if self._campaign else {}
        return JobResult(checks, list(self._methods.cells.values()), findings, recorded)


def _builtin_jobs(methods: Methods, others: Iterable[str], stack: ExitStack) -> Iterator[Job]:
    backend = methods.backend
    # These are all CUDA, and would take a timing simulator hours.
    if not isinstance(backend, NativeAmx | GpgpuSim):
        yield from ((name, partial(check_builtin_claim, name, backend)) for name in BUILTIN_CASES)
        for name in known_answers.ACCUMULATED_DIGESTS:
            yield name, partial(_check_accumulated, name, backend, None, known_answers.ROUNDS)
            for path in PATHS if isinstance(backend, Gpu) else ():
                yield f"{name} by {path}", partial(_check_accumulated, name, backend, path, known_answers.MANY_ROUNDS)
        yield from _archived_jobs(HARDWARE_RECORDING, "built-in H100 recordings", backend, stack)
    if isinstance(backend, Emulator):
        yield from _archived_jobs(INTEL_RECORDING, "built-in Intel AMX recordings", backend, stack)
    rows = [(name, method) for name in known_answers.QUICK_DIGESTS for method in methods.serving(name)]

    @cache
    def opened(column: str | Backend) -> Methods | MissingBackendError:
        try:
            return Methods(open_backend(column), methods.wanted, methods.cells)
        except MissingBackendError as missing:
            return missing

    def check_cell(column: str | Backend, title: str, name: str, method: str) -> list[Check]:
        if isinstance(there := opened(column), Methods):
            return _check_cell(there, name, method)
        methods.cells[name, method, title] = Cell(name, method, title, reason=there.reason)
        return []

    for title, column in {backend.name: backend, **{other: other for other in others}}.items():
        for name, method in rows:
            yield f"{name} by {method} on {title}", partial(check_cell, column, title, name, method)


def _check_accumulated(name: str, backend: Backend, method: str | None, rounds: int) -> Iterator[Check]:
    source = known_answers.SOURCE + f", by {method}" * bool(method)
    checks = Methods(backend, method, {}).check(source, name, 1, lambda s: [known_answers.check_accumulated(s, rounds)])
    return (replace(check, source=source) for check in checks)


def _check_cell(methods: Methods, name: str, method: str) -> list[Check]:
    """A cell that cannot run says so in the matrix, and is not counted as skipped."""
    source = f"the matrix of schemes and methods, on {methods.backend.name}"
    checks = methods.check_cell(source, name, method, 1, lambda scheme: [known_answers.check_quickly(scheme)])
    return [replace(check, source=source) for check in checks if check.status is not Status.SKIPPED]


def _archived_jobs(archive: Path, source: str, backend: Backend, stack: ExitStack) -> Iterator[Job]:
    """The archive stays unpacked until `stack` closes."""
    for file in _files_under(stack.enter_context(unpacked(archive))):
        if file.name == "case.toml":
            yield file.parent.name, partial(check_recording, file, source, backend, file.parent.name)
        elif file.name.endswith(amx_vectors.VECTORS_SUFFIX):
            yield file.name, partial(amx_vectors.check_vectors, file, backend, source)


def _files_under(folder: Path) -> list[Path]:
    """Hidden files are left out: they belong to editors, version control and archivers."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts))


def _found_jobs(paths: list[Path], methods: Methods, stack: ExitStack) -> Iterator[Job]:
    seen, backend = set[Path](), methods.backend
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        is_named = not path.is_dir()
        for file in [path] if is_named else _files_under(path):
            if is_named and file.name.endswith(ARCHIVE_SUFFIX):
                yield from _archived_jobs(file, str(file), backend, stack)
                continue
            if file.name.endswith((".json", ".json.gz")):
                file = acvp.questions_file(file)
                job = partial(_check_json, file, methods, is_named or file.name.startswith(_VECTOR_SET_NAMES))
            elif file.name == "case.toml" or (is_named and file.suffix == ".toml"):
                job = partial(check_recording, file, str(path), backend)
            elif file.name.endswith(amx_vectors.VECTORS_SUFFIX):
                job = partial(amx_vectors.check_vectors, file, backend)
            elif file.suffix.lower() == ".rsp":
                job = partial(rsp.check_answers, file, methods)
            elif is_named:
                raise InputError(f"{file} is not something that can be checked: give {KINDS}")
            else:
                continue
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield f"{file.parent.name}/{file.name}", job


def _check_json(file: Path, methods: Methods, is_required: bool) -> Iterable[Check]:
    """A folder may hold other JSON files, which are passed over."""
    if (loaded := acvp.load_tests(file)) is None:
        if is_required:
            raise InputError(f"{file} is not an ACVP vector set: it has no testGroups")
        return []
    algorithm, tests = loaded
    if file.name.startswith("prompt"):
        # NIST ships each vector twice, here and in the projection. One that agrees with its twin counts once.
        projections = (acvp.load_tests(twin) for twin in file.parent.glob("internalProjection.json*"))
        twins = {twin["tcId"]: twin for projection in projections if projection for twin in projection[1]}
        tests = [test for test in tests if not test.items() <= twins.get(test["tcId"], {}).items()]
    return acvp.check_vectors(file, algorithm, tests, methods)
