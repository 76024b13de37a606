"""Times a call from Python to a tiny model, through tgexport.load and through ONNX Runtime."""

import io
import statistics
import timeit
import warnings

import numpy as np
import onnxruntime
import tgexport
import torch
from torch import nn

ROUNDS, CALLS = 15, 5000


def main() -> None:
    warnings.simplefilter("ignore")
    layers = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1)]
    model, example = nn.Sequential(*layers, nn.Sigmoid()).eval(), (torch.randn(2, 64),)
    package = tgexport.export(model, example, dynamic="dim0")
    file, axes = io.BytesIO(), {"x": {0: "batch"}}
    torch.onnx.export(model, example, file, input_names=["x"], dynamic_axes=axes, dynamo=False)  # type: ignore[arg-type]
    session, x = onnxruntime.InferenceSession(file.getvalue()), torch.randn(1, 64).numpy()
    calls = {"tgexport": lambda: package(x), "ONNX Runtime": lambda: session.run(None, {"x": x})[0]}
    np.testing.assert_allclose(calls["tgexport"](), calls["ONNX Runtime"](), atol=1e-6)
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)]
    for name, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {1e6 * statistics.median(seconds) / CALLS:.1f} microseconds")


if __name__ == "__main__":
    main()
