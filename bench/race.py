"""Races tgexport against ONNX Runtime, OpenVINO, AOTInductor and ncnn, and prints Markdown tables.

The peers' files take minutes to make, and are kept in build/race.
"""

import argparse
import shlex
import statistics
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from caller import ROOT, tgexport
from engines import OURS, PEERS, SPECIALISTS
from models import MODELS, build, export_for_all, inputs_for
from turns import take_turns

ROUNDS = 7
MOST_ERROR = {"fp32": 1e-4, "bf16x3": 1e-3, "bf16": 0.3}
Race = dict[str, dict[str, float]]  # by engine: ms, first, megabytes and error


def prepare(name: str, options: argparse.Namespace) -> Path:
    folder = ROOT / "build/race" / f"{name}-{options.side}"
    folder.mkdir(parents=True, exist_ok=True)
    model = build(name)
    if not (folder / "model.pt2").exists():
        export_for_all(model, options.side, folder)
    torch.manual_seed(1)
    inputs = inputs_for(model, options.batch, options.side, options.length)
    np.savez(folder / "inputs.npz", *(x.numpy() for x in inputs))
    with torch.no_grad():
        np.save(folder / "expected.npy", model(*inputs).numpy())
    for backend in ("cc", "tcc"):
        flags = ["--backend", backend, "--precision", options.precision, *options.flags]
        tgexport(folder / "model.pt2", "-o", folder / f"{backend}.so", *flags)
    return folder


def race(folder: Path, threads: int, precision: str) -> Race:
    absent = [peer for peer, file in SPECIALISTS.items() if not (folder / file).exists()]
    engines = [engine for engine in [*OURS, *PEERS] if engine not in absent]
    script = ROOT / "bench/engines.py"
    results = take_turns({e: [script, e, folder, threads, precision] for e in engines}, ROUNDS)
    for engine in OURS:
        assert results[engine]["error"] < MOST_ERROR[precision], f"{folder.name} is wrong"
    return results


def speed_up(result: Race) -> float:
    return min(result[peer]["ms"] for peer in PEERS if peer in result) / result["tgexport"]["ms"]


def print_table(title: str, races: dict[str, Race], cell: Callable[[Race, str], str]) -> None:
    columns = [*OURS, *PEERS]
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, result in races.items():
        cells = [cell(result, engine) if engine in result else "" for engine in columns]
        print(f"| {name} | {' | '.join(cells)} |")


def time_cell(result: Race, engine: str) -> str:
    lead = f" (**{speed_up(result):.2f}×**)" if engine == "tgexport" else ""
    return f"{result[engine]['ms']:.{1 if result[engine]['ms'] > 10 else 2}f}{lead}"


def draw(path: Path, by_threads: dict[int, dict[str, Race]]) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
    width = 0.8 / len(by_threads)
    for index, (threads, races) in enumerate(by_threads.items()):
        places = np.arange(len(races)) - 0.4 + (index + 0.5) * width
        leads = list(map(speed_up, races.values()))
        bars = axes.bar(places, leads, width, label=f"{threads} thread{'s' * (threads > 1)}")
        axes.bar_label(bars, fmt="%.2f")
        axes.set_xticks(range(len(races)), list(races))
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_ylabel("speed-up over the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--side", type=int, default=224, help="of an image")
    parser.add_argument("--length", type=int, default=128, help="of a text")
    parser.add_argument("--precision", choices=MOST_ERROR, default="fp32")
    parser.add_argument("--flags", type=shlex.split, default=[], help="such as --flags=--tune")
    parser.add_argument("--chart", type=Path, default=ROOT / "build/race.svg")
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {unknown.pop()}")
    warnings.simplefilter("ignore")
    peers = "onnxruntime", "openvino", "torch", "ncnn"
    print(*(f"{name} {version(name)}" for name in peers), sep=", ")
    folders = {name: prepare(name, options) for name in options.models}
    by_threads = {}
    for threads in options.threads:
        races = {name: race(folder, threads, options.precision) for name, folder in folders.items()}
        print_table(f"Threads: {threads}", races, time_cell)
        mean = statistics.geometric_mean(map(speed_up, races.values()))
        print(f"\nGeometric mean: {mean:.2f}×", flush=True)
        by_threads[threads] = races
    races = by_threads[options.threads[0]]
    print_table(
        "First call", races, lambda r, e: "{first:.2f} s, {megabytes:.0f} MB".format(**r[e])
    )
    print_table("Error", races, lambda r, e: f"{r[e]['error']:.0e}")
    draw(options.chart, by_threads)


if __name__ == "__main__":
    main()
