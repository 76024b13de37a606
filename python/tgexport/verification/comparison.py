"""One call of a package, held against the same call of its model."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch

from ..example import Example
from ..package import Package
from ..tracing import Trace
from ..tracing.eager import unchanged
from ..trees import leaves_of
from .agreement import TOLERANCE, Difference, as_array, difference
from .chance import SEED, SameDraws
from .intercepting import Intercepting, Interceptor
from .rounding import NUDGE, OtherRounding
from .survey import Survey

CALLS = 2  # in a row, to see what one leaves for the next
RERUNS = 8  # at most, to see how far rounding moves a result
WITHOUT_FAST_PATH = "agree without PyTorch's fast path for attention"
OWN_DRAWS = "it depends on the random numbers of a custom op"
Leaves = dict[str, Any]  # arrays, by what to call them


def _model_of(trace: Trace) -> Any:
    return trace.model


def _entry_of(package: Package, trace: Trace) -> Any:
    return package[trace.subject.entry] if trace.subject.entry else package


class Sides:
    """An entry point of a package, and of its model. Each run of either starts from a new state and
    the same draws. With state, the examples of the entry points before it lead up to the call, and
    those of all others follow it, to show what it has left."""

    def __init__(self, traces: list[Trace], trace: Trace, package: Package) -> None:
        self.trace, self.package = trace, package
        self._whole = whole = package.manifest
        self._models = [each.model for each in traces]
        self.manifest = self._manifest_of(trace) | {k: whole[k] for k in ("is_random", "files")}
        self.format = whole["precision"]
        position = [*map(id, traces)].index(id(trace))
        self._before = traces[:position] if whole["states"] else []
        self._after = [*traces[position + 1 :], *self._before] if whole["states"] else []
        self.count = CALLS + len(self._after) if whole["states"] else 1
        names = {state["name"] for state in whole["states"]}
        written: list[Any] = [x for name, x in trace.model.named_parameters() if name in names]
        self._written = trace.recording.written if trace.recording else written

    def _manifest_of(self, trace: Trace) -> dict[str, Any]:
        named = (e for e in self._whole["entries"] if e["name"] == trace.subject.entry)
        return self._whole | next(named, {})

    def limited_to(self, max_bytes: int) -> Any:
        """The package's entry point, with a new state."""
        return _entry_of(self.package._limited_to(max_bytes), self.trace)

    def _lead_up(self, function_of: Callable[[Trace], Any], mode: Any) -> None:
        for trace in self._before:
            with contextlib.suppress(Exception):  # which has been reported in its own turn
                self._call(function_of, trace, trace.example, mode)

    def survey(self) -> Survey:
        """Also learns the coarsest format that the model computes in."""
        example = self.trace.example.copied()
        survey = Survey(example.leaves)
        with unchanged(self._models, self._written):
            self._lead_up(_model_of, contextlib.nullcontext())
            with torch.no_grad(), Intercepting(survey), contextlib.suppress(Exception):
                example.pass_to(self.trace.model)
        halves = {torch.float16: "float16", torch.bfloat16: "bf16"}
        self.format = max(
            [self.format, *(halves[dtype] for dtype in survey.dtypes & set(halves))],
            key=TOLERANCE.__getitem__,
        )
        return survey

    def _call(
        self, function_of: Callable[[Trace], Any], trace: Trace, example: Example, mode: Any
    ) -> Leaves:
        example = (example if function_of is _model_of else example.on_cpu()).copied()
        with torch.no_grad(), mode:
            result = example.pass_to(function_of(trace))
        result = [x for x in leaves_of(result) if not isinstance(x, str | None)]
        names = [f"the result {slot['name']}" for slot in self._manifest_of(trace)["outputs"]]
        names += [f"result {index}" for index in range(len(names), len(result))]
        inputs = [
            (f"the input {name}, afterwards,", leaf)
            for name, leaf in zip(example.names, example.leaves, strict=True)
            if torch.is_tensor(leaf)
        ]
        return {name: as_array(leaf) for name, leaf in [*zip(names, result, strict=False), *inputs]}

    def _calls(
        self, function_of: Callable[[Trace], Any], example: Example, count: int, mode: Any
    ) -> list[Leaves]:
        """An error in a later call ends the series: a cache may be full."""
        self._lead_up(function_of, mode)
        calls = [self._call(function_of, self.trace, example, mode)]
        later = [("in a second call", self.trace, example)]
        later += [(f"in a later call of {t.subject.entry}", t, t.example) for t in self._after]
        with contextlib.suppress(Exception):
            for when, trace, own in later[: count - 1]:
                leaves = self._call(function_of, trace, own, mode)
                calls.append({f"{when}, {name}": array for name, array in leaves.items()})
        return calls

    def run_package(self, example: Example, count: int) -> list[Leaves]:
        self.package.reset()
        torch.default_generator.manual_seed(SEED)  # for the ops that it leaves to PyTorch
        function_of = functools.partial(_entry_of, self.package)
        return self._calls(function_of, example, count, contextlib.nullcontext())

    def run_model(
        self, example: Example, count: int, *others: Interceptor, seed: int = SEED
    ) -> list[Leaves]:
        interceptors = [*others, SameDraws()] if self.manifest["is_random"] else [*others]
        mode = Intercepting(*interceptors) if interceptors else contextlib.nullcontext()
        torch.default_generator.manual_seed(seed)
        with unchanged(self._models, self._written):
            return self._calls(_model_of, example, count, mode)


def _by_name(calls: list[Leaves]) -> Leaves:
    return {name: array for leaves in calls for name, array in leaves.items()}


class Comparison:
    """Runs the model, which may raise. `ours` is what the package gave."""

    def __init__(self, sides: Sides, example: Example, ours: list[Leaves]) -> None:
        self._sides, self._example = sides, example
        theirs = sides.run_model(example, len(ours))
        self._count = len(theirs)
        self._has_drawn = not torch.equal(
            torch.get_rng_state(), torch.Generator().manual_seed(SEED).get_state()
        )
        self.ours, self._theirs = _by_name(ours[: self._count]), _by_name(theirs)
        self.problem = ""  # once it has been judged: how the first result differs
        self.uncompared: dict[str, str] = {}  # results, with the reason

    def _rerun(self, *interceptors: Interceptor, seed: int = SEED) -> Leaves:
        """Empty if the model fails this time: a nudge may break a check, or a cache be full."""
        try:
            calls = self._sides.run_model(self._example, self._count, *interceptors, seed=seed)
        except Exception:
            return {}
        return _by_name(calls)

    def _differences(self, ours: Leaves, theirs: Leaves) -> dict[str, Difference]:
        tolerance = TOLERANCE[self._sides.format]
        names = [name for name in theirs if name in ours]
        found = {name: difference(ours[name], theirs[name], tolerance) for name in names}
        return {name: each for name, each in found.items() if each}

    def _drop_own_draws(self, found: dict[str, Difference]) -> None:
        """A custom op may draw from PyTorch's numbers in the model, and from others in C."""
        for name, array in self._rerun(seed=SEED + 1).items() if self._has_drawn else ():
            if name in found and not np.array_equal(array, self._theirs[name]):
                own = self.ours[name]
                if (own.dtype, own.ndim) == (array.dtype, array.ndim):
                    self.uncompared[name] = OWN_DRAWS
                    del found[name]

    def _drop_rounding(self, found: dict[str, Difference]) -> None:
        """Those where PyTorch's own results move as much if it rounds otherwise, and only then."""
        if not found or self._differences(self._rerun(), self._theirs):
            return
        for seed in range(RERUNS):
            rerun = self._rerun(OtherRounding(NUDGE[self._sides.format], seed))
            for name in found.keys() & rerun.keys():
                found[name].learn(rerun[name])
            for name, each in list(found.items()):
                if each.is_rounding() or seed + 1 == RERUNS and each.is_like_jumps():
                    del found[name]
                    if not each.is_telling():
                        self.uncompared[name] = "rounding alone changes all of it"
            if not found:
                return

    def _is_agreement(self) -> bool:
        found = self._differences(self.ours, self._theirs)
        if found:
            self._drop_own_draws(found)
            self._drop_rounding(found)
        problems = [f"{name} {each}" for name, each in found.items()]
        problems += [
            f"{name} is only the package's" for name in self.ours.keys() - self._theirs.keys()
        ]
        problems += [
            f"{name} is only the model's" for name in self._theirs.keys() - self.ours.keys()
        ]
        self.problem = self.problem or next(iter(problems), "")
        return not problems

    def outcome(self) -> str | None:
        """None for a disagreement."""
        if self._is_agreement():
            return "agree"
        # Without gradients nn.TransformerEncoder gives 0 for padding. No trace takes that path.
        with mock.patch.object(torch.backends.mha, "get_fastpath_enabled", lambda: False):
            slow = self._rerun()
            if self._differences(slow, self._theirs):
                self._theirs = slow
                return WITHOUT_FAST_PATH if self._is_agreement() else None
        return None
