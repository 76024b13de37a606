"""A package in a server: stopping a call, forking, and memory."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tgexport
import torch
from exporting import export
from torch import nn

ENDLESS, NONE = np.int64(2**62), np.int64(0)


class Counter(nn.Module):
    """Counts its calls, and takes as many rounds as it is told."""

    def __init__(self):
        super().__init__()
        self.calls = nn.Buffer(torch.zeros(2))

    def forward(self, rounds):
        self.calls[0] += 1
        (done,) = torch.while_loop(lambda i: i < rounds, lambda i: (i + 1,), (rounds * 0,))
        return self.calls[0] + done * 0


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    path = tmp_path_factory.mktemp("counter") / "model.so"
    export(Counter(), torch.tensor(3), output=path)
    return path


def in_child(function):
    """Whether it gives true in a fork of this process."""
    if (child := os.fork()) == 0:
        signal.alarm(60)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        try:
            os._exit(not function())
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def cancel_until_done(package, future):
    while not future.done():
        package.cancel()
        time.sleep(0.01)
    assert isinstance(future.exception(), tgexport.Cancelled)


def test_another_thread_cancels_a_call(counter):
    package = tgexport.load(counter)
    package.cancel()  # which is forgotten
    assert package(NONE) == 1
    with ThreadPoolExecutor(1) as pool:
        cancel_until_done(package, pool.submit(package, ENDLESS))
    assert package(NONE) == 2


def test_a_call_has_a_deadline(counter):
    package = tgexport.load(counter, max_seconds=0.5)
    with pytest.raises(tgexport.Cancelled, match="after 0.5 s"):
        package(ENDLESS)
    assert package(NONE) == 1


def test_ctrl_c_stops_a_call(counter):
    def is_interrupted():
        package = tgexport.load(counter)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                package(ENDLESS)
        return package(NONE) == 1

    assert in_child(is_interrupted)


def test_a_fork_waits_for_the_call_and_takes_the_state_along(counter):
    package, is_done = tgexport.load(counter), threading.Event()

    def keep_calling():
        while not is_done.is_set():
            package(np.int64(100_000))

    with ThreadPoolExecutor(2) as pool:
        pool.submit(keep_calling), pool.submit(keep_calling)
        first = package(NONE)
        results = [in_child(lambda: package(NONE) > first) for _ in range(5)]
        is_done.set()
    assert all(results)


def test_a_fork_in_an_endless_call_does_not_hang(counter, monkeypatch):
    def recovers():
        with pytest.raises(tgexport.Error, match="forked in a call"):
            package(NONE)
        package.reset()
        return package(NONE) == 1

    monkeypatch.setattr(tgexport.callers, "FORK_PATIENCE", 0.1)
    package = tgexport.load(counter)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(package, ENDLESS)
        while not package._callers._turn.locked():
            time.sleep(0.01)
        has_recovered = in_child(recovers)
        cancel_until_done(package, future)
    assert has_recovered


def test_the_child_of_a_fork_draws_its_own_numbers():
    package, (read, write) = export(lambda x: x + torch.rand(4), x := torch.zeros(4)), os.pipe()
    assert in_child(lambda: os.write(write, package(x).tobytes()))
    assert os.read(read, 16) != package(x).tobytes()


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    path = tmp_path_factory.mktemp("square") / "model.so"
    export(lambda x: (x[:, None] * x).softmax(1).sum(0), torch.ones(5), dynamic="dim0", output=path)
    return path


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_memory_is_given_back_also_by_the_instances_of_other_threads(square):
    package, large = tgexport.load(square, threads=1), np.ones(5000, "f")
    before = resident_bytes()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(package, [large] * 3))
    assert resident_bytes() - before > 100e6
    for _ in range(70):
        package(large[:10])
    assert resident_bytes() - before < 20e6


def test_the_cap_is_for_all_threads_together(square):
    package, large = tgexport.load(square, max_bytes=210_000_000), np.ones(5000, "f")
    before = resident_bytes()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(package, [large] * 8))
    assert resident_bytes() - before < 230e6


def test_denormals_are_flushed_if_asked(tmp_path):
    x = np.full(1 << 20, 1e-20, "f")
    export(lambda x: x * x, torch.ones(len(x)), output=(path := tmp_path / "m.so"))
    assert tgexport.load(path)(x).all()
    assert not tgexport.load(path, threads=2, flush_denormals=True)(x).any()
    assert (x * x).all()
