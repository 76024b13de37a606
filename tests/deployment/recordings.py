"""The calls that PyTorch made on the fixtures, as tests/conformance/record.py keeps them."""

import itertools

import numpy as np
import pytest
from caller import FIXTURES, Caller, Failure


def calls_of(name):
    """The inputs and outputs of each. One that must be refused has no outputs."""
    with np.load(FIXTURES / f"{name}.npz") as arrays:

        def listed(call, role):
            keys = (f"{call}/{role}{i}" for i in itertools.count())
            return [arrays[key] for key in itertools.takewhile(arrays.__contains__, keys)]

        calls = sorted({int(key.split("/")[0]) for key in arrays})
        return [(listed(call, "input"), listed(call, "output")) for call in calls]


def good_call(name):
    return next(call for call in calls_of(name) if call[1])


def assert_same(got, want):
    assert [(a.dtype, a.shape) for a in got] == [(a.dtype, a.shape) for a in want]
    for ours, theirs in zip(got, want, strict=True):
        if theirs.dtype in (np.float32, np.float64):
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)
        else:
            assert ours.tobytes() == theirs.tobytes()


def assert_replays(name, library, command=None):
    with Caller(library, command) as call:
        for inputs, outputs in calls_of(name):
            if outputs:
                assert_same(call(inputs), outputs)
                continue
            with pytest.raises(Failure, match="status 3"):
                call(inputs)
