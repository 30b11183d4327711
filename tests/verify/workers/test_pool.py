"""Work that is spread over processes or a cluster gives what one process gives."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.paths import EXAMPLES
from warpproof.app.cli import cli
from warpproof.backends.files import read_text
from warpproof.model import InputError, LimitError
from warpproof.verify import conform
from warpproof.verify.conformance import Campaign
from warpproof.verify.conformance.recordings.archives import unpacked
from warpproof.verify.conformance.suite import HARDWARE_RECORDING, INTEL_RECORDING
from warpproof.verify.workers import pool
from warpproof.verify.workers.pool import Workers


def timeless(report):
    return report.checks, report.as_json() | {"date": None}


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    """By a relative path: 24 files of AMX vectors, one of them wrong, and a few recordings."""
    monkeypatch.chdir(tmp_path)
    with unpacked(HARDWARE_RECORDING) as folder:
        for case in sorted(folder.iterdir())[::150]:
            shutil.copytree(case, Path("my vectors", case.name))
    with unpacked(INTEL_RECORDING) as folder:
        records = list(map(json.loads, gzip.decompress(next(folder.iterdir()).read_bytes()).splitlines()))
    records[7]["sha256"] = "0" * 32
    for number in range(24):
        text = "\n".join(map(json.dumps, records[number::24]))
        Path("my vectors", f"{number}.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    return "my vectors"


def local_cluster(workers):
    """With no dashboard, a scheduler still serves HTTP, by default on a fixed port."""
    distributed, http = pytest.importorskip("distributed"), {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=http)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(pool, "_CONNECTION_SECONDS", 300)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as found:
        yield found


@pytest.mark.long
def test_processes_give_the_same_report(vectors):
    alone = conform(vectors)
    assert alone.failed == 1 and timeless(conform(vectors, jobs=2)) == timeless(alone)


@pytest.mark.long
def test_a_cluster_that_loses_a_worker_gives_the_same_report(vectors, cluster, tmp_path):
    death = tmp_path / "death"

    class Killer(pytest.importorskip("distributed").WorkerPlugin):
        """Kills the first worker that begins a third task."""

        begun = 0

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing"
            if self.begun == 3:
                with suppress(FileExistsError):
                    death.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    with cluster.get_client() as client:
        client.register_plugin(Killer(), name="killer")
        report = conform(vectors, scheduler=cluster.scheduler_address)
    assert death.exists() and timeless(report) == timeless(conform(vectors))


@pytest.mark.parametrize("spread", ["--jobs", pytest.param("--scheduler", marks=pytest.mark.long)])
def test_proofs_give_the_same_verdicts(spread, request, tmp_path):
    def proved(*options):
        cases = [str(EXAMPLES / "missing-barrier"), "chain", str(EXAMPLES / "half-precision")]
        result = CliRunner().invoke(cli, ["prove", *cases, "--json", "--witness", str(tmp_path / "w.npz"), *options])
        return result.exit_code, [each | {"seconds": 0} for each in json.loads(result.stdout)["results"]]

    code, results = proved(spread, "2" if spread == "--jobs" else request.getfixturevalue("cluster").scheduler_address)
    assert code == 1 and [each["verdict"] for each in results] == ["fault", "proved", "refuted"]
    assert (tmp_path / "w-3.npz").is_file() and (code, results) == proved()


def test_bad_input_on_a_worker_is_one_message(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    result = CliRunner().invoke(cli, ["conform", str(tmp_path), "--jobs", "2"])
    assert result.exit_code == 2 and "not valid JSON" in result.stderr and "Traceback" not in result.stderr


def test_a_killed_process_is_reported():
    with pytest.raises(LimitError, match="worker process was killed"), Workers(2).started() as spread:
        list(spread(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


def test_workers_leave_no_temporary_files():
    with Workers(2).started() as spread:
        (folder,) = spread(lambda _: Path(tempfile.mkdtemp()), [0])
        assert folder.is_dir()
    assert not folder.exists()


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    """Every descendant holds the pipe of standard output, so it closes only when the last has ended."""
    program = """
import time
from warpproof.verify.workers.pool import Workers
with Workers(2).started() as spread:
    list(spread(lambda _: (print("working", flush=True), time.sleep(200)), [0]))
"""
    environment, pipe = os.environ | {"TMPDIR": str(tmp_path)}, subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], stdout=pipe, stderr=pipe, env=environment) as parent:
        assert parent.stdout.readline() == b"working\n" and any(tmp_path.iterdir())
        parent.kill()
        parent.communicate(timeout=100)
    assert not any(tmp_path.iterdir())


def test_a_worker_without_the_callers_folder_does_not_use_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("the worker's own")
    with pytest.raises(InputError, match="The worker has no folder"):
        pool._work_on_cluster(tmp_path / "elsewhere", read_text, Path("file"))
    assert pool._work_on_cluster(tmp_path / "elsewhere", abs, -1) == (1, {})


@pytest.mark.parametrize("ours", ["other", None])
def test_a_workers_file_must_be_the_callers(tmp_path, ours):
    (file := tmp_path / "file").write_text("theirs")
    _, digests = pool._work_on_cluster(tmp_path, read_text, Path("file"))
    pool._check_same_files(tmp_path, digests)
    if ours:
        file.write_text(ours)
    else:
        file.unlink()
    with pytest.raises(InputError, match="not the same as this machine's"):
        pool._check_same_files(tmp_path, digests)


def test_a_cluster_with_no_workers_says_so(monkeypatch):
    monkeypatch.setattr(pool, "_WORKER_SECONDS", 0.1)
    with local_cluster(0) as empty:
        result = CliRunner().invoke(cli, ["prove", "chain", "--scheduler", empty.scheduler_address])
    assert result.exit_code == 2 and "has no workers" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "nonsense://x"}, "no Dask scheduler"),
        ({"scheduler": "x", "jobs": 2}, "not both"),
        ({"jobs": 0}, "at least"),
    ],
)
def test_bad_choices_of_workers(options, message):
    with pytest.raises(InputError, match=message):
        conform(INTEL_RECORDING, **options)


@pytest.mark.gpu
def test_a_campaign_records_the_same_bytes(gpu, tmp_path):
    files = {jobs: tmp_path / f"{jobs}.tar.xz" for jobs in (1, 3)}
    one, three = (conform(backend="gpu", campaign=Campaign(5, 0, 12, file), jobs=jobs) for jobs, file in files.items())
    assert one and timeless(one) == timeless(three) and files[1].read_bytes() == files[3].read_bytes()
