"""Wall time of the 5 x 20 study in one process, and on one and two local Dask workers."""

import os
import time

import pandas as pd
from distributed import Client, LocalCluster
from harness import parser, row, workload

import bayesel as bs

METHODS = ["projection", "horseshoe", "lasso", "full"]
CASES = {"none": 0, "one": 1, "two": 2}
# As docs/long-runs.md advises. Dask's own setting gives every freed array back to the system.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}
LOCAL = {
    "host": "127.0.0.1",
    "threads_per_worker": 1,
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def timed(X, y, repeats, **where):
    start = time.perf_counter()
    results = bs.compare(METHODS, X, y, bs.RepeatedCV(5, repeats), random_state=1, **where)
    return time.perf_counter() - start, results.scores


def timed_study(workers, X, y, repeats):
    """Each process first fits once, so that importing and compiling are not timed."""
    if not workers:
        bs.compare(METHODS, X, y, [])
        return timed(X, y, repeats, n_jobs=1)
    with LocalCluster(n_workers=workers, **LOCAL) as cluster, Client(cluster) as client:
        warm_up = [
            client.submit(lambda: bool(bs.compare(METHODS, X, y, [])), workers=one, pure=False)
            for one in client.nthreads()
        ]
        client.gather(warm_up)
        return timed(X, y, repeats, scheduler=cluster.scheduler_address)


if __name__ == "__main__":
    arguments = parser(__doc__, CASES)
    arguments.add_argument("--repeats", type=int, default=20, help="of 5-fold cross-validation")
    arguments.add_argument("--dask-memory", action="store_true", help="leave Dask's own setting")
    options = arguments.parse_args()
    if not options.dask_memory:
        os.environ.update(KEEP_MEMORY)
    table = pd.read_csv(workload("labs", options.workloads))
    severe, first = table.pop("severe"), None
    row("Workers", "Wall time", "Speed-up", "Same scores")
    row(*["---"] * 4)
    for case in options.cases or CASES:
        seconds, scores = timed_study(CASES[case], table, severe, options.repeats)
        first = first or (seconds, scores)
        row(CASES[case], f"{seconds:.0f} s", f"{first[0] / seconds:.2f}", scores.equals(first[1]))
