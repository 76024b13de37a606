"""Engines run in processes of their own, and take turns, so that what else the machine does falls
on all alike. Each prints a line of JSON when it is ready, and one for each line that it reads."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np


def serve(report: dict[str, float], measure: Callable[[], dict[str, float]]) -> None:
    print(json.dumps(report), flush=True)
    for _ in sys.stdin:
        print(json.dumps(measure()), flush=True)


def _answer_of(engine: str, worker: subprocess.Popen[str]) -> Any:
    assert worker.stdout
    return json.loads(worker.stdout.readline() or sys.exit(f"{engine} has failed"))


def take_turns(scripts: Mapping[str, Sequence[Any]], rounds: int) -> dict[str, dict[str, float]]:
    """By engine: its report, and the median of each figure that it has measured."""
    workers, results = {}, {}
    figures: dict[str, list[dict[str, float]]] = {engine: [] for engine in scripts}
    with ExitStack() as stack:
        for engine, arguments in scripts.items():
            command, pipe = [sys.executable, *map(str, arguments)], subprocess.PIPE
            workers[engine] = stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            )
            results[engine] = _answer_of(engine, workers[engine])
        for _ in range(rounds):
            for engine, worker in workers.items():
                time.sleep(0.25)  # until the last engine's threads have stopped spinning
                print(file=worker.stdin, flush=True)
                figures[engine].append(_answer_of(engine, worker))
    for engine, each in figures.items():
        results[engine] |= {key: float(np.median([one[key] for one in each])) for key in each[0]}
    return results
