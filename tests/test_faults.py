"""A sweep under faults: it ends in the right records or a clear error, and loses no finished run."""

import errno
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import joblib
import psutil
import pytest
import torch
from pandas.testing import assert_frame_equal

import robust_graphs as rg
from robust_graphs.data import cache
from robust_graphs.experiments.ledger import Ledger
from robust_graphs.experiments.records import merge_records, read_records
from robust_graphs.experiments.sweep import SweepError
from robust_graphs.report.study import Study

THREATS = ["clean", "edge_removal:0.4"]


def evaluate(graph, *others, **options):
    methods = [*others, "prototypes", rg.classifier("gcn", epochs=5)]
    return rg.evaluate(graph, methods, THREATS, **{"seeds": 2, "jobs": 1} | options)


def assert_same_records(first, second):
    assert_frame_equal(*(r.drop(columns="seconds").reset_index(drop=True) for r in (first, second)))


def killer(marker=None):
    """Return a model that kills its process when it is fitted: always, or once if given a marker file."""

    class Killer:
        def fit(self, *_):
            try:
                marker and Path(marker).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

        def predict(self, graph):
            return torch.zeros(graph.num_nodes, dtype=torch.long)

    return Killer()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_a_full_disk_costs_only_the_cache_and_leaves_old_records_whole(
    graph, empty_cache, tmp_path, monkeypatch
):
    with cache.disabled():
        expected = evaluate(graph)
    merge_records(path := tmp_path / "records.csv", expected[:2])

    def full(_, scratch, **options):
        Path(scratch).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(joblib, "dump", full)
    with pytest.warns(UserWarning, match="not being cached .No space left"):
        assert_same_records(evaluate(graph), expected)
    assert not [file for file in empty_cache.rglob("*") if file.is_file() and file.stat().st_size]
    monkeypatch.setattr(type(expected), "to_csv", full)
    with pytest.raises(OSError, match="No space left"):
        merge_records(path, expected)
    assert len(read_records(path)) == 2


def test_truncated_cache_entries_are_recomputed(graph, empty_cache):
    expected = evaluate(graph)
    entries = [file for file in empty_cache.rglob("*") if file.is_file() and file.stat().st_size]
    for file in entries:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert len(entries) > 8
    assert_same_records(evaluate(graph), expected)


def test_a_killed_worker_fails_only_the_run_that_killed_it(graph, empty_cache):
    with pytest.raises(
        SweepError, match=r"1 runs failed.*\n.*method Killer.*lack of memory"
    ) as failure:
        rg.evaluate(graph, [killer(), "prototypes", "features-only"], seeds=1, jobs=2)
    with cache.disabled():
        expected = rg.evaluate(graph, ["prototypes", "features-only"], seeds=1, jobs=1)
    assert_same_records(failure.value.records, expected)


SWEEP = """
    import signal, sys, time
    import robust_graphs as rg
    from robust_graphs.data.toy import planted_partition

    class Slow:
        def fit(self, *_):
            open("slow", "w").close()
            time.sleep(600)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    methods, jobs = (["prototypes", Slow()], 2) if sys.argv[1] == "slow" else (["prototypes", "gcn"], 1)
    runs = rg.evaluate(planted_partition(), methods, ["clean", "edge_removal"], seeds=2, jobs=jobs)
    runs.to_csv(sys.argv[1], index=False)
"""


def start_sweep(folder, name):
    command = [sys.executable, "-c", textwrap.dedent(SWEEP), name]
    return psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)


def test_two_runs_share_a_cache_and_compute_each_entry_once(empty_cache, tmp_path):
    assert [run.wait(300) for run in [start_sweep(tmp_path, name) for name in "ab"]] == [0, 0]
    # Equal down to the seconds, which only a shared result can be.
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert len(read_records(tmp_path / "a")) == 12


def test_ctrl_c_leaves_no_process_and_keeps_the_finished_runs(empty_cache, tmp_path):
    def finished():
        return [file for file in empty_cache.glob("runs/[!.]*") if not file.suffix]

    run = start_sweep(tmp_path, "slow")
    wait_until(lambda: (tmp_path / "slow").exists() and len(finished()) >= 2)
    family = run.children(recursive=True)
    run.send_signal(signal.SIGINT)
    assert run.wait(60) != 0 and len(family) >= 2
    wait_until(lambda: not alive(family), 30)
    assert len(finished()) >= 2 and all(map(cache.read, finished()))


def test_a_failed_run_spares_later_sweeps_and_stops_the_table(graph, tmp_path):
    class Broken:
        def fit(self, *_):
            raise RuntimeError("no")

    def sweeps():
        yield evaluate(graph, Broken(), seeds=[0])
        yield evaluate(graph, seeds=[1])

    with pytest.raises(SweepError, match="2 runs failed"):
        Study("paper", output=tmp_path, jobs=1).records("table", sweeps)
    assert_same_records(
        read_records(tmp_path / "records/table.csv").sort_values(
            ["seed", "method", "threat", "scored"]
        ),
        evaluate(graph).sort_values(["seed", "method", "threat", "scored"]),
    )


def test_a_sweep_resumes_from_records_alone_and_redoes_changed_settings(graph):
    with cache.disabled():
        first = evaluate(graph, seeds=1)
        with Ledger(first).open() as ledger:
            assert set(evaluate(graph).seed) == {1}
            changed = rg.evaluate(graph, [rg.classifier("gcn", epochs=6)], THREATS, seeds=1, jobs=1)
    assert [run["done"] for run in ledger.asked] == [True] * 4 + [False] * 6 and len(changed) == 3
    with Ledger(first, dry=True).open():
        assert evaluate(graph, killer()).empty


@pytest.fixture
def scheduler(tmp_path):
    """A real scheduler and two workers on loopback. Each worker has a disk, so to say, of its own."""
    pytest.importorskip("distributed")
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    quiet = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    processes = [psutil.Popen([*dask, "scheduler", "--port", "0", *local], **quiet)]
    try:
        for name in ("first", "second"):
            own = os.environ | {"ROBUST_GRAPHS_CACHE": str(tmp_path / name)}
            command = [
                *dask,
                "worker",
                "--no-nanny",
                "--nthreads",
                "2",
                "--memory-limit",
                "0",
                *local,
            ]
            processes.append(psutil.Popen(command, env=own, **quiet))
        from distributed import Client

        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in alive(processes):
            process.kill()
        psutil.wait_procs(processes, 30)


def test_a_cluster_gives_the_local_records_and_outlives_a_worker(
    scheduler, graph, empty_cache, tmp_path
):
    address, workers = scheduler
    with cache.disabled():
        local = evaluate(graph, seeds=6)
    assert_same_records(evaluate(graph, seeds=3, scheduler=address), local[local.seed < 3])
    assert [folder.name for folder in empty_cache.iterdir()] == [
        "runs"
    ]  # nothing was computed here

    records = evaluate(graph, killer(str(tmp_path / "killed")), seeds=6, scheduler=address)
    assert len(alive(workers)) == 1 and records.method.eq("Killer").sum() == 18
    assert_same_records(records[records.method != "Killer"], local)
