"""Wall time of the 5 x 20 study with one Dask worker and with two, on a local cluster."""

import time

import pandas as pd
from distributed import Client, LocalCluster
from harness import parser, row, workload

import bayesel as bs

METHODS = ["projection", "horseshoe", "lasso", "full"]
CASES = {"one": 1, "two": 2}
LOCAL = {
    "host": "127.0.0.1",
    "threads_per_worker": 1,
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def timed_study(workers, X, y, repeats):
    """Each worker first fits once, so that importing and compiling are not timed."""
    with LocalCluster(n_workers=workers, **LOCAL) as cluster, Client(cluster) as client:
        warm_up = [
            client.submit(lambda: bool(bs.compare(METHODS, X, y, [])), workers=one, pure=False)
            for one in client.nthreads()
        ]
        client.gather(warm_up)
        schemes, address = bs.RepeatedCV(5, repeats), cluster.scheduler_address
        start = time.perf_counter()
        results = bs.compare(METHODS, X, y, schemes, random_state=1, scheduler=address)
        return time.perf_counter() - start, results.scores


if __name__ == "__main__":
    arguments = parser(__doc__, CASES)
    arguments.add_argument("--repeats", type=int, default=20, help="of 5-fold cross-validation")
    options = arguments.parse_args()
    table = pd.read_csv(workload("labs", options.workloads))
    severe, first = table.pop("severe"), None
    row("Workers", "Wall time", "Speed-up", "Same scores")
    row(*["---"] * 4)
    for case in options.cases or CASES:
        seconds, scores = timed_study(CASES[case], table, severe, options.repeats)
        first = first or (seconds, scores)
        row(CASES[case], f"{seconds:.0f} s", f"{first[0] / seconds:.2f}", scores.equals(first[1]))
