"""Races --precision int8 against the int8 of ONNX Runtime and OpenVINO, in speed and in error.

All calibrate on the same samples, and are judged on others. The files are kept in build/int8.
"""

import argparse
import statistics
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from caller import ROOT, tgexport
from int8_engines import ENGINES, calls_in
from models import export_as_onnx
from pretrained import COUNTS, PRETRAINED
from turns import take_turns

ROUNDS = 7
USABLE = 0.15  # a peer with a larger error does not count
Race = dict[str, dict[str, float]]  # by engine: ms and error


@torch.no_grad()
def trace(name: str, folder: Path) -> None:
    model, calls_for = PRETRAINED[name]()
    for use in COUNTS:
        (folder / use).mkdir(parents=True, exist_ok=True)
        for number, call in enumerate(calls_for(use)):
            np.savez(folder / use / f"{number:03}.npz", *(x.numpy() for x in call))
    judged = calls_for("judge")
    np.save(folder / "expected.npy", np.stack([model.eval()(*call) for call in judged]))
    example = tuple(torch.cat([x, x]) for x in judged[0])
    torch.export.save(export_as_onnx(model, example, folder), folder / "model.pt2")


def quantise_for_onnx_runtime(folder: Path, feeds: list[dict[str, np.ndarray]], kind: str) -> None:
    """As its manual advises: dynamically for transformers, and statically for the others."""
    import onnx
    from onnxruntime import quantization
    from onnxruntime.transformers.optimizer import optimize_model

    whole, fused, small = (folder / f"{name}.onnx" for name in ("model", "fused", "int8"))
    if kind:
        optimize_model(str(whole), kind).save_model_to_file(str(fused))
        quantization.quantize_dynamic(
            fused,
            small,
            ["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        return
    rest = iter(feeds)
    quantization.quant_pre_process(whole, fused, skip_symbolic_shape=True)
    reader = SimpleNamespace(get_next=lambda: next(rest, None))
    quantization.quantize_static(
        fused, small, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def quantise_for_open_vino(folder: Path, feeds: list[dict[str, np.ndarray]], kind: str) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports home
    import nncf
    import openvino

    start, model = time.perf_counter(), openvino.Core().read_model(folder / "model.onnx")
    small = nncf.quantize(
        model,
        nncf.Dataset(feeds),
        subset_size=len(feeds),
        model_type=nncf.ModelType.TRANSFORMER if kind else None,
    )
    openvino.save_model(small, folder / "int8.xml", compress_to_fp16=False)
    print(f"{folder.name}: NNCF calibrates in {time.perf_counter() - start:.1f} s")


def prepare(name: str) -> Path:
    folder = ROOT / "build/int8" / name
    if not (folder / "int8.xml").exists():
        trace(name, folder)
        feeds = [
            {f"x{i}": x for i, x in enumerate(call)} for call in calls_in(folder / "calibrate")
        ]
        kind = "bert" if len(feeds[0]) > 1 else "vit" if "ViT" in name else ""
        quantise_for_onnx_runtime(folder, feeds, kind)
        quantise_for_open_vino(folder, feeds, kind)
    tgexport(folder / "model.pt2", "-o", folder / "fp32.so")
    start, flags = time.perf_counter(), ["--precision", "int8", "--samples", folder / "calibrate"]
    tgexport(folder / "model.pt2", "-o", folder / "int8.so", *flags)
    print(f"{name}: tgexport calibrates in {time.perf_counter() - start:.1f} s", flush=True)
    return folder


def speed_up(race: Race) -> float:
    peers = [result for engine, result in race.items() if "tgexport" not in engine]
    return (
        min(peer["ms"] for peer in peers if peer["error"] <= USABLE) / race["tgexport int8"]["ms"]
    )


def draw(path: Path, races: dict[str, Race]) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "int8", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for engine in (engine for engine in ENGINES if engine.endswith("int8")):
        errors = [100 * race[engine]["error"] for race in races.values()]
        gains = [
            min(
                peer["ms"]
                for name, peer in race.items()
                if "fp32" in name and "tgexport" not in name
            )
            / race[engine]["ms"]
            for race in races.values()
        ]
        axes.scatter(errors, gains, label=engine)
        for name, place in zip(races, zip(errors, gains, strict=True), strict=True):
            axes.annotate(name, place, xytext=(4, 3), textcoords="offset points", size=7)
    axes.set(xscale="log", xlabel="error, in %", ylabel="speed-up over the fastest peer in float32")
    axes.set_xticks([1, 3, 10, 30], ["1", "3", "10", "30"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(PRETRAINED), help=", ".join(PRETRAINED))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--chart", type=Path, default=ROOT / "build/int8.svg")
    options = parser.parse_args()
    if unknown := set(options.models) - set(PRETRAINED):
        parser.error(f"there is no model {unknown.pop()}")
    warnings.simplefilter("ignore")
    folders, races = {name: prepare(name) for name in options.models}, {}
    print(f"\n| ms, error | {' | '.join(ENGINES)} | Speed-up |\n{'|---' * (len(ENGINES) + 2)}|")
    for name, folder in folders.items():
        script = ROOT / "bench/int8_engines.py"
        race = take_turns({e: [script, e, folder, options.threads] for e in ENGINES}, ROUNDS)
        cells = [
            f"{result['ms']:.1f}" + f", {result['error']:.1%}" * engine.endswith("int8")
            for engine, result in race.items()
        ]
        print(f"| {name} | {' | '.join(cells)} | {speed_up(race):.2f} |", flush=True)
        races[name] = race
    print(f"\nGeometric mean: {statistics.geometric_mean(map(speed_up, races.values())):.2f}×")
    draw(options.chart, races)


if __name__ == "__main__":
    main()
