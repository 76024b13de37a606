"""A library in another process, through caller.c."""

import functools
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
TOOL = Path(os.environ.get("TGEXPORT", ROOT / "build/tgexport")).resolve()
FIXTURES = ROOT / "tests/fixtures"
ARM = "aarch64-linux-gnu"
CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "b": 6}


class Failure(Exception):
    def __init__(self, status, message):
        super().__init__(f"status {status}: {message}")
        self.status = status


def run(*command, **options):
    """Gives what it prints."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        raise Failure(done.returncode, done.stderr)
    return done.stdout


tgexport = functools.partial(run, TOOL)
_programs = tempfile.TemporaryDirectory()


@functools.cache
def program(compiler="cc"):
    path = Path(_programs.name, compiler)
    run(compiler, f"-I{ROOT}", ROOT / "tests/conformance/caller.c", "-o", path)
    return path


def emulated(*command):
    return ["qemu-aarch64", "-L", f"/usr/{ARM}", *command]


class Caller:
    """Like the library, it changes the inputs in place."""

    def __init__(self, library, command=None):
        """By default the library runs as its own target needs."""
        self.manifest = json.loads(tgexport("inspect", "--json", library))
        if not command and self.manifest["target"] == ARM:
            command = emulated(program(f"{ARM}-gcc"), library)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command or [program(), library], **pipes)

    def _send(self, *numbers):
        self.process.stdin.write(np.array(numbers, np.int64).tobytes())

    def _receive(self, count):
        return np.frombuffer(self.process.stdout.read(8 * count), np.int64).tolist()

    def _receive_array(self):
        code, bits, rank = self._receive(3)
        shape, kind = self._receive(rank), next(k for k in CODES if CODES[k] == code)
        data = bytearray(self.process.stdout.read(math.prod(shape) * bits // 8))
        return np.frombuffer(data, f"{kind}{bits // 8}").reshape(shape)

    def __call__(self, inputs):
        self._send(len(inputs), len(self.manifest["outputs"]))
        for array in inputs:
            self._send(CODES[array.dtype.kind], 8 * array.itemsize, array.ndim, *array.shape)
            self.process.stdin.write(array.tobytes())
        self.process.stdin.flush()
        if status := self._receive(1)[0]:
            raise Failure(status, self.process.stdout.read(self._receive(1)[0]).decode())
        outputs = [self._receive_array() for _ in self.manifest["outputs"]]
        for array, slot in zip(inputs, self.manifest["inputs"], strict=True):
            after = self._receive_array()
            if slot["mutated"]:
                array[...] = after
        return outputs

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
