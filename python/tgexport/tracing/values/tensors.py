"""The tensors that a model has while it is traced. They have a shape, and no data."""

import functools
import inspect
import itertools
import math
import operator
from typing import Any

import torch

from ..core.run import Untraced, current
from . import layout, numbers
from .nodes import Node
from .numbers import Number
from .sequences import Sequence, of_range
from .texts import Text

aten = torch.ops.aten
_serials = itertools.count()


def _has_no_data(what: str) -> Any:
    def method(*_: Any, **__: Any) -> Any:
        current().refuse(
            f"{what} needs a tensor's data, which a trace does not have",
            "compute this with PyTorch's ops, or make it a custom op",
        )

    return method


def _wrapper(kind: Any, sizes: Any, dtype: torch.dtype, device: Any) -> Any:
    Node.is_making_a_tensor = True
    try:
        return torch.Tensor._make_wrapper_subclass(kind, sizes, dtype=dtype, device=device)
    finally:
        Node.is_making_a_tensor = False


@functools.cache
def _traced_kind(kind: Any) -> type:
    """For a subclass of Tensor that adds methods or metadata, and leaves the ops alone."""
    if kind is torch.Tensor or issubclass(kind, Traced):
        return Traced if kind is torch.Tensor else kind  # type: ignore[no-any-return]
    own = inspect.getattr_static(kind, "__torch_function__")
    return type(kind.__name__, (Traced, kind), {"__torch_function__": own})


class Traced(torch.Tensor):
    name: str  # type: ignore[assignment]
    sizes: torch.Size
    root: str  # the name of the tensor whose memory it shares
    stored: Any  # the real tensor that its root stands for, if any
    recipe: Any  # the call that gave it, for layout.py
    serial: int
    maker: Any

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    name = root = ""  # type: ignore[assignment]

    @staticmethod
    def __new__(cls: Any, result: dict[str, Any], device: Any) -> Any:
        """`result` is as the deriver describes one."""
        name = result["name"]
        sizes = [
            numbers.described(size, f"{name}.shape[{i}]") for i, size in enumerate(result["shape"])
        ]
        self = _wrapper(cls, sizes, getattr(torch, result["dtype"]), device)
        self.name, self.root, self.stored = name, name, None
        self.serial, current().tensors[name] = next(_serials), self
        self.sizes, self.recipe, self.maker = torch.Size(sizes), None, current().maker
        return self

    def __init__(self, *_: Any) -> None:
        pass

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return current().dispatch(op, types, args, kwargs or {})

    def become(self, other: "Traced") -> None:
        """For an op that changes the shape in place, which no branch could take back."""
        run = current()
        if run.maker != self.maker and run.maker.mark:
            run.give_up(run.maker.mark, "it changes a tensor's shape in place")
        with Untraced():
            torch._C.TensorBase.data.__set__(self, other)  # type: ignore[attr-defined]
        vars(self).clear()
        vars(self).update(vars(other))

    def as_subclass(self, cls: Any) -> Any:
        own = _wrapper(_traced_kind(cls), self.sizes, self.dtype, self.device)
        vars(own).update({name: vars(self)[name] for name in Traced.__annotations__})
        return own

    @property
    def metadata(self) -> dict[str, Any]:
        """What a subclass has given it."""
        own = {*Traced.__annotations__, "likely_strides"}
        return {name: value for name, value in vars(self).items() if name not in own}

    @property
    def shape(self) -> torch.Size:  # type: ignore[override]
        return self.sizes

    @property
    def ndim(self) -> int:  # type: ignore[override]
        return len(self.sizes)

    def size(self, dim: Any = None) -> Any:
        return self.sizes if dim is None else self.sizes[dim]

    def numel(self) -> Any:
        return math.prod(self.sizes)

    nelement = numel

    def __len__(self) -> Any:
        if not self.sizes:
            raise TypeError("len() of a 0-d tensor")
        return self.sizes[0]

    def unbind(self, dim: int = 0) -> Any:
        if isinstance(self.sizes[dim], Number):
            return Sequence(self.sizes[dim], lambda i: self.select(dim, i)).standing_for(tuple)
        return tuple(aten.unbind.int(self, dim))

    def split(self, split_size: Any, dim: int = 0) -> Any:
        size = self.sizes[dim]
        if not isinstance(split_size, int):
            return tuple(aten.split_with_sizes.default(self, [*split_size], dim))
        if isinstance(size, Number) and type(split_size) is int and split_size > 0:
            starts = of_range(0, numbers.extreme(max, size, 1), split_size)
            if isinstance(starts.length, Number):
                parts = starts.mapped(lambda at: aten.slice.Tensor(self, dim, at, at + split_size))
                return parts.standing_for(tuple)
        return tuple(aten.split.Tensor(self, split_size, dim))

    def chunk(self, chunks: Any, dim: int = 0) -> Any:
        """Some sizes give fewer parts than are asked for, so their count is a question."""
        size = self.sizes[dim]
        if isinstance(size, Number) and type(chunks) is int and 0 < chunks < numbers.FEW:
            step = numbers.extreme(max, (size + chunks - 1) // chunks, 1)
            if (size + step - 1) // step != chunks:
                operator.index((size + step - 1) // step)
        return tuple(aten.chunk.default(self, chunks, dim))

    def __getitem__(self, index: Any) -> Any:
        """PyTorch would ask a sequence for its length before anything else."""
        whole = index.as_tensor() if isinstance(index, Sequence) else None
        return super().__getitem__(index if whole is None else whole)

    def __iter__(self) -> Any:
        if not self.sizes:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind())

    def item(self) -> Any:
        value = numbers.from_torch(aten.item.default(self))
        return bool(value) if self.dtype == torch.bool else value

    def tolist(self) -> Any:
        if not self.sizes:
            return self.item()
        rows = self.unbind()
        if isinstance(rows, Sequence):
            return rows.mapped(Traced.tolist).standing_for(list)
        return [row.tolist() for row in rows]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        current().rewrite_caller()
        return int(self.item())

    def __float__(self) -> float:
        current().rewrite_caller()
        return float(self.item())

    def __index__(self) -> int:
        current().rewrite_caller()
        return operator.index(self.item())

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def contiguous(self, memory_format: Any = torch.contiguous_format) -> Any:
        return aten.contiguous.default(self, memory_format=memory_format)

    def stride(self, dim: Any = None) -> Any:
        return layout.strides_of(self) if dim is None else layout.strides_of(self)[dim]

    def is_contiguous(self, memory_format: Any = torch.contiguous_format) -> bool:
        return layout.is_contiguous(self, memory_format)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"tensor({self.name}, of {self.dtype})"

    def __format__(self, specification: str) -> str:
        return (
            repr(self)
            if self.sizes or self.dtype == torch.bool
            else format(self.item(), specification)
        )

    def __deepcopy__(self, _: Any) -> Any:
        return self.clone()

    numpy, __array__, __dlpack__, data_ptr, storage_offset, __reduce_ex__ = map(  # type: ignore[assignment]
        _has_no_data, ["numpy()", "NumPy", "DLPack", "data_ptr()", "storage_offset()", "pickling"]
    )


def described(result: dict[str, Any], device: Any = "cpu") -> Any:
    if "number" in result:
        return numbers.described(result["number"], result["name"])
    return Traced(result, device)


def type_text(dtype: torch.dtype, sizes: Any) -> str:
    return f"{str(dtype).removeprefix('torch.')}[{', '.join(map(str, sizes))}]"


def is_symbolic(value: Any) -> bool:
    if isinstance(value, Number | Traced | Sequence | Text):
        return True
    return isinstance(value, list | tuple) and any(map(is_symbolic, value))
