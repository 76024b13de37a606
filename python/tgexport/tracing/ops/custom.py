"""Ops that the compiler has no rule for: their Python, or else the types of their results, which
each call checks."""

import contextlib
from typing import Any, NamedTuple

import torch
from torch._library import custom_ops, fake_impl, simple_registry
from torch.utils import _pytree as pytree

from ..core.lessons import Lesson
from ..core.run import Untraced, current
from ..values.numbers import Number, hint_of, literal

_DECODERS = ("decode_png", "decode_jpeg", "decode_image")


class Expected(NamedTuple):
    dtype: torch.dtype
    sizes: list[str]
    is_number: bool = False


class _Context:
    """What a fake kernel gets from torch.library.get_ctx()."""

    def __init__(self, size: int) -> None:
        self.new_dynamic_size = self.create_unbacked_symint = lambda **_: size


def _results(value: Any) -> list[Any]:
    return [result for result in pytree.tree_leaves(value) if result is not None]


def _expected(
    first: list[Any], second: list[Any] | None, formulas: dict[Any, str]
) -> list[Expected]:
    """From two trials. A size that differs between them is open, unless `formulas` has the pair."""
    found = []
    for position, result in enumerate(first):
        if not isinstance(result, torch.Tensor):
            dtype = {bool: torch.bool, float: torch.float64}.get(result.__class__, torch.int64)
            found.append(Expected(dtype, [], is_number=True))
            continue
        others = map(literal, second[position].shape) if second else ["?"] * result.ndim
        pairs = zip(map(literal, result.shape), others, strict=True)
        sizes = [a if a == b else formulas.get((a, b), "?") for a, b in pairs]
        found.append(Expected(result.dtype, sizes))
    return found


def _by_fake_kernel(kernel: Any, args: Any, kwargs: Any, recording: Any) -> list[Expected]:
    """It runs on the traced tensors. What it makes is never used, and so never computed."""

    def trial(size: int) -> list[Any]:
        context: Any = _Context(size)
        with fake_impl.set_ctx_getter(lambda: context), recording:
            return _results(kernel(*args, **kwargs))

    return _expected(trial(61), trial(67), {})


def _trial(op: Any, arguments: Any, factor: int) -> list[Any]:
    def likely(value: Any) -> Any:
        return hint_of(value) * factor if isinstance(value, Number) else value

    def on(device: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.ones([*map(likely, value.shape)], dtype=value.dtype, device=device)
        return torch.device(device) if isinstance(value, torch.device) else likely(value)

    with contextlib.suppress(RuntimeError):
        args, kwargs = pytree.tree_map(lambda value: on("meta", value), arguments)
        return _results(op(*args, **kwargs))
    args, kwargs = pytree.tree_map(lambda value: on("cpu", value), arguments)
    return [  # Data may have decided these sizes, so no two trials must agree on them.
        x.new_empty([size + factor for size in x.shape]) if torch.is_tensor(x) else x
        for x in _results(op(*args, **kwargs))
    ]


def _by_trials(op: Any, args: Any, kwargs: Any) -> list[Expected]:
    """Without a rule for its shapes, it is run, and only its dtypes and ranks are believed."""
    leaves = pytree.tree_leaves((args, kwargs))
    sizes = [size for x in leaves for size in getattr(x, "shape", [x]) if isinstance(size, Number)]
    formulas: dict[Any, str] = {}
    for size in sizes:  # of two that are only likely to be equal, neither is taken
        pair = literal(hint_of(size)), literal(2 * hint_of(size))
        formulas[pair] = size.text if formulas.get(pair, size.text) == size.text else "?"
    first, second = _trial(op, (args, kwargs), 1), None
    with contextlib.suppress(RuntimeError):
        second = _trial(op, (args, kwargs), 2)
    return _expected(first, second, formulas)


def expected_results(op: Any, args: Any, kwargs: Any, recording: Any) -> list[Expected]:
    if not op._schema.returns:
        return []
    kernel = simple_registry.singleton.find(op.name()).fake_impl.kernel
    definition = custom_ops.OPDEFS.get(op.name())  # which has a kernel that raises, if no other
    if kernel and (not definition or definition._abstract_fn):
        return _by_fake_kernel(kernel, args, kwargs, recording)
    try:
        with Untraced():
            return _by_trials(op, args, kwargs)
    except Exception as problem:
        fix = "give it a fake kernel, with torch.library.register_fake"
        current().refuse(f"the types of the results of {op} are not known: {problem}", fix)


def python_body(op: Any) -> Any:
    """Of an op that torch.library.custom_op has made, if that is its only kernel."""
    definition = custom_ops.OPDEFS.get(op.name())
    return definition._init_fn if definition and len(definition._backend_fns) == 1 else None


def decoded_image(op: Any) -> list[Expected] | None:
    """A PNG may have 16 bits, which only the example can tell."""
    if op.namespace != "image" or op._opname not in _DECODERS:
        return None
    run = current()
    if (dtypes := run.lessons.decoded_dtypes) is None:
        run.learn(Lesson.DECODES)
    run.decoded_count += 1
    is_deep = dtypes[run.decoded_count - 1 : run.decoded_count] == [torch.uint16]
    return [Expected(torch.uint16, ["?"] * 3)] if is_deep else None
