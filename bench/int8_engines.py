"""One engine of the race in int8. usage: int8_engines.py ENGINE FOLDER THREADS"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from engines import milliseconds_of, onnx_runtime, open_vino, tgexport
from turns import serve

ENGINES = {
    "tgexport int8": (tgexport, "int8.so"),
    "ONNX Runtime int8": (onnx_runtime, "int8.onnx"),
    "OpenVINO int8": (open_vino, "int8.xml"),
    "tgexport fp32": (tgexport, "fp32.so"),
    "ONNX Runtime fp32": (onnx_runtime, "fused.onnx"),
    "OpenVINO fp32": (open_vino, "model.onnx"),
}


def calls_in(folder: Path) -> list[list[np.ndarray]]:
    return [list(np.load(file).values()) for file in sorted(folder.glob("*.npz"))]


def main(engine: str, folder: Path, threads: int) -> None:
    """An engine reads its inputs where they lie, so each call is copied there."""
    make, file = ENGINES[engine]
    calls, expected = calls_in(folder / "judge"), np.load(folder / "expected.npy")
    inputs, results = [x.copy() for x in calls[0]], []
    call = make(file, folder, inputs, threads, "fp32")
    for given in calls:
        for room, x in zip(inputs, given, strict=True):
            room[...] = x
        results.append(call().copy())
    error = np.linalg.norm(np.stack(results) - expected) / np.linalg.norm(expected)
    serve({"error": float(error)}, partial(milliseconds_of, call))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
