"""One call of a package, held against the same call of its model."""

import contextlib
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

RERUNS = 8  # at most, to see how far rounding moves a result
WITHOUT_FAST_PATH = "agree without PyTorch's fast path for attention"
OWN_DRAWS = "it depends on the random numbers of a custom op"
Leaves = dict[str, Any]  # arrays, by what to call them


class Sides:
    """A package and its model. Each run of either starts from a new state and the same draws."""

    def __init__(self, trace: Trace, package: Package) -> None:
        self.trace, self.package, self.manifest = trace, package, package.manifest
        self.format = self.manifest["precision"]
        names = {state["name"] for state in self.manifest["states"]}
        written: list[Any] = [x for name, x in trace.model.named_parameters() if name in names]
        self._written = trace.recording.written if trace.recording else written

    def survey(self) -> Survey:
        """Also learns the coarsest format that the model computes in."""
        example = self.trace.example.copied()
        survey = Survey(example.leaves)
        with (
            unchanged(self.trace.model, self._written),
            torch.no_grad(),
            Intercepting(survey),
            contextlib.suppress(Exception),
        ):
            example.pass_to(self.trace.model)
        halves = {torch.float16: "float16", torch.bfloat16: "bf16"}
        self.format = max(
            [self.format, *(halves[dtype] for dtype in survey.dtypes & set(halves))],
            key=TOLERANCE.__getitem__,
        )
        return survey

    def _call(self, function: Any, example: Example, mode: Any) -> Leaves:
        example = example.copied()
        with torch.no_grad(), mode:
            result = example.pass_to(function)
        result = [x for x in leaves_of(result) if not isinstance(x, str | None)]
        names = [f"the result {slot['name']}" for slot in self.manifest["outputs"]]
        names += [f"result {index}" for index in range(len(names), len(result))]
        inputs = [
            (f"the input {name}, afterwards,", leaf)
            for name, leaf in zip(example.names, example.leaves, strict=True)
            if torch.is_tensor(leaf)
        ]
        return {name: as_array(leaf) for name, leaf in [*zip(names, result, strict=False), *inputs]}

    def _calls(self, function: Any, example: Example, count: int, mode: Any) -> list[Leaves]:
        """An error in a later call ends the series: a cache may be full."""
        calls = [self._call(function, example, mode)]
        with contextlib.suppress(Exception):
            calls += (self._call(function, example, mode) for _ in range(count - 1))
        return calls

    def run_package(self, example: Example, count: int) -> list[Leaves]:
        self.package.reset()
        torch.default_generator.manual_seed(SEED)  # for the ops that it leaves to PyTorch
        return self._calls(self.package, example.on_cpu(), count, contextlib.nullcontext())

    def run_model(
        self, example: Example, count: int, *others: Interceptor, seed: int = SEED
    ) -> list[Leaves]:
        interceptors = [*others, SameDraws()] if self.manifest["is_random"] else [*others]
        mode = Intercepting(*interceptors) if interceptors else contextlib.nullcontext()
        torch.default_generator.manual_seed(seed)
        with unchanged(self.trace.model, self._written):
            return self._calls(self.trace.model, example, count, mode)


def _by_name(calls: list[Leaves]) -> Leaves:
    return {
        f"in a second call, {name}" if number else name: array
        for number, leaves in enumerate(calls)
        for name, array in leaves.items()
    }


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
