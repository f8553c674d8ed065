import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from dask_cluster import eventually

from sidelock import InputError, RunOptions
from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import Job
from sidelock.harness.run import Run

SCRIPT = """
from sidelock import RunOptions
from sidelock.harness.jobs import Job
from sidelock.harness.run import Run
with Run("demo", {}, RunOptions(out="out", jobs=1)) as run:
    notes = [Job("harness_tasks:note", {"log": "log", "value": n}) for n in range(3)]
    run.map([*notes, Job("harness_tasks:spin", {"pid_file": "pids"})])
"""


@pytest.fixture(autouse=True)
def tasks_on_path(workdir, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def note(value):
    return Job("harness_tasks:note", {"log": "log", "value": value})


def demo(parameters=None, inputs=(), **options):
    return Run("demo", parameters or {}, RunOptions(out="out", **options), inputs=inputs)


def are_gone(pids):
    try:
        return all(
            psutil.Process(pid).status() == "zombie" for pid in pids if psutil.pid_exists(pid)
        )
    except psutil.NoSuchProcess:
        return False


def test_workers_stay_warm_and_outcomes_keep_their_order():
    with demo(jobs=2) as run:
        values = [outcome.value for outcome in run.map([note(n) for n in range(20)])]
    assert [value["value"] for value in values] == list(range(20))
    assert len({value["pid"] for value in values}) == 2


@pytest.mark.parametrize("limit", [{"seconds": 3}, {"cpu_seconds": 0.3}])
def test_a_job_past_its_limit_dies_with_its_children_and_keeps_what_it_published(limit):
    with demo(jobs=1) as run:
        stuck, after = run.map([Job("harness_tasks:spin", {"pid_file": "pids"}, **limit), note(1)])
        eventually(lambda: are_gone(map(int, Path("pids").read_text().split())))
    assert (stuck.status, stuck.value, after.status) == ("timeout", "so far", "done")


def test_the_commands_timeout_stops_running_and_waiting_jobs():
    with demo(jobs=1, timeout=0.5) as run:
        outcomes = run.map([Job("harness_tasks:spin"), note(1)])
    assert [outcome.status for outcome in outcomes] == ["stopped", "stopped"]
    with demo() as run:
        assert run.map([note(1)])[0].status == "done"


def test_memory_limit():
    with demo(memory=150) as run:
        assert run.map([Job("harness_tasks:swell", seconds=120)])[0].status == "out_of_memory"


def test_failures_are_told_apart():
    with demo() as run:
        died, raised = run.map([Job("harness_tasks:fail", {"how": how}) for how in ("die", "bug")])
    assert (died.status, raised.status) == ("crashed", "crashed")
    died.raise_if_bug()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        raised.raise_if_bug()


def test_refused_input_leaves_no_folder():
    with pytest.raises(InputError, match="f: line 2: bad"), demo() as run:
        run.map([Job("harness_tasks:fail", {"how": "refuse"})])
    assert not Path("out").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_resumes(how):
    parent = subprocess.Popen([sys.executable, "-c", SCRIPT], stderr=subprocess.DEVNULL)
    eventually(
        lambda: Path("pids").exists() and Path("out/jobs.jsonl").read_text().count("\n") == 3
    )
    family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
    assert len(family) == 3  # the worker, its watchdog and its child
    parent.send_signal(how)
    parent.wait()
    eventually(lambda: are_gone(family))
    seed = json.loads(Path("out/run.json").read_text())["seed"]
    with Path("out/jobs.jsonl").open("a") as journal:
        journal.write('\n{"id": "torn')
    for _ in range(2):
        with demo() as run:
            assert [o.value["value"] for o in run.map([note(n) for n in range(4)])] == [0, 1, 2, 3]
            assert run.seed == seed
    assert Path("log").read_text().split() == ["0", "1", "2", "3"]


def test_a_job_that_was_cut_short_keeps_its_slow_parts():
    arguments = {"log": "log", "count": 2, "seconds": 0.25, "stall": "stall"}
    job = Job("harness_tasks:sum_of_squares", arguments)
    Path("stall").touch()
    with demo() as run:
        run.submit(job)
        while (
            not Path("out/jobs.jsonl").exists()
            or Path("out/jobs.jsonl").read_text().count("\n") < 2
        ):
            run._jobs.poll(run.deadline)
        run.cancel()
        assert run.pending == 0
    Path("stall").unlink()
    with demo() as run:
        assert run.value(job) == 1
    assert len(Path("log").read_text().splitlines()) == 2


def test_another_runs_folder_is_left_alone():
    Path("in").write_text("a")
    with demo(inputs=[Path("in")], seed=1) as run:
        run.finish({"answer": 1})
    before = Path("out/run.json").read_text()
    with pytest.raises(InputError, match="same seed"):
        demo(inputs=[Path("in")], seed=2)
    with pytest.raises(InputError, match="same parameters"):
        demo({"x": 1}, inputs=[Path("in")])
    Path("in").write_text("b")
    with pytest.raises(InputError, match="same inputs"):
        demo(inputs=[Path("in")])
    assert Path("out/run.json").read_text() == before


def test_two_runs_cannot_share_a_folder():
    with demo(), pytest.raises(InputError, match="in use"):
        demo()


def test_only_the_owner_may_read_a_run():
    with demo() as run:
        run.map([note(1)])
        run.finish({})
    assert [p.stat().st_mode & 0o077 for p in (Path("out"), *Path("out").iterdir())] == [0, 0, 0]


def test_a_failed_write_keeps_the_old_file(monkeypatch):
    write_atomic(Path("f"), "old")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomic(Path("f"), "new")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("f", "old")]
