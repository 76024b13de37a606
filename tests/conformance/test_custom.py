"""Ops that tgexport does not know, computed by tests/harness/custom_ops.c."""

import ctypes
import subprocess

import pytest
import torch
from caller import ROOT
from custom_ops import CASES
from harness import UNSUPPORTED, Failure, Library, check, compare_call, of_function

SOURCE = ROOT / "tests/harness/custom_ops.c"


class Op(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
    ]


class Options(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_uint32),
        ("threads", ctypes.c_int32),
        ("seed", ctypes.c_uint64),
        ("max_pixels", ctypes.c_int64),
        ("ops", ctypes.POINTER(Op)),
        ("op_count", ctypes.c_size_t),
    ]


@pytest.fixture(scope="module")
def host_options(tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "ops.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", ROOT / "runtime", SOURCE, "-o", path, "-lm"], check=True
    )
    names = [
        "mylib::above",
        "mylib::weighted_sum",
        "mylib::add_to",
        "mylib::largest",
        "aten::lgamma_",
        "aten::diagonal",
    ]
    host = ctypes.CDLL(str(path))
    ops = [
        Op(name.encode(), ctypes.cast(host[name.replace("::", "_")], ctypes.c_void_p))
        for name in names
    ]
    return ctypes.pointer(
        Options(ctypes.sizeof(Options), ops=(Op * len(ops))(*ops), op_count=len(ops))
    )


def traced(name, decomposes):
    torch.manual_seed(0)
    case = CASES[name]()
    return case, case.trace().run_decompositions({}) if decomposes else case.trace()


@pytest.mark.parametrize("backend", ["cc", "tcc"])
@pytest.mark.parametrize(
    "name, decomposes", [(name, d) for name in CASES for d in (False, name != "of_aten")]
)
def test_from_source(name, decomposes, backend, tmp_path):
    check(*traced(name, decomposes), tmp_path, backend, ["--op-source", SOURCE])


@pytest.mark.parametrize("name", CASES)
def test_from_the_host(name, host_options, tmp_path):
    case, program = traced(name, False)
    with Library(program, tmp_path, flags=["--allow-fallback"], options=host_options) as library:
        for call in case.calls:
            compare_call(library, case.model, call, case.tolerance)


def test_a_write_through_an_unknown_view_is_refused(tmp_path):
    def model(x):
        y = x.clone()
        y.view(torch.int32).zero_()
        return y

    with pytest.raises(Failure, match="run_decompositions") as caught:
        Library(
            of_function(model, [(torch.ones(2, 2),)]).trace(), tmp_path, flags=["--allow-fallback"]
        )
    assert caught.value.status == UNSUPPORTED
