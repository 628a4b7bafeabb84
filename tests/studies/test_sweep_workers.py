"""Real processes and a real Dask cluster on loopback, some of which are killed."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import finimem as fm
from finimem.studies import clusters
from finimem.studies.sweep import sweep
from finimem.studies.sweeps.dispatch import Dispatcher
from finimem.studies.sweeps.grid import Point

GRID = {"prior": "0:1:30", "minus": "0:1:30"}
COMMAND = ["sweep", "evaluate", "safe-risky", "--rule", "recall"]
COMMAND += [f"--vary={name}={values}" for name, values in GRID.items()]


def run(out, **more):
    return sweep("evaluate", "safe-risky", rules="recall", vary=GRID, out=out, **more)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep") / "here.csv"
    run(out, jobs=1)
    return out.read_bytes()


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


def once_under_way(action):
    pending = [action]
    return lambda done, total: pending.pop()() if pending and done > 20 else None


def test_a_killed_sweep_resumes_and_meanwhile_keeps_others_out(tmp_path, expected):
    out = tmp_path / "out.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "finimem", *COMMAND, "--out", out, "--jobs=1"]
    ) as first:
        while first.poll() is None and not (out.exists() and out.read_bytes().count(b"\n") > 20):
            time.sleep(0.005)
        first.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(fm.InputError, match="another sweep is writing"):
                run(out, overwrite=True)
        finally:
            first.kill()
    finished = out.read_bytes().count(b"\n") - 1
    assert 20 <= finished < 900
    assert run(out, jobs=1).resumed == finished
    assert out.read_bytes() == expected


def test_local_processes_carry_on_when_one_is_killed(tmp_path, expected):
    others = set(multiprocessing.active_children())
    kill = once_under_way(lambda: (set(multiprocessing.active_children()) - others).pop().kill())
    run(tmp_path / "out.csv", jobs=2, progress=kill)
    assert (tmp_path / "out.csv").read_bytes() == expected


class Fatal:
    """Ends the worker that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_point_that_kills_its_process_is_the_only_one_blamed():
    answers = {}
    points = (Point(n, Fatal() if n == 5 else "", None, None, None) for n in range(12))
    Dispatcher(vars, points, answers.update).run_on_processes(2)
    assert sorted(answers) == list(range(12))
    assert [number for number in answers if "error" in answers[number]] == [5]


def test_a_cluster_gives_the_same_file(cli, cluster, tmp_path, expected):
    out = tmp_path / "out.csv"
    done = cli(*COMMAND, "--scheduler", cluster.scheduler_address, "--out", out, "--json")
    assert done.json() == {"points": 900, "resumed": 0, "failed": 0}
    assert out.read_bytes() == expected


def test_a_cluster_carries_on_when_a_worker_is_killed(cluster, tmp_path, expected):
    kill = once_under_way(lambda: os.kill(cluster.workers[0].pid, signal.SIGKILL))
    with clusters.cluster_executor(cluster.scheduler_address) as executor:
        run(tmp_path / "out.csv", executor=executor, progress=kill)
    assert (tmp_path / "out.csv").read_bytes() == expected


def test_an_absent_scheduler_gets_a_message(cli, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(clusters, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = cli(*COMMAND, "--scheduler", address, "--out", tmp_path / "out.csv")
    assert done.code == 2
    assert "cannot reach a Dask scheduler" in done.err
