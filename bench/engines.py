"""One engine of the race, in a process of its own, so that its memory and its threads are its own.

usage: engines.py ENGINE FOLDER THREADS PRECISION
"""

import ctypes
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from dltensor import Tensor
from turns import serve

SECONDS_PER_TURN = 0.4
Call = Callable[[], np.ndarray]
Engine = Callable[[Path, list[np.ndarray], int, str], Call]  # folder, inputs, threads, precision


def tgexport(library: str, folder: Path, inputs: list[np.ndarray], threads: int, _: str) -> Call:
    abi, instance = ctypes.CDLL(str(folder / library)), ctypes.c_void_p()
    assert not abi.tg_instance_new((ctypes.c_int32 * 2)(8, threads), ctypes.byref(instance))
    given, results = (Tensor * len(inputs))(*map(Tensor.of, inputs)), (Tensor * 1)()
    arguments = instance, given, ctypes.c_size_t(len(inputs)), results, ctypes.c_size_t(1)
    views: dict[int, np.ndarray] = {}

    def call() -> np.ndarray:
        assert not abi.tg_instance_run(*arguments)
        if (address := results[0].data) not in views:
            floats = ctypes.cast(address, ctypes.POINTER(ctypes.c_float))
            views[address] = np.ctypeslib.as_array(floats, results[0].shape[: results[0].ndim])
        return views[address]

    return call


def onnx_runtime(file: str, folder: Path, inputs: list[np.ndarray], threads: int, _: str) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / file, options)
    named = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, named)[0]


def open_vino(
    file: str, folder: Path, inputs: list[np.ndarray], threads: int, precision: str
) -> Call:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports home
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,
    }
    model = openvino.Core().compile_model(folder / file, "CPU", settings)
    request = model.create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def aot_inductor(folder: Path, inputs: list[np.ndarray], threads: int, _: str) -> Call:
    import torch
    from torch._inductor.package import load_package

    torch.set_num_threads(threads)
    model, tensors = load_package(str(folder / "inductor.pt2")), list(map(torch.as_tensor, inputs))
    return lambda: model(*tensors).numpy()


def ncnn(folder: Path, inputs: list[np.ndarray], threads: int, precision: str) -> Call:
    from ncnn import Mat, Net

    net = Net()
    net.opt.num_threads, net.opt.use_bf16_storage = threads, precision == "bf16"
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    net.load_param(str(folder / "model.ncnn.param"))
    net.load_model(str(folder / "model.ncnn.bin"))

    def result_for(image: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", Mat(image).clone())
            return np.array(extractor.extract("out0")[1])

    return lambda: np.stack([result_for(image) for image in inputs[0]])  # it has no batches


OURS: dict[str, Engine] = {
    "tgexport": partial(tgexport, "cc.so"),
    "with tcc": partial(tgexport, "tcc.so"),
}
PEERS: dict[str, Engine] = {
    "ONNX Runtime": partial(onnx_runtime, "model.onnx"),
    "its optimiser": partial(onnx_runtime, "fused.onnx"),
    "OpenVINO": partial(open_vino, "model.onnx"),
    "AOTInductor": aot_inductor,
    "ncnn": ncnn,
}
SPECIALISTS = {"its optimiser": "fused.onnx", "ncnn": "model.ncnn.bin"}  # not for every model


def seconds_of(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def milliseconds_of(call: Call) -> dict[str, float]:
    call()
    times = [seconds_of(call) for _ in range(3)]
    times += [seconds_of(call) for _ in range(int(SECONDS_PER_TURN / min(times)) - 3)]
    return {"ms": 1e3 * statistics.median(times)}


def main(engine: str, folder: Path, threads: int, precision: str) -> None:
    inputs = list(np.load(folder / "inputs.npz").values())
    start = time.perf_counter()
    call = (OURS | PEERS)[engine](folder, inputs, threads, precision)
    result = call()
    first = time.perf_counter() - start
    kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    expected = np.load(folder / "expected.npy")
    error = float(np.abs(result - expected).max() / np.abs(expected).max())
    report = {"first": first, "megabytes": kilobytes / 1024, "error": error}
    serve(report, partial(milliseconds_of, call))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
