"""Runs a package beside the model that it was made from."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.utils import _pytree as pytree

from ..errors import ConstraintViolation, Error, GuardError
from ..example import Example
from ..package import Package
from ..tracing import Trace, copy_of, place_of
from ..tracing.guards import Guard
from ..tracing.results import saveable
from .agreement import NUDGE, TOLERANCE, Difference, RoundingOtherwise, as_array, difference
from .chance import random_leaves
from .layers import first_difference
from .sizes import Sizes, Space

CALLS = 2  # in a row, to see what one leaves for the next
FAST_PATH_WARNING = (
    "at masked positions the package gives what PyTorch gives with gradients on, "
    "and not what its fast path for attention gives under no_grad"
)
Leaves = dict[str, Any]  # arrays, by what to call them


def _tree_leaves(result: Any) -> list[Any]:
    """Also of the containers that a package has in place of the model's."""
    if isinstance(result, dict | list | tuple):
        parts = result.values() if isinstance(result, dict) else result
        return [leaf for part in parts for leaf in _tree_leaves(part)]
    return pytree.tree_leaves(result)


def _coarsest_format(manifest: dict[str, Any], trace: Trace) -> str:
    values = pytree.tree_leaves([node.meta.get("val") for node in trace.program.graph.nodes])
    dtypes = {value.dtype for value in values if torch.is_tensor(value)}
    halves = {torch.float16: "float16", torch.bfloat16: "bf16"}
    formats = [manifest["precision"], *(halves[dtype] for dtype in dtypes & set(halves))]
    return str(max(formats, key=TOLERANCE.__getitem__))


class Verifier:
    def __init__(self, trace: Trace, build: Callable[[Trace], Package]) -> None:
        self.trace, self.build = trace, build
        self.package = build(trace)
        self.manifest = self.package.manifest
        self.format = _coarsest_format(self.manifest, trace)
        outputs = self.manifest["outputs"]
        self.result_names = [f"the result {slot['name']}" for slot in outputs]
        self.input_names = [f"the input {name}, afterwards," for name in trace.example.names]
        results, arguments = random_leaves(trace.program)
        self.random = {*itertools.compress(self.result_names, results)}
        self.random |= {*itertools.compress(self.input_names, arguments)}

    def _fresh_model(self) -> Any:
        """With the state that the package has when it is new."""
        model = self.trace.model or self.trace.program.module()
        is_parameter = {name for name, _ in model.named_parameters()}.__contains__
        shares = not any(is_parameter(state["name"]) for state in self.manifest["states"])
        return copy_of(model, shares_parameters=shares)

    def _call(self, function: Any, example: Example) -> Leaves:
        example = example.copied()
        with torch.no_grad():
            result = _tree_leaves(saveable(example.pass_to(function)))
        result = [x for x in result if x is not None and not isinstance(x, str)]
        names = [*self.result_names]
        names += [f"result {index}" for index in range(len(names), len(result))]
        inputs = zip(self.input_names, example.leaves, strict=True)
        leaves = [*zip(names, result, strict=False), *(p for p in inputs if torch.is_tensor(p[1]))]
        return {name: as_array(leaf) for name, leaf in leaves}

    def _calls(self, function: Any, example: Example, count: int) -> list[Leaves]:
        """An error in a later call ends the series: a cache may be full."""
        calls = [self._call(function, example)]
        with contextlib.suppress(Exception):
            calls += (self._call(function, example) for _ in range(count - 1))
        return calls

    def _differences(self, ours: list[Leaves], theirs: list[Leaves]) -> dict[str, Difference]:
        found = {}
        for number, (own, other) in enumerate(zip(ours, theirs, strict=False)):
            for name in own | other:
                if name not in own or name not in other:
                    gap: Any = Difference(f"is only the {'package' if name in own else 'model'}'s")
                elif name not in self.random:
                    gap = difference(own[name], other[name], TOLERANCE[self.format])
                else:
                    is_alike = (own[name].dtype, own[name].ndim) == (
                        other[name].dtype,
                        other[name].ndim,
                    )
                    gap = None if is_alike else difference(own[name], other[name], 0)
                if gap:
                    found[f"in a second call, {name}" if number else name] = gap
        return found

    def _is_rounding(self, found: dict[str, Difference], example: Example, theirs: Any) -> bool:
        """Whether PyTorch's own results move as much when it rounds differently, and only then."""

        def repeated() -> dict[str, Difference]:
            return self._differences(self._calls(self._fresh_model(), example, len(theirs)), theirs)

        if repeated():
            return False
        for seed in range(4):
            with RoundingOtherwise(NUDGE[self.format], seed), contextlib.suppress(Exception):
                own = repeated()
                found = {k: v for k, v in found.items() if k not in own or not v.is_like(own[k])}
            if not found:
                return True
        return False

    def _is_fast_path(self, ours: list[Leaves], example: Example) -> bool:
        """Without gradients nn.TransformerEncoder gives 0 for padding. No trace takes that path."""
        with mock.patch.object(torch.backends.mha, "get_fastpath_enabled", lambda: False):
            if self._differences(ours, self._calls(self._fresh_model(), example, len(ours))):
                return False
        if FAST_PATH_WARNING not in self.trace.warnings:
            self.trace.warnings.append(FAST_PATH_WARNING)
        return True

    def _broken_doubts(self, example: Example) -> list[Guard]:
        sizes = {symbol: example.size(axis) for symbol, axis in self.trace.axes.items()}
        return [doubt for doubt in self.trace.doubts if not doubt.condition.xreplace(sizes)]

    def _disagreement(self, where: str, what: str, example: Example) -> ConstraintViolation:
        lines = [f"error: the package disagrees with the model at {where}", f"  {what}"]
        if self.trace.model:
            with contextlib.suppress(Exception):  # it would only hide the disagreement
                layer = first_difference(self.trace, example, self.build, TOLERANCE[self.format])
                lines.append(f"  first layer that differs: {layer}")
        places = dict.fromkeys(map(place_of, self._broken_doubts(example)))
        lines += [f"  at this size, the model takes another branch at {place}" for place in places]
        fix = (
            "take that branch out, or declare a range that begins at 2"
            if places
            else "look there for Python that depends on a size or on an earlier call"
        )
        return ConstraintViolation("\n".join([*lines, f"  fix: {fix}"]))

    def _compare(self, example: Example, where: str, count: int, is_given: bool) -> str:
        """Gives the outcome for the manifest, or raises."""
        self.package.reset()
        try:
            ours = self._calls(self.package, example, count)
        except GuardError as refusal:
            if not is_given:
                return "refused by the package"
            ours = []
            self.trace.warnings.append(f"the package refuses the example: {refusal}")
        try:
            theirs = self._calls(self._fresh_model(), example, len(ours))
        except Exception as problem:
            if is_given:
                text = f"error: the model fails on its example: {problem!r}"
                raise Error(f"{text}\n  fix: give one that it takes, or --no-verify") from problem
            self.trace.keep(self._broken_doubts(example))
            return "refused by the model"
        if not ours:
            return "refused by the package"
        if not (found := self._differences(ours, theirs)):
            return "agree"
        if self._is_rounding(found, example, theirs):
            return "agree as far as rounding allows"
        if self._is_fast_path(ours, example):
            return "agree without PyTorch's fast path for attention"
        name, gap = next(iter(found.items()))
        raise self._disagreement(where, f"{name} {gap.text}", example)

    def _where(self, sizes: Sizes) -> str:
        dims = [dim for dim in self.manifest["dims"] if dim["name"] in sizes]
        return ", ".join(f"{d['name']} = {sizes[d['name']]} ({d['source']})" for d in dims)

    def _record(self, example: Example, outcome: str) -> dict[str, Any]:
        leaves = zip(example.names, example.leaves, strict=True)
        shapes = {name: list(leaf.shape) for name, leaf in leaves if torch.is_tensor(leaf)}
        return {"shapes": shapes, "outcome": outcome}

    def run(self) -> dict[str, Any] | None:
        """What the manifest says of it."""
        trace, given = self.trace, self.trace.example
        if any(file["access"] == "write" for file in self.manifest["files"]):
            trace.warnings.append("the model writes files, so it was not run to verify the package")
            trace.warn_of(trace.doubts)
            return None
        space, generator = Space(self.manifest, given, trace.program), torch.Generator()
        others = ((space.example_at(s, generator), self._where(s)) for s in space.trials())
        count, calls = CALLS if self.manifest["states"] else 1, []
        with torch.random.fork_rng(devices=[]):
            for example, where in itertools.chain([(given, "the example")], others):
                is_given = example is given
                outcome = self._compare(example, where, CALLS if is_given else count, is_given)
                calls.append(self._record(example, outcome))
        return {
            "against": "the model" if trace.model else "the program",
            "tolerance": TOLERANCE[self.format],
            "random": sorted(self.random),
            "calls": calls,
        }
