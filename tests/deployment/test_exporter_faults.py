"""An export that cannot finish leaves the old output, and nothing else."""

import os
import resource
import signal
import subprocess
import time

import pytest
from caller import FIXTURES, ROOT, TOOL, run, tgexport

MODEL = FIXTURES / "perceptron.pt2"
# The allocations are tried at this step, and those of the start and the end all.
STRIDE = int(os.environ.get("TG_FAULT_STRIDE", 29))


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def place(tmp_path):
    """For the output and the temporary files."""
    (folder := tmp_path / "place").mkdir()
    return folder


def start(place, *arguments, variables=(), **options):
    settings = os.environ | {"TMPDIR": str(place)} | dict(variables)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([TOOL, *arguments], cwd=place, env=settings, **streams, **options)


def limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    "flags",
    [
        ["-o", "m.tgx", "--backend", "tcc"],
        ["-o", "m.so", "--backend", "tcc"],
        ["-o", "m.so"],
        ["-o", "m.a"],
        ["-o", "m.tg"],
        ["--emit-source", "sources"],
    ],
)
def test_a_full_disk(flags, place):
    """A limit on the size of files stands in for it."""
    model = FIXTURES / "convolutions.pt2"
    tgexport(model, *flags, cwd=place)
    largest = max(len(data) for data in contents(place).values() if data)
    tgexport(MODEL, *flags, cwd=place)
    old = contents(place)
    for size in (0, 1000, largest // 2, largest - 5000, largest - 100, largest - 1):
        process = start(place, model, *flags, preexec_fn=limited_to(max(size, 0)))
        said = process.communicate()[1]
        assert (process.returncode, said[:6], contents(place) == old) == (1, "error:", True), size


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_it_writes(number, place, tmp_path):
    """The compiler stops half-way through its output."""
    compiler, mark = tmp_path / "cc", tmp_path / "writing"
    half = 'for out; do :; done; echo half >"$out"'
    compiler.write_text(f"#!/bin/sh\n{half}; echo $$ >{mark}~; mv {mark}~ {mark}; exec sleep 60")
    compiler.chmod(0o755)
    tgexport(MODEL, "-o", "m.so", cwd=place)
    old = contents(place)
    process = start(
        place,
        FIXTURES / "mean.pt2",
        "-o",
        "m.so",
        variables={"CC": str(compiler)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while not mark.exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert process.wait() == -number
    if number == signal.SIGKILL:
        os.kill(int(mark.read_text()), number)
        assert contents(place).items() >= old.items()
    else:
        assert contents(place) == old


def test_each_allocation_may_fail(place, tmp_path):
    shim = tmp_path / "failing.so"
    run(
        "cc",
        "-D_GNU_SOURCE",
        "-shared",
        "-fPIC",
        f"-I{ROOT}",
        ROOT / "tests/harness/failing.c",
        "-o",
        shim,
    )

    def export(at):
        (place / "m.tgx").write_bytes(b"old")
        variables = {"LD_PRELOAD": str(shim), "TG_FAIL_AT": str(at)}
        process = start(place, MODEL, "-o", "m.tgx", "--backend", "tcc", variables=variables)
        return process.communicate()[1], process.returncode, list(contents(place).values())

    said, _, wanted = export(10**9)
    count = 10**9 - int(said.split()[-1])
    faults = []
    for at in sorted({*range(1, 100), *range(1, count, STRIDE), *range(count - 500, count)}):
        said, status, left = export(at)
        if not (left == wanted if status == 0 else status > 0 and said and left == [b"old"]):
            faults.append((at, status, said))
    assert count > 1000 and not faults, "\n".join(map(str, faults))
