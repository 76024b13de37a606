"""runtime/tgabi.h and runtime/tgrt.h, for ctypes."""

import ctypes as c
import math
from typing import Any

import numpy as np

BFLOAT = 4
KINDS = {0: "int", 1: "uint", 2: "float", BFLOAT: "bfloat", 5: "complex", 6: "bool"}
IS_NONE, IS_TENSOR, IS_INTEGER, IS_REAL, IS_STRING, IS_LIST = range(6)


class DataType(c.Structure):
    _fields_ = [("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16)]

    @property
    def name(self) -> str:
        """As PyTorch spells it."""
        kind = KINDS[self.code]
        return kind if kind == "bool" else f"{kind}{self.bits}"


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", DataType),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]

    def memory(self) -> Any:
        """The bytes of a dense tensor, where they lie."""
        size = math.prod(self.shape[: self.ndim]) * self.dtype.bits // 8
        return np.ndarray(size, np.uint8, AnyBytes.from_address(self.data or 1))


class VersionedTensor(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("owner", c.c_void_p * 2),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


class CustomArgument(c.Structure):
    pass


CustomArgument._fields_ = [
    ("name", c.c_char_p),
    ("kind", c.c_int),
    ("is_writable", c.c_int32),
    ("tensor", Tensor),
    ("integer", c.c_int64),
    ("real", c.c_double),
    ("string", c.c_char_p),
    ("items", c.POINTER(CustomArgument)),
    ("item_count", c.c_size_t),
]


class CustomCall(c.Structure):
    _fields_ = [
        ("name", c.c_char_p),
        ("context", c.c_void_p),
        ("options", c.c_void_p),
        ("arguments", c.POINTER(CustomArgument)),
        ("argument_count", c.c_size_t),
        ("expected", c.POINTER(Tensor)),
        ("result_count", c.c_size_t),
        ("argument", c.c_void_p),
        (
            "result",
            c.CFUNCTYPE(
                c.c_void_p, c.c_void_p, c.c_size_t, DataType, c.c_int32, c.POINTER(c.c_int64)
            ),
        ),
        ("fail", c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_int, c.c_char_p)),
    ]


CustomFunction = c.CFUNCTYPE(c.c_int, c.POINTER(CustomCall))


class CustomOp(c.Structure):
    _fields_ = [("name", c.c_char_p), ("function", CustomFunction), ("context", c.c_void_p)]


Poll = c.CFUNCTYPE(c.c_int, c.c_void_p)


class Options(c.Structure):
    _fields_ = [
        ("size", c.c_uint32),
        ("threads", c.c_int32),
        ("seed", c.c_uint64),
        ("max_pixels", c.c_int64),
        ("ops", c.POINTER(CustomOp)),
        ("op_count", c.c_size_t),
        ("profile", c.c_void_p),
        ("profile_context", c.c_void_p),
        ("max_bytes", c.c_int64),
        ("has_seed", c.c_int32),
        ("flushes_denormals", c.c_int32),
        ("max_seconds", c.c_double),
        ("poll", Poll),
        ("poll_context", c.c_void_p),
        ("poll_seconds", c.c_double),
    ]


class Functions(c.Structure):
    """The parameters are left undeclared, since ctypes would take time to convert each."""

    _fields_ = [
        ("manifest", c.CFUNCTYPE(c.c_char_p)),
        ("instance_new", c.CFUNCTYPE(c.c_int)),
        ("instance_run", c.CFUNCTYPE(c.c_int)),
        ("instance_reset", c.CFUNCTYPE(None)),
        ("instance_error", c.CFUNCTYPE(c.c_char_p)),
        ("instance_free", c.CFUNCTYPE(None)),
        ("instance_cancel", c.CFUNCTYPE(None)),
        ("instance_call", c.CFUNCTYPE(c.c_int)),
        ("state_new", c.CFUNCTYPE(c.c_int)),
        ("state_reset", c.CFUNCTYPE(c.c_int)),
        ("state_copy", c.CFUNCTYPE(c.c_int)),
        ("state_save", c.CFUNCTYPE(c.c_int)),
        ("state_restore", c.CFUNCTYPE(c.c_int)),
        ("state_free", c.CFUNCTYPE(None)),
    ]


# A buffer at any address. Making a type of the right length would cost more than a small model.
AnyBytes: Any = c.c_char * 2**60


def _capsule_reader(structure: type[c.Structure]) -> Any:
    prototype = c.PYFUNCTYPE(c.POINTER(structure), c.py_object, c.c_char_p)
    return prototype(("PyCapsule_GetPointer", c.pythonapi))


tensor_in = _capsule_reader(Tensor)
versioned_tensor_in = _capsule_reader(VersionedTensor)
