"""usage: pool.py fork|forkserver|spawn. Pool workers are terminated, not asked to exit."""

import multiprocessing
import sys

import nvtx


def work(_):
    for _ in range(250):
        with nvtx.annotate("work", domain="pool"):
            pass


if __name__ == "__main__":
    with (
        nvtx.annotate("parent", domain="pool"),
        multiprocessing.get_context(sys.argv[1]).Pool(2) as pool,
    ):
        pool.map(work, range(4), chunksize=1)
