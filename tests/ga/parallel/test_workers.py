import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import joblib
import numpy as np
import pytest
from searches import LAYOUTS, SETUPS, assert_same_result, run_search

from evolvent import ga


@pytest.mark.parametrize(("search", "layout"), SETUPS)
def test_two_processes_match_serial_run_search(search, layout):
    serial = run_search(search, layout, generations=6)
    assert_same_result(run_search(search, layout, generations=6, n_jobs=2), serial)


def test_stopping_independent_of_worker_count():
    seen = {1: [], 2: []}
    for n_jobs, generations in seen.items():
        result = run_search(
            "bits",
            "islands",
            generations=None,
            target=110,
            n_jobs=n_jobs,
            callback=lambda result, generations=generations: generations.append(result.generations),
        )
        assert result.stopped_by == "target"
    assert seen[1] == seen[2] == list(range(0, result.generations + 1, 4))


def test_fitness_and_local_search_on_workers():
    def get_worker_genome(genome, rng):
        return [os.getpid()]

    space = ga.Integers(0, 2**40, 1)
    options = {"population": 8, "generations": 1, "n_jobs": 2, "noisy": False}
    assert os.getpid() not in ga.maximize(lambda _: os.getpid(), space, **options).fitnesses
    learned = ga.maximize(sum, space, learning=ga.Lamarckian(get_worker_genome), **options)
    assert os.getpid() not in learned.fitnesses


@pytest.mark.parametrize("islands", [1, 4])
def test_single_payload_load_per_worker(tmp_path, islands):
    def load(log):
        with log.open("a") as file:
            file.write(f"{os.getpid()}\n")
        return np.arange(20)

    class Table:
        def __reduce__(self):
            return load, (tmp_path / "log",)

    table = Table()
    islands = ga.Islands(islands, interval=2)
    ga.maximize(lambda bits: bits @ table, ga.Bits(20), islands=islands, generations=8, n_jobs=2)
    loads = (tmp_path / "log").read_text().split()
    assert len(loads) == len(set(loads)) <= 2


def test_threads_without_pickling():
    lock = threading.Lock()
    evaluated = []

    def compute_fitness(bits):
        with lock:
            evaluated.append(bits)
        return bits.sum()

    options = {"population": 20, "generations": 5, "crossover": None, "n_jobs": 2, "seed": 0}
    with joblib.parallel_config("threading"):
        result = ga.maximize(compute_fitness, ga.Bits(20), **options)
    assert len(evaluated) == result.evaluations < 20 * 6
    with pytest.raises(ValueError, match="cannot be sent to a worker"):
        ga.maximize(compute_fitness, ga.Bits(20), **options)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_invalid_n_jobs_error(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        run_search("bits", "one", n_jobs=n_jobs)


def test_unpicklable_error_message():
    class ReadingError(Exception):
        def __init__(self, sensor, value):
            super().__init__(f"{sensor} read {value}")

    def raise_error(bits):
        raise ReadingError("gauge", 7)

    with pytest.raises(RuntimeError, match="ReadingError: gauge read 7") as caught:
        ga.maximize(raise_error, ga.Bits(5), islands=2, n_jobs=2)
    assert "in raise_error" in "".join(traceback.format_exception(caught.value))


SCRIPT = """
import sys
from evolvent import ga

ga.maximize(sum, ga.Bits(5), generations=1)
assert "joblib" not in sys.modules
try:
    ga.maximize(
        sum, ga.Bits(3000), islands=2, population=20, n_jobs=2, generations=10**9, seed=0,
        checkpoint=ga.Checkpoint(sys.argv[1], every=1e9),
        callback=lambda result: result.generations == 20 and print(flush=True),
    )
except ga.Interrupted as interruption:
    print(interruption.result.generations, interruption.result.fitness)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_interrupt_with_workers(tmp_path):
    path = tmp_path / "run.npz"
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, path],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        os.killpg(child.pid, signal.SIGINT)  # As a terminal does, to the workers too.
        generations, fitness = child.stdout.readline().split()
    saved = ga.maximize(sum, ga.Bits(3000), islands=2, population=20, seconds=0, checkpoint=path)
    assert (saved.generations, saved.fitness) == (int(generations), float(fitness))
    assert saved.generations >= 20


def test_dask_submit_options():
    distributed = pytest.importorskip("distributed")

    def get_worker_name(_):
        return distributed.get_worker().name

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as local,
        distributed.Client(local),
        joblib.parallel_config("dask", workers=[1]),
    ):
        result = ga.maximize(get_worker_name, ga.Bits(20), generations=0, n_jobs=2, seed=0)
    assert set(result.fitnesses) == {1}


@pytest.fixture(scope="module")
def cluster():
    dask = pytest.importorskip("dask")
    distributed = pytest.importorskip("distributed")
    long_timeouts = {
        "distributed.comm.timeouts.connect": "1h",
        "distributed.comm.timeouts.tcp": "1h",
        "distributed.scheduler.worker-ttl": None,
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(long_timeouts),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.mark.parametrize("layout", ["one", "islands"])
@pytest.mark.parametrize("search", ["bits", "baldwin", "trees", "rules"])
def test_dask_matches_serial_run(cluster, search, layout):
    with joblib.parallel_config("dask"):
        result = run_search(search, layout, generations=5, n_jobs=2)
    assert_same_result(result, run_search(search, layout, generations=5))


def test_single_thread_cluster_and_joining_workers(cluster):
    def scale(workers):
        cluster.cluster.scale(workers)
        while len(cluster.nthreads()) != workers:
            time.sleep(0.05)

    def add_worker(result):
        seen.append(set(result.fitnesses))
        scale(2)

    def get_process_id(_):
        time.sleep(0.01)
        return os.getpid()

    seen = []
    options = {"noisy": True, "population": 12, "generations": 3, "n_jobs": -1}
    scale(1)
    with joblib.parallel_config("dask"):
        ga.maximize(get_process_id, ga.Bits(9), callback=add_worker, **options)
    assert len(seen[0]) == 1 and os.getpid() not in seen[0]
    assert len(set().union(*seen)) == 2


@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_worker_traceback_propagation(request, backend):
    def raise_error(bits):
        return {}["gauge"]

    if backend == "dask":
        request.getfixturevalue("cluster")
    with joblib.parallel_config(backend), pytest.raises(KeyError, match="gauge") as caught:
        ga.maximize(raise_error, ga.Bits(5), n_jobs=2)
    assert "in raise_error" in "".join(traceback.format_exception(caught.value))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_dask_worker_loss(cluster, tmp_path):
    kill_marker = tmp_path / "kill_marker"
    table = np.random.default_rng(0).random((2000, 30))

    def compute_fitness(bits):
        try:
            kill_marker.unlink()
        except FileNotFoundError:
            return table[0] @ bits
        os.kill(os.getpid(), signal.SIGKILL)

    def request_kill(result):
        if result.generations == 4:
            kill_marker.touch()

    options = LAYOUTS["islands"] | {"generations": 16, "seed": 0}
    serial = ga.maximize(compute_fitness, ga.Bits(30), **options)
    before = set(cluster.nthreads())
    with joblib.parallel_config("dask"):
        result = ga.maximize(
            compute_fitness, ga.Bits(30), n_jobs=2, callback=request_kill, **options
        )
    assert not kill_marker.exists() and before - set(cluster.nthreads())
    assert_same_result(result, serial)
    cluster.wait_for_workers(2)
