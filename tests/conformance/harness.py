"""Exports with PyTorch and tgexport, calls the library through its C ABI, and compares."""

import copy
import ctypes
import json
import os
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from caller import Caller, Failure, tgexport
from dltensor import Tensor
from tgexport import export
from torch.utils._pytree import tree_leaves

TARGET = os.environ.get("TG_TARGET")
GUARD_FAILED, UNSUPPORTED = 3, 4


@dataclass
class Case:
    """The first of `calls` is traced. Each is a tuple of arguments, and they run in order."""

    model: torch.nn.Module
    calls: list
    dynamic: tuple | dict | None = None
    refused: list = field(default_factory=list)
    tolerance: float = 1e-4  # of the largest magnitude in a result

    def trace(self, **options):
        model, example = copy.deepcopy((self.model.eval(), self.calls[0]))
        return torch.export.export(model, example, dynamic_shapes=self.dynamic, **options)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def of_function(function, calls, dynamic=None, **rest):
    return Case(Function(function), calls, dynamic and (tuple(dynamic),), **rest)


def auto(*axes):
    return dict.fromkeys(axes, torch.export.Dim.AUTO)


def array_of(leaf):
    if not torch.is_tensor(leaf):
        return np.array(leaf)
    leaf = leaf.detach().resolve_conj().resolve_neg()
    return (
        leaf.view(torch.int16).numpy().view("V2") if leaf.dtype == torch.bfloat16 else leaf.numpy()
    )


def arrays(tree):
    """The leaves that take a slot, sharing their memory with the tensors."""
    return [array_of(leaf) for leaf in tree_leaves(tree) if leaf is not None]


class Library:
    def __init__(self, program, folder, backend="tcc", flags=(), options=None):
        """`program` is an ExportedProgram, or the text of a .tg file. Unless `flags` declare its
        axes, it takes sizes of 0 and 1 too."""
        flags = flags if "--dynamic" in flags else [*flags, "--trust-trace"]
        is_text = isinstance(program, str)
        source, path = folder / ("model.tg" if is_text else "model.pt2"), folder / f"{backend}.so"
        source.write_text(program) if is_text else torch.export.save(program, source)
        self.foreign = None
        if TARGET and not options:
            tgexport(source, "-o", path, "--target", TARGET, *flags)
            self.foreign = Caller(path)
            self.manifest = self.foreign.manifest
            return
        tgexport(source, "-o", path, "--backend", backend, *flags)
        self.abi = ctypes.CDLL(str(path))
        self.abi.tg_manifest.restype = self.abi.tg_instance_error.restype = ctypes.c_char_p
        self.manifest = json.loads(self.abi.tg_manifest())
        self.instance = ctypes.c_void_p()
        if status := self.abi.tg_instance_new(options, ctypes.byref(self.instance)):
            raise Failure(status, self.abi.tg_instance_error(self.instance).decode())

    def bound(self, inputs):
        """A function that makes the call, and gives the results where they lie."""
        given = (Tensor * len(inputs))(*map(Tensor.of, inputs))
        results = (Tensor * len(self.manifest["outputs"]))()
        counts = ctypes.c_size_t(len(given)), ctypes.c_size_t(len(results))

        def run():
            if status := self.abi.tg_instance_run(
                self.instance, given, counts[0], results, counts[1]
            ):
                raise Failure(status, self.abi.tg_instance_error(self.instance).decode())
            return results

        return run

    def __call__(self, inputs):
        if self.foreign:
            return self.foreign(inputs)
        return [result.copied() for result in self.bound(inputs)()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.foreign:
            self.foreign.__exit__()
        else:
            self.abi.tg_instance_free(self.instance)


def widened(array):
    """With how far apart two roundings of one number may be, as a share of it."""
    if array.dtype.kind == "V":
        return (array.view("u2").astype("u4") << np.uint32(16)).view("f4"), 2**-7
    return (array.astype("f4"), 2**-10) if array.dtype == np.float16 else (array, 0)


def assert_same(got, want, tolerance):
    assert [(a.dtype, a.shape) for a in got] == [(a.dtype, a.shape) for a in want]
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        (ours, step), (theirs, _) = widened(ours), widened(theirs)
        if theirs.dtype.kind not in "fc":
            np.testing.assert_array_equal(ours, theirs, err_msg=f"tensor {index}")
            continue
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0.1)
        most = (tolerance + 2 * step) * scale
        np.testing.assert_allclose(ours, theirs, 0, most, err_msg=f"tensor {index}")


def compare_call(library, model, call, tolerance):
    """Compares the results, and the inputs as the call leaves them."""
    ours, theirs = arrays(copy.deepcopy(call)), copy.deepcopy(call)
    results = library(ours)
    with torch.no_grad():
        expected = arrays(model(*theirs))
    assert_same(results + ours, expected + arrays(theirs), tolerance)


def check(case, program, folder, backend="tcc", flags=()):
    model = copy.deepcopy(case.model)
    with Library(program, folder, backend, flags) as library:
        for call in case.refused:
            try:
                library(arrays(call))
            except Failure as failure:
                assert failure.status == GUARD_FAILED, failure
            else:
                raise AssertionError(f"{[a.shape for a in arrays(call)]} was not refused")
        for call in case.calls:
            compare_call(library, model, call, case.tolerance)


def check_from_python(case):
    """Through tgexport's own tracer, which may take calls that an archive refuses."""
    if TARGET:
        pytest.skip("Python loads only a package for this machine")
    model = copy.deepcopy(case.model.eval())
    package = export(model, case.calls[0], dynamic_shapes=case.dynamic, backend="tcc", verify=False)
    for call in case.calls:
        ours, theirs = copy.deepcopy(call), copy.deepcopy(call)
        results = [np.array(leaf) for leaf in tree_leaves(package(*ours)) if leaf is not None]
        with torch.no_grad():
            expected = arrays(model(*theirs))
        for index, array in enumerate(expected):
            if array.dtype.kind == "V":  # the package gives bfloat16 as float32
                results[index] = array_of(torch.from_numpy(results[index]).bfloat16())
        assert_same(results + arrays(ours), expected + arrays(theirs), case.tolerance)


def unsettled(model):
    """Moves biases and norms off their initial values, which would hide a wrong fold."""
    with torch.no_grad():
        for tensor in [*model.parameters(), *model.buffers()]:
            if tensor.ndim == 1 and tensor.is_floating_point():
                tensor.add_(0.2 * torch.rand_like(tensor))
    return model.eval()


def record(case):
    """Refused calls come first, and have only inputs. Others have the inputs afterwards too."""
    tensors = {}
    for number, call in enumerate(copy.deepcopy(case.refused + case.calls)):
        roles = {"input": copy.deepcopy(arrays(call))}
        if number >= len(case.refused):
            with torch.no_grad():
                roles |= {"output": copy.deepcopy(arrays(case.model(*call))), "after": arrays(call)}
        for role, values in roles.items():
            tensors |= {f"{number}/{role}{i}": v.copy(order="C") for i, v in enumerate(values)}
    return tensors
