"""Races single ops, short chains and two small models against eager PyTorch, in one process."""

import argparse
import ctypes
import fnmatch
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from harness import Library, arrays, compare_call, of_function
from rows import ROWS

ROUNDS, SECONDS_PER_TURN = 5, 0.03


def best_seconds(call: Callable[[], object]) -> float:
    time.sleep(0.02)  # until the other's threads stop spinning
    times: list[float] = []
    while sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def race(name: str, threads: int, backend: str) -> tuple[float, float]:
    """The best seconds of tgexport and of PyTorch."""
    model, *makers = ROWS[name]
    torch.manual_seed(0)
    inputs = tuple(make() for make in makers)
    program = of_function(model, [inputs]).trace()
    options = (ctypes.c_int32 * 2)(8, threads)
    if isinstance(model, torch.nn.Module):
        model.eval()
    with (
        tempfile.TemporaryDirectory() as folder,
        Library(program, Path(folder), backend, options=options) as library,
    ):
        compare_call(
            library, model, inputs, 2e-2 if "bfloat16" in program.graph_module.code else 1e-4
        )
        run = library.bound(arrays(inputs))
        turns = [(best_seconds(run), best_seconds(lambda: model(*inputs))) for _ in range(ROUNDS)]
    return min(ours for ours, _ in turns), min(eager for _, eager in turns)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'conv/*'")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--backend", choices=["cc", "tcc"], default="cc")
    options = parser.parse_args()
    names = [name for name in ROWS if any(fnmatch.fnmatch(name, p) for p in options.patterns)]
    if not names:
        parser.error(f"there is no such row, but only {', '.join(ROWS)}")
    for threads in options.threads:
        torch.set_num_threads(threads)
        print(f"\n| Threads: {threads} | tgexport, ms | PyTorch, ms | Speed-up |\n{'|---' * 4}|")
        leads = {}
        for name in names:
            ours, eager = race(name, threads, options.backend)
            leads[name] = eager / ours
            print(f"| {name} | {1e3 * ours:.3f} | {1e3 * eager:.3f} | {leads[name]:.2f} |")
        worst = min(names, key=leads.__getitem__)
        mean = statistics.geometric_mean(leads.values())
        print(f"\nGeometric mean: {mean:.2f}×. Worst: {worst}, {leads[worst]:.2f}×.", flush=True)


if __name__ == "__main__":
    main()
