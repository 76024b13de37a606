"""Runs a package beside the model that it was made from."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ..errors import BAD_ARGUMENT, ConstraintViolation, Error, GuardError, error_for
from ..example import Example, Subject
from ..package import Package
from .agreement import TOLERANCE
from .comparison import CALLS, OWN_DRAWS, WITHOUT_FAST_PATH, Comparison, Sides
from .layers import first_difference
from .sizes import Sizes, Space
from .values import Variations

MOST_LISTED = 4  # calls, in a warning
FAST_PATH_WARNING = (
    "at masked positions the package gives what PyTorch gives with gradients on, "
    "and not what its fast path for attention gives under no_grad"
)


class _ModelRefusal(Exception):
    pass


def _has_elements(example: Example) -> bool:
    return all(leaf.numel() for leaf in example.leaves if torch.is_tensor(leaf))


class Verifier:
    def __init__(self, sides: Sides, rebuilt: Callable[[Subject], Package]) -> None:
        self.sides, self.rebuilt = sides, rebuilt
        self.trace, self.manifest, self.count = sides.trace, sides.manifest, sides.count
        self.calls: list[dict[str, Any]] = []
        self.skipped: list[str] = []
        self.random: set[str] = set()  # results that only their kind was compared of
        self.warnings: dict[str, str] = {}  # by their subject, so that each is given once

    def _disagreement(self, where: str, what: str, example: Example) -> ConstraintViolation:
        lines = [f"error: the package disagrees with the model at {where}", f"  {what}"]
        if self.trace.recording and not self.trace.subject.entry:
            with contextlib.suppress(Exception):  # it would only hide the disagreement
                tolerance = TOLERANCE[self.sides.format]
                layer = first_difference(self.trace, example, self.rebuilt, tolerance)
                lines.append(f"  first layer that differs: {layer}")
        fix = "look there for Python that tracing cannot follow, such as a clock, a file or C code"
        return ConstraintViolation("\n".join([*lines, f"  fix: {fix}"]))

    def _record(self, example: Example, outcome: str) -> None:
        leaves = zip(example.names, example.leaves, strict=True)
        shapes = {name: list(leaf.shape) for name, leaf in leaves if torch.is_tensor(leaf)}
        self.calls.append({"shapes": shapes, "outcome": outcome})

    def _note(self, comparison: Comparison, where: str) -> None:
        for name, reason in comparison.uncompared.items():
            self.warnings.setdefault(reason, f"at {where}, {name} was not compared: {reason}")
            self.random |= {name} if reason == OWN_DRAWS else set()
        for name, array in comparison.ours.items():
            if name.startswith("the result") and (count := array.size - np.isfinite(array).sum()):
                text = f"at {where}, {name} is not finite in {count} of {array.size} elements"
                self.warnings.setdefault(name, f"{text}, in the model too")

    def _compare(self, example: Example, where: str, count: int) -> None:
        """Raises for a disagreement, and if either side refuses the call."""
        ours = self.sides.run_package(example, count)
        try:
            comparison = Comparison(self.sides, example, ours)
        except Exception as problem:
            raise _ModelRefusal from problem
        if not (outcome := comparison.outcome()):
            raise self._disagreement(where, comparison.problem, example)
        if outcome == WITHOUT_FAST_PATH:
            self.warnings[outcome] = FAST_PATH_WARNING
        if _has_elements(example):
            self._note(comparison, where)
        if comparison.uncompared:
            outcome = "compared in part"
        self._record(example, outcome)

    def _compare_example(self) -> None:
        example = self.trace.example
        try:
            try:
                self._compare(example, "the example", max(CALLS, self.count))
            except GuardError as refusal:
                self._require_call(example)
                self.warnings["example"] = f"the package refuses the example: {refusal}"
                self._record(example, "refused by the package")
        except _ModelRefusal as refusal:
            text = f"error: the model fails on its example: {refusal.__cause__!r}"
            order = ", after the examples of the entry points before it" * (self.count > CALLS)
            raise Error(f"{text}\n  fix: give one that it takes{order}") from refusal.__cause__

    def _require_call(self, example: Example) -> None:
        try:
            self.sides.run_model(example, 1)
        except Exception as problem:
            raise _ModelRefusal from problem

    def _compare_sample(self, example: Example, where: str) -> None:
        try:
            self._compare(example, where, self.count)
        except GuardError as refusal:
            fix = "declare the axes that vary among the samples, or leave that one out"
            text = f"error: the package refuses {where}: {refusal}\n  fix: {fix}"
            raise ConstraintViolation(text) from None
        except _ModelRefusal as refusal:
            text = f"error: the model fails on {where}: {refusal.__cause__!r}"
            raise error_for(BAD_ARGUMENT, text) from refusal.__cause__

    def _compare_made_up(self, examples: Iterable[Example], where: str) -> None:
        """The first that both sides take."""
        for example in examples:
            try:
                return self._compare(example, where, self.count)
            except (GuardError, _ModelRefusal) as refusal:
                refuser = "package" if isinstance(refusal, GuardError) else "model"
        self._record(example, f"refused by the {refuser}")
        self.skipped += [where] * _has_elements(example)

    def _where(self, sizes: Sizes) -> str:
        dims = [dim for dim in self.manifest["dims"] if dim["name"] in sizes]
        changed = [dim for dim in dims if sizes[dim["name"]] != dim["traced"]]
        shown = dims if len(dims) <= MOST_LISTED else changed[:MOST_LISTED]
        text = ", ".join(f"{d['name']} = {sizes[d['name']]} ({d['source']})" for d in shown)
        return text or "the example's sizes"

    def _warn_of_skipped(self, has_samples: bool) -> None:
        more = "; and more" if len(self.skipped) > MOST_LISTED else ""
        listed = "; ".join(self.skipped[:MOST_LISTED]) + more
        advice = "" if has_samples else ". Give real calls with --samples, or samples= in Python"
        self.warnings["skipped"] = (
            f"{len(self.skipped)} of {len(self.calls)} calls were not compared, since the inputs "
            f"that were made up for them were refused: at {listed}{advice}"
        )

    def run(self, samples: Iterable[tuple[str, Example]]) -> dict[str, Any] | None:
        """What the manifest says of it."""
        trace = self.trace
        if any(file["access"] == "write" for file in self.manifest["files"]):
            trace.warnings.append("the model writes files, so it was not run to verify the package")
            return None
        with torch.random.fork_rng(devices=[]):
            survey = self.sides.survey()
            space, variations = (
                Space(self.manifest, trace.example, self.sides.limited_to),
                Variations(survey.limits),
            )
            self._compare_example()
            for where, example in samples:
                self._compare_sample(example, where)
            has_samples = len(self.calls) > 1
            for sizes in space.trials():
                self._compare_made_up(variations.of(space.example_at(sizes)), self._where(sizes))
        if self.skipped:
            self._warn_of_skipped(has_samples)
        trace.warnings += self.warnings.values()
        return {
            "against": "the model" if trace.recording else "the program",
            "tolerance": TOLERANCE[self.sides.format],
            "random": sorted(self.random),
            "calls": self.calls,
        }
