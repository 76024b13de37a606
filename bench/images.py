"""Times resizing, histc and image preprocessing beside PyTorch, in turns and with equal threads.

usage: images.py [THREADS [BACKEND]]
"""

import ctypes
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision
from harness import Library, Tensor, auto, of_function
from model import PRESET, Preprocess, made_up_photo, torchvision_preprocess, trace
from torchvision.transforms import v2

ROUNDS, SECONDS_PER_TURN = 7, 0.2
GREY_LEVEL = 1.001 / 255 / min(PRESET.std)  # a sum that ends in .5 may round either way
THREADS = int(sys.argv[1]) if sys.argv[1:] else torch.get_num_threads()
BACKEND = sys.argv[2] if sys.argv[2:] else "cc"
Function = Callable[[torch.Tensor], torch.Tensor]

V2_PRESET = v2.Compose(
    [
        v2.Resize(256),
        v2.CenterCrop(224),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(PRESET.mean, PRESET.std),
    ]
)


def v2_preprocess(file: torch.Tensor) -> torch.Tensor:
    """Resizes in uint8, which is faster than the preset and differs from it by a grey level."""
    return V2_PRESET(torchvision.io.decode_image(file, "RGB"))


def milliseconds(call: Callable[[], object]) -> float:
    time.sleep(0.05)  # until the other side's threads have stopped spinning
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def race(
    name: str,
    program: torch.export.ExportedProgram,
    x: torch.Tensor,
    *peers: Function,
    tolerance: float = 1e-5,
) -> None:
    options = (ctypes.c_int32 * 2)(8, THREADS)
    with (
        tempfile.TemporaryDirectory() as folder,
        Library(program, Path(folder), BACKEND, options=options) as library,
    ):
        array = x.numpy()
        torch.testing.assert_close(
            torch.from_numpy(library([array])[0]), peers[0](x), rtol=0, atol=tolerance
        )
        one = ctypes.c_size_t(1)
        ours = partial(
            library.abi.tg_instance_run,
            library.instance,
            ctypes.byref(Tensor.of(array)),
            one,
            ctypes.byref(Tensor()),
            one,
        )
        calls = [ours, *(partial(peer, x) for peer in peers)]
        rounds = [[milliseconds(call) for call in calls] for _ in range(ROUNDS)]
    own, *others = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name:42}{own:8.2f} ms", *(f"{ms:8.2f} ms {ms / own:5.2f}x" for ms in others), flush=True
    )


def race_function(name: str, function: Function, x: torch.Tensor) -> None:
    race(
        name,
        of_function(function, [(x,)], [auto(*(i for i, n in enumerate(x.shape) if n > 1))]).trace(),
        x,
        function,
    )


def resize(mode: str, size: int = 224, antialias: bool = False) -> Function:
    return lambda x: F.interpolate(x, (size, size), mode=mode, antialias=antialias)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    print(f"{f'{THREADS} threads, {BACKEND}':42}   tgexport     PyTorch        transforms.v2")
    race_function(
        "bicubic, antialiased, 75x3x256x256",
        resize("bicubic", antialias=True),
        torch.rand(75, 3, 256, 256),
    )
    race_function(
        "bilinear, antialiased, uint8 3x1080x1920",
        resize("bilinear", antialias=True),
        torch.randint(256, (1, 3, 1080, 1920), dtype=torch.uint8),
    )
    race_function("bilinear, 64x112x112", resize("bilinear"), torch.rand(1, 64, 112, 112))
    race_function("nearest, 64x112x112", resize("nearest"), torch.rand(1, 64, 112, 112))
    race_function("area, 3x1080x1920", resize("area"), torch.rand(1, 3, 1080, 1920))
    race_function("histc, 10 million, 100 bins", lambda x: x.histc(100, -3, 3), torch.randn(10**7))
    race_function("histc, range from the data", lambda x: x.histc(100), torch.randn(10**7))
    for height, width, extension in [
        (375, 500, "jpg"),
        (1080, 1920, "jpg"),
        (375, 500, "png"),
        (1080, 1920, "png"),
    ]:
        race(
            f"file to tensor, {width}x{height} {extension}",
            trace(Preprocess()),
            made_up_photo(height, width, extension),
            torchvision_preprocess,
            v2_preprocess,
            tolerance=GREY_LEVEL,
        )
