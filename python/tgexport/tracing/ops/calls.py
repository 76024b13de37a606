"""Records PyTorch's ops as statements."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..core.lessons import Lesson
from ..core.run import current
from ..core.script import Line, assignment, quoted
from ..values import layout, numbers, tensors
from ..values.layout import Recipe
from ..values.numbers import Number
from ..values.tensors import Traced, type_text
from ..values.weights import expect_supported, storage_of
from . import custom

aten = torch.ops.aten
LARGE = 1 << 22  # elements of a constant that is better computed in each call than stored
_OPTIONS = {"layout", "device", "pin_memory", "memory_format", "non_blocking", "generator"}
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_CONVERSIONS = (aten.to, aten.type_as)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_mapped(function, item) for item in value]
    return function(value)


def _flat(values: Any) -> Iterator[Any]:
    for value in values:
        yield from _flat(value) if isinstance(value, list | tuple) else [value]


def name_of(x: torch.Tensor) -> str:
    run = current()
    twin = run.weights.twin(x)
    run.expect_live(twin.name, twin.maker)
    run.aliases.read(twin.root)
    return twin.name  # type: ignore[no-any-return]


def phrase(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return name_of(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(phrase, value))}]"
    if isinstance(value, Number):
        return numbers.literal(value)
    if isinstance(value, str):
        return quoted(value[:])
    if isinstance(value, torch.dtype):
        expect_supported(value)
        return str(value).removeprefix("torch.")
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, int | float):  # it may be of a subclass
        return repr(int(value) if isinstance(value, int) else float(value))
    if isinstance(value, complex):
        return f"{float(value.real)!r}{float(value.imag):+}j"
    current().refuse(f"an op cannot take a {type(value).__name__}")


class Schema:
    def __init__(self, op: Any) -> None:
        schema = op._schema
        self.name = str(op)
        self.stem = schema.name.partition("::")[2]
        self.parameters = [argument.name for argument in schema.arguments]
        self.returns = [str(result.type) for result in schema.returns]
        self.written = [a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write]
        self.is_view = any(r.alias_info and not r.alias_info.is_write for r in schema.returns)
        self.changes_shape = torch.Tag.inplace_view in op.tags
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        self.is_pure = op.namespace in ("aten", "prim") and not is_random
        # A constant must be the same in each export.
        self.is_computable = self.is_pure and "empty" not in self.stem


schema_of = functools.cache(Schema)


def kind_of(op: Any) -> str | None:
    run = current()
    if op not in run.lessons.kinds_of_ops:
        run.lessons.kinds_of_ops[op] = run.request(f"knows {op}")
    return run.lessons.kinds_of_ops[op]


class Call:
    def __init__(self, op: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.op, self.schema, self.args, self.kwargs = op, schema_of(op), args, kwargs
        self.named = dict(zip(self.schema.parameters, args, strict=False)) | kwargs
        self.leaves = [*_flat(self.named.values())]
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        written = _flat(self.named.get(name) for name in self.schema.written)
        self.written = [x for x in written if x is not None]

    def text(self, positional_count: int) -> str:
        pairs = [(name, phrase(v)) for name, v in self.named.items() if name not in _OPTIONS]
        words = [word for _, word in pairs[:positional_count]]
        words += [f"{name}={word}" for name, word in pairs[positional_count:]]
        return f"{self.schema.name}({', '.join(words)})"

    def line(self, results: list[str], text: str) -> Line:
        run = current()
        writes = tuple(run.weights.twin(x).root for x in self.written)
        return Line(text, results, run.origin(), writes=writes, is_pure=self.schema.is_pure)

    @property
    def device(self) -> Any:
        scalars_last = sorted(self.tensors, key=lambda x: not x.ndim)
        return self.named.get("device") or (scalars_last[0].device if scalars_last else "cpu")

    def shaped(self, results: list[Any]) -> Any:
        """As the schema returns them."""
        returns = self.schema.returns
        if len(returns) == 1 and returns[0].startswith("List"):
            return results
        results = [
            bool(r) if kind == "bool" else r for r, kind in zip(results, returns, strict=False)
        ]
        return None if not results else results[0] if len(returns) == 1 else tuple(results)


def _compute(call: Call) -> Any:
    """NotImplemented unless it is of constants alone."""
    run = current()
    weights = run.weights
    if not call.schema.is_computable or any(isinstance(x, Traced | Number) for x in call.leaves):
        return NotImplemented
    is_lifting = call.op is aten.lift_fresh.default  # it hands over what torch.tensor has made
    site = run.origin().site, call.op
    is_constant = is_lifting or all(map(weights.is_constant, call.tensors))
    if not is_constant or run.knows(Lesson.MAKES_VARIABLE, site):
        return NotImplemented
    for x in call.written:
        weights.prepare_write(x, True)
    result = call.op(*call.args, **call.kwargs)
    made = [x for x in _flat([result]) if isinstance(x, torch.Tensor)]
    old = set() if is_lifting else {*map(storage_of, call.tensors)}
    if not call.written and not is_lifting and any(x.numel() > LARGE for x in made):
        return NotImplemented
    for x in made:
        if storage_of(x) not in old:
            weights.note_birth(x, site)
    return result


def _shares(call: Call, result: Traced) -> bool | None:
    """Of an op that copies only where it must. None where that has not been seen to matter."""
    run, x = current(), call.tensors[0]
    if call.op.overloadpacket in _CONVERSIONS:
        keeps_format = call.named.get("memory_format") in (None, torch.preserve_format)
        is_same = (
            x.dtype == result.dtype and x.device == result.device and not call.named.get("copy")
        )
        if keeps_format or not is_same:
            return is_same
        return layout.is_contiguous(x, call.named["memory_format"])
    if run.knows(Lesson.MAY_SHARE, run.origin().site):
        return layout.is_viewed_by(call.op, run.weights.twin(x), call.named, result.shape)
    return None


def _add_call(call: Call, suffix: str = "") -> list[Any]:
    run = current()
    text = call.text(1 if call.op.namespace == "aten" else len(call.args)) + suffix
    answer = run.request(f"call {run.fresh(call.schema.stem)} {text}")
    names = [result["name"] for result in answer]
    run.keep(call.line(names, assignment(names, text)))
    device = call.device
    return [tensors.described(result, device) for result in answer]


def _add_custom(call: Call, declared: list[Any] | None = None) -> list[Any]:
    """A number comes back as a tensor without axes."""
    run = current()
    expected = declared or custom.expected_results(call.op, call.args, call.kwargs, Recording())
    is_in_place = call.op.namespace == "aten" and 0 < len(call.written) == len(expected)
    results = {} if is_in_place else {run.fresh(call.schema.stem): each for each in expected}
    typed = [f"{name}: {type_text(each.dtype, each.sizes)}" for name, each in results.items()]
    text = call.text(len(call.args) if declared else 0) + " shared" * call.schema.is_view
    text += " writes " + ", ".join(map(name_of, call.written)) if call.written else ""
    answer = run.add(call.line([*results], assignment(typed, text)))
    made = [Traced(result, call.device) for result in answer]
    return [x.item() if results[x.name].is_number else x for x in made]


def _decomposed(call: Call) -> Any:
    """Into ops that tgexport has, by PyTorch's own definition. NotImplemented if it has none."""
    run = current()
    if run.knows(Lesson.IS_WHOLE, call.op):
        return NotImplemented
    from torch._decomp import decomposition_table

    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    is_composite = call.op.has_kernel_for_dispatch_key(composite)
    is_gradient = "backward" in call.schema.stem and call.op in decomposition_table
    if not is_composite and not is_gradient:
        return NotImplemented
    run.decomposing.append(call.op)
    try:
        with Recording():
            if is_composite:
                return call.op._op_dk(composite, *call.args, **call.kwargs)
            return decomposition_table[call.op](*call.args, **call.kwargs)
    except RuntimeError:  # as of C++ that takes no symbolic sizes
        run.learn(Lesson.IS_WHOLE, run.decomposing[0])
    finally:
        run.decomposing.pop()


def _note_results(call: Call, results: list[Any], is_view: bool) -> None:
    twins = [current().weights.twin(x) for x in call.tensors] if is_view else []
    for position, result in enumerate(results):
        if isinstance(result, Traced):
            result.recipe = Recipe(call.op, call.args, call.kwargs, position, is_view)
            if is_view:  # each of a list has its own result
                base = twins[position if len(twins) == len(results) else 0]
                result.root, result.stored = base.root, base.stored


def _record_possible_view(call: Call) -> Any:
    run = current()
    x = call.tensors[0]
    (result,) = results = _add_call(call)
    if (shares := _shares(call, result)) and call.op.overloadpacket in (
        *_CONVERSIONS,
        aten.contiguous,
    ):
        return x
    if shares:
        (result,) = results = _add_call(call, " shared")
    elif shares is None:
        site = run.origin().site
        run.aliases.link(
            result.root, run.weights.twin(x).root, lambda: run.learn(Lesson.MAY_SHARE, site)
        )
    _note_results(call, results, bool(shares))
    if call.op is aten.contiguous.default and "memory_format" not in call.named:
        result.recipe = None
    elif call.op.overloadpacket not in (*_CONVERSIONS, aten.contiguous):
        result.recipe.is_view = True  # so it gets the strides that PyTorch would give it
    return result


def _record(call: Call) -> Any:
    run, kind, schema = current(), kind_of(call.op), call.schema
    if kind in (None, "host"):
        if (result := _decomposed(call)) is not NotImplemented:
            return result
        if run.decomposing:
            run.learn(Lesson.IS_WHOLE, run.decomposing[0])
    for x in call.written:
        if (real := x.stored if isinstance(x, Traced) else x) is not None:
            run.weights.prepare_write(real, False)
    if kind == "view" and not call.written:
        return _record_possible_view(call)
    if declared := custom.decoded_image(call.op):
        results = _add_custom(call, declared)
    else:
        results = _add_call(call) if kind in ("op", "view") else _add_custom(call)
    _note_results(call, results, schema.is_view or schema.changes_shape)
    if schema.name.startswith("image.decode"):
        results[0].recipe = [1, 2, 0]  # the channels are last in memory
    return _after_writes(call, results) if call.written else call.shaped(results)


def _after_writes(call: Call, results: list[Any]) -> Any:
    run, first = current(), call.written[0]
    twin = run.weights.twin(first)
    is_empty = any(type(size) is int and size == 0 for size in twin.shape)
    if results and (call.schema.changes_shape or is_empty and "out" in call.schema.written):
        if not isinstance(first, Traced):
            run.refuse("the model changes the shape of one of its own tensors in place")
        results[0].recipe.args = (aten.alias.default(first), *call.args[1:])
        first.become(results[0])
        return first
    for x in call.written:
        twin = run.weights.twin(x)
        run.aliases.write(twin.root)
        run.written[twin.root] = x
    is_returned = call.op.namespace == "aten" and len(call.written) == len(call.schema.returns)
    return call.shaped(call.written if is_returned else results)


def _squeeze(x: Any, dims: Any = None) -> Any:
    """The rank depends on the sizes, so those are questions."""
    axes = range(x.ndim) if dims is None else [*_flat([dims])] if x.ndim else []
    return _record(Call(aten.squeeze.dims, (x, [axis for axis in axes if x.shape[axis] == 1]), {}))


def _as_strided(x: Any, *layout_wanted: Any) -> Any:
    """The compiler takes its operand to lie in row-major order."""
    run = current()
    twin = run.weights.twin(x)
    ordered = twin.permute(layout.order_of(twin))
    if not ordered.is_contiguous():
        fix = "call contiguous() first"
        run.refuse("as_strided is supported only on a tensor that fills its memory", fix)
    return _record(Call(aten.as_strided.default, (ordered, *layout_wanted), {}))


_SPECIAL: dict[Any, Callable[..., Any]] = {
    aten.squeeze.default: _squeeze,
    aten.squeeze.dim: _squeeze,
    aten.squeeze.dims: _squeeze,
    aten.lift_fresh.default: lambda x: _record(Call(aten.clone.default, (x,), {})),
    aten.is_nonzero.default: lambda x: bool(current().weights.twin(x)),
    aten.is_same_size.default: lambda x, y: x.shape == y.shape,
    aten.as_strided.default: _as_strided,
    aten.detach_.default: lambda x: x,
}


def _own_number(value: Any) -> Any:
    if type(value) in _SYMBOLIC:
        return numbers.from_torch(value)
    stand_ins = current().stand_ins
    if stand_ins and type(value) in (int, float) and value in stand_ins:
        current().used_stand_ins.add(value)
        return stand_ins[value][0]
    return value


def expect_no_stand_ins() -> None:
    run = current()
    for value, (_, site) in run.stand_ins.items():
        if value not in run.used_stand_ins:
            run.learn(Lesson.NEEDS_PLAIN, site)
    run.stand_ins.clear()
    run.used_stand_ins.clear()


def dispatch(op: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    plain = torch.Tensor.__torch_dispatch__
    if any(not issubclass(kind, Traced) and kind.__torch_dispatch__ is not plain for kind in types):
        return NotImplemented  # a subclass has its turn first
    with torch._C.DisableTorchFunction():
        args = tuple(_mapped(_own_number, args))
        kwargs = {name: _mapped(_own_number, value) for name, value in kwargs.items()}
        expect_no_stand_ins()
        call = Call(op, args, kwargs)
        if (result := _compute(call)) is not NotImplemented:
            return result
        if op is aten.lift_fresh.default:
            current().weights.note_birth(args[0], None)
        return _SPECIAL[op](*args, **kwargs) if op in _SPECIAL else _record(call)


class Recording(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return dispatch(op, types, args, kwargs or {})

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which saves importing it
