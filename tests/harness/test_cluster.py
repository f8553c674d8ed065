"""The harness on a real Dask scheduler with two workers."""

import datetime
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from dask_cluster import LoopbackCluster, eventually

import sidelock
from sidelock import InputError, RunOptions
from sidelock.harness.cluster.address import checked_address, is_exposed
from sidelock.harness.jobs import Job
from sidelock.harness.run import Run
from support import ROOT, sidelock_json

distributed = pytest.importorskip("distributed")

SCRIPT = """
import sys
from sidelock import RunOptions
from sidelock.harness.jobs import Job
from sidelock.harness.run import Run
with Run("demo", {}, RunOptions(out="out", scheduler=sys.argv[1])) as run:
    run.map([Job("harness_tasks:square", {"log": sys.argv[2], "value": 3, "seconds": 0})])
    run.map([Job("harness_tasks:spin", {"pid_file": sys.argv[3]})])
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        with LoopbackCluster(tmp_path_factory.mktemp("cluster")) as started:
            yield started


@pytest.fixture
def demo(cluster, workdir):
    def start(inputs=(), **options):
        options = RunOptions(**{"out": "out", "scheduler": cluster.address} | options)
        return Run("demo", {}, options, inputs=map(Path, inputs))

    return start


@pytest.fixture
def log(tmp_path):
    """Not in the current folder, whose files a worker sees only as copies."""
    return str(tmp_path / "log")


def square(log, value, seconds=0):
    return Job("harness_tasks:square", {"log": log, "value": value, "seconds": seconds})


def logged(log):
    """Each value that a job began on, with the process that started its worker."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def on_workers(cluster, code):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.run(exec, f"from sidelock.harness.cluster import host, software\n{code}", {})


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def test_jobs_spread_stay_warm_and_resume_anywhere(cluster, demo, log):
    jobs = [square(log, n, 0.05) for n in range(12)]
    with demo() as run:
        assert run.workers == 2
        assert [outcome.value for outcome in run.map(jobs)] == [n * n for n in range(12)]
        assert sum(isinstance(each, psutil.Process) for each in cluster.leftovers()) == 4
        assert sum(run.finish({})["jobs"]["by_worker"].values()) == 12
    assert cluster.leftovers() == []
    with demo(scheduler=None) as run:
        assert run.map(jobs)[5].value == 25
    assert len(logged(log)) == 12
    assert {parent for _, parent in logged(log)} == {worker.pid for worker in cluster.workers}


def test_limits_and_failures_end_as_they_do_locally(demo):
    jobs = [
        Job("harness_tasks:spin", seconds=1),
        Job("harness_tasks:spin", cpu_seconds=0.1),
        Job("harness_tasks:swell", seconds=120),
        Job("harness_tasks:fail", {"how": "die"}),
        Job("harness_tasks:fail", {"how": "bug"}),
    ]
    with demo(memory=150) as run:
        outcomes = run.map(jobs)
        with pytest.raises(InputError, match="f: line 2: bad"):
            run.map([Job("harness_tasks:fail", {"how": "refuse"})])
    assert [o.status for o in outcomes] == ["timeout"] * 2 + ["out_of_memory"] + ["crashed"] * 2
    assert outcomes[1].value == "so far"
    assert "ZeroDivisionError" in outcomes[4].detail


def test_the_timeout_keeps_what_was_published_and_the_run_can_go_on(cluster, demo, log):
    with demo(jobs=1) as run:
        run.submit(Job("harness_tasks:spin", {"pid_file": log + ".pids"}))
        run.submit(square(log, 2))
        eventually(Path(log + ".pids").exists)
        run.deadline = 0
        endings = [(outcome.status, outcome.value) for _, outcome in run.outcomes()]
        assert endings == [("stopped", "so far"), ("stopped", None)]
        assert cluster.leftovers() == []
        run.deadline = float("inf")
        assert run.value(square(log, 3)) == 9


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_leaves_nothing_on_the_workers(cluster, demo, log, how):
    pids = Path(log + ".pids")
    arguments = [sys.executable, "-c", SCRIPT, cluster.address, log, pids]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as command:
        try:
            eventually(pids.exists)
        finally:
            command.send_signal(how)
    eventually(lambda: not cluster.leftovers())
    eventually(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()))
    with demo() as run:
        assert run.value(square(log, 3)) == 9
    assert len(logged(log)) == 1


@pytest.mark.parametrize("is_shared", [True, False])
def test_files_go_out_and_come_back(cluster, demo, workdir, is_shared):
    Path("a").write_text("a" * 9_000_000)  # more than one block
    (workdir.parent / "b").write_text("b")
    Path("empty").touch()
    paths = ["a", "../b", str(workdir / "empty")]
    blind = "host.identity = lambda p, i=host.identity: i(p) if '/sidelock-' in str(p) else None"
    on_workers(cluster, "" if is_shared else blind)
    try:
        with demo(inputs=paths) as run:
            first = run.value(Job("harness_tasks:join_files", {"paths": paths, "output": "out/c"}))
            again = {"paths": ["../b", str(workdir / "out/c")]}
            second = run.value(Job("harness_tasks:join_files", again))
    finally:
        on_workers(
            cluster, "from sidelock.harness.cluster.cargo import *; host.identity = identity"
        )
    assert (first["paths"], first["copies"]) == (paths, [not is_shared] * 3)
    assert Path("out/c").read_text() == "a" * 9_000_000 + "b"
    assert (second["text"], second["copies"]) == ("b" + "a" * 19, [not is_shared] * 2)


def test_work_that_needs_this_machine_stays_here(demo, log, capsys):
    Path("undeclared").write_text("here")
    with demo() as run:
        assert (
            run.value(Job("harness_tasks:join_files", {"paths": ["undeclared"]}))["text"] == "here"
        )
        run.map([Job("harness_tasks:square", {"log": log, "value": 1}, reusable=False)])
    assert "a worker refused it: undeclared: is missing" in capsys.readouterr().err
    assert logged(log) == [(1, os.getpid())]


def test_the_parts_of_a_local_job_spread(cluster, demo, log):
    arguments = {"log": log, "count": 8, "seconds": 0.1}
    with demo() as run:
        assert run.value(Job("harness_tasks:sum_of_squares", arguments, local=True)) == 140
    assert sorted(value for value, _ in logged(log)) == list(range(8))
    assert {parent for _, parent in logged(log)} == {worker.pid for worker in cluster.workers}


def test_a_job_whose_process_is_evicted_runs_again(cluster, demo, log):
    with demo() as run:
        run.submit(square(log, 5, 1))
        ((_, parent),) = eventually(lambda: logged(log))
        psutil.Process(parent).children()[0].terminate()
        assert [outcome.value for _, outcome in run.outcomes()] == [25]
    assert len(logged(log)) == 2


def test_another_version_is_refused(cluster, demo, log):
    on_workers(cluster, "software.VERSION += '.other'")
    try:
        with pytest.raises(InputError, match=r"has sidelock \S+other"), demo() as run:
            run.map([square(log, 1)])
    finally:
        on_workers(cluster, "software.VERSION = software.VERSION.removesuffix('.other')")
    assert logged(log) == []


def test_a_command_decides_as_it_does_locally(cluster, workdir):
    leaks = ROOT / "examples/des-leaks.json"
    status, found = sidelock_json("recover", leaks, "--scheduler", cluster.address)
    assert (status, found["key"]) == (0, "133457799bbcdff1")
    assert json.loads(Path(found["run"], "run.json").read_text())["jobs"]["by_worker"]


def test_chunks_of_traces_spread(cluster, workdir):
    groups = np.arange(1000) % 2
    traces = np.random.default_rng(0).integers(0, 9, (1000, 40), np.int8)
    traces[:, 11] += groups
    np.savez("set.npz", traces=traces, group=groups)
    there = sidelock.tvla("set.npz", options=RunOptions(out="there", scheduler=cluster.address))
    assert (there.status, there.groups) == ("leakage", {"fixed": 500, "random": 500})
    assert there.orders[0]["max_t"] == pytest.approx(
        abs(pytest.importorskip("scipy.stats").ttest_ind(*traces[:, 11].reshape(-1, 2).T)[0]), 1e-4
    )
    assert sum(json.loads(Path("there/run.json").read_text())["jobs"]["by_worker"].values()) == 2


def test_killing_a_worker_loses_no_job_and_counts_none_twice(cluster, demo, log):
    victim = cluster.workers[0]
    with demo() as run:
        for value in range(10):
            run.submit(square(log, value, 1.5 * (value < 2)))
        (lost,) = eventually(lambda: [n for n, parent in logged(log) if parent == victim.pid])
        family = psutil.Process(victim.pid).children(recursive=True)
        victim.kill()
        values = [outcome.value for _, outcome in run.outcomes()]
    assert sorted(value for value, _ in logged(log)) == sorted([*range(10), lost])
    assert sorted(values) == [n * n for n in range(10)]
    journal = [json.loads(line) for line in Path("out/jobs.jsonl").read_text().split("\n")[1:]]
    assert sorted(entry["outcome"]["value"] for entry in journal) == sorted(values)
    assert family
    eventually(lambda: all(is_gone(process.pid) for process in family))
    eventually(lambda: not cluster.leftovers())


def test_an_unreachable_scheduler_is_bad_input(workdir):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        status, answer = sidelock_json("doctor", "--scheduler", address, "--timeout", 1)
    assert (status, answer["error"]["place"]) == (2, "--scheduler")
    assert list(workdir.iterdir()) == []


def test_a_missing_extra_names_the_install_command(workdir, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.socket() as reserved, pytest.raises(InputError, match=r"sidelock\[[a-z,]*cluster"):
        reserved.bind(("127.0.0.1", 0))
        Run("demo", {}, RunOptions(scheduler=f"127.0.0.1:{reserved.getsockname()[1]}"))


@pytest.mark.parametrize(
    "text", ["", "head", "head:port", "http://head:1", "tcp://head:1/x", "[:1"]
)
def test_an_address_needs_a_host_and_a_port(text):
    with pytest.raises(InputError, match="no scheduler's address"):
        checked_address(text)


def test_only_tls_and_loopback_are_private():
    texts = ["head:1", "tls://head:1", "localhost:1", "[::1]:1", " TCP://127.0.0.1:1/ "]
    assert [is_exposed(checked_address(text)) for text in texts] == [True] + [False] * 4


def certificate(path):
    """A key with its own certificate, which is also the authority that all parties trust."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as stored
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=sidelock"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = stored.Encoding.PEM
    secret = key.private_bytes(pem, stored.PrivateFormat.PKCS8, stored.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return str(path)


def test_tls_admits_only_the_clusters_certificate_and_a_lost_scheduler_is_reported(
    workdir, monkeypatch, log
):
    import dask

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    ours, theirs = certificate(workdir / "ours.pem"), certificate(workdir / "theirs.pem")
    for setting in ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT"):
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{setting}", ours)

    def holding(own):
        prefix = "distributed.comm.tls"
        return dask.config.set({f"{prefix}.ca-file": ours, f"{prefix}.client.cert": own})

    with LoopbackCluster(workdir, 1, "tls") as private:
        options = RunOptions(scheduler=private.address)
        assert private.address.startswith("tls://")
        with holding(theirs), pytest.raises(InputError, match="cannot connect"):
            Run("demo", {}, RunOptions(scheduler=private.address, timeout=1))
        with holding(ours), Run("demo", {}, options) as run:
            assert run.value(square(log, 7)) == 49
            run.submit(square(log, 8, 600))
            private.scheduler.kill()
            with pytest.raises(InputError, match="was lost"):
                list(run.outcomes())
