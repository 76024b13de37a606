"""Runs a package over the rows of a .npy file, on a Ray cluster. Its nodes need only NumPy and
tgexport: the package travels to them by pickle.

usage: on_ray.py PACKAGE INPUT.npy OUTPUT.npy
"""

import sys
from typing import Any

import numpy as np
import ray
import tgexport

BATCH = 16


@ray.remote(num_cpus=1)
class Worker:
    def __init__(self, package: tgexport.Package) -> None:
        self.package = package

    def run(self, rows: Any) -> Any:
        return self.package(rows)


def run_all(package: tgexport.Package, rows: Any) -> Any:
    shared, count = ray.put(package), int(ray.cluster_resources()["CPU"])
    workers = [Worker.remote(shared) for _ in range(count)]  # type: ignore[attr-defined]
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    results = ray.util.ActorPool(workers).map(lambda w, batch: w.run.remote(batch), batches)
    return np.concatenate(list(results))


if __name__ == "__main__":
    path, source, target = sys.argv[1:]
    ray.init()  # the cluster of RAY_ADDRESS, or else one on this machine
    np.save(target, run_all(tgexport.load(path, threads=1), np.load(source, mmap_mode="r")))
