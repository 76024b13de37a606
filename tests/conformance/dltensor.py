"""DLPack's tensor, for ctypes. It needs no PyTorch."""

import ctypes

import numpy as np

KINDS = "iuf?Vcb"  # NumPy's, by DLPack's code. It has no bfloat16, which goes as raw bytes.


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]

    @classmethod
    def of(cls, array):
        numbers = ctypes.c_int64 * array.ndim
        dtype = (KINDS.index(array.dtype.kind), 8 * array.itemsize, 1, 0)
        strides = numbers(*(stride // array.itemsize for stride in array.strides))
        return cls(array.ctypes.data, (1, 0), array.ndim, dtype, numbers(*array.shape), strides)

    def copied(self):
        array = np.empty(self.shape[: self.ndim], f"{KINDS[self.dtype[0]]}{self.dtype[1] // 8}")
        ctypes.memmove(array.ctypes.data, self.data, array.nbytes)
        return array
