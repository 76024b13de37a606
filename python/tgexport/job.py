"""The course of an export: trace, build a trial package, compare that with the model, publish."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from . import tool
from .example import Example
from .flags import is_for_trials
from .package import Package, load
from .samples import Samples, examples_of
from .tracing import DataBranch, Trace, trace_of
from .tracing.axes import specs_of, tidied
from .verification import Verifier
from .verification.chance import SEED


@contextlib.contextmanager
def _evaluating(model: Any) -> Iterator[bool]:
    """Gives whether the model was in training mode, which it is put back into afterwards."""
    training = [m for m in model.modules() if m.training] if hasattr(model, "modules") else []
    for module in training:
        module.training = False
    try:
        yield bool(training)
    finally:
        for module in training:
            module.training = True


@dataclass
class Job:
    folder: Path  # for temporary files
    name: str  # of the model, for messages
    flags: list[str]
    command: str | None = None  # check or explain, instead of an export
    is_shown: bool = False  # whether the compiler prints to this process's streams
    home: Path = field(default_factory=Path.cwd)  # of the flags' paths, wherever the model goes

    def run(
        self,
        model: Any,
        args: Any,
        kwargs: Mapping[str, Any] | None,
        specs: list[str],
        dynamic_shapes: Any,
        verifies: bool,
        samples: Samples,
    ) -> None:
        example = Example.of(model, args, kwargs)
        specs = [*specs_of(dynamic_shapes, example), *tidied(specs)]
        with _evaluating(model) as was_training:
            try:
                trace = trace_of(model, example, specs)
            except DataBranch as branch:
                self._report(branch)
                raise
            if was_training:
                trace.warnings.insert(0, TRAINING_WARNING)
            if "--strict" in self.flags:
                trace.keep(trace.doubts)
            if verifies and not self.command:
                calls = examples_of(samples, model, example)
                trace.verification = Verifier(trace, self._trial_package).run(calls)
            else:
                trace.warn_of(trace.doubts)
        self._compile(trace, [*filter(None, [self.command]), *self.flags], self.is_shown)

    def _run_tool(self, arguments: list[str], is_shown: bool) -> None:
        has_colour = self.is_shown and sys.stderr.isatty()
        tool.run(arguments, self.home, is_shown=is_shown, has_colour=has_colour)

    def _compile(self, trace: Trace, arguments: list[str], is_shown: bool) -> None:
        path = self.folder / "model.pt2"
        notes = json.dumps({"name": self.name} | trace.notes())
        torch.export.save(trace.saveable_program(), path, extra_files={"tgexport.json": notes})
        self._run_tool([*arguments, *(f"--dynamic={s}" for s in trace.specs), str(path)], is_shown)

    def _trial_package(self, trace: Trace) -> Package:
        path = self.folder / "trial.so"
        flags = filter(is_for_trials, self.flags)
        self._compile(trace, [*flags, f"--output={path}"], is_shown=False)
        package = load(path, seed=SEED)
        path.unlink()  # so its room is free once the package is
        return package

    def _report(self, branch: DataBranch) -> None:
        """There is no graph, so the compiler is given a model that has only the branch."""
        path = self.folder / "branch.tg"
        path.write_text(branch.as_text(), encoding="utf-8")
        flags = [flag for flag in self.flags if flag.startswith(("--stacks", "--json"))]
        self._run_tool(["check", *flags, str(path)], self.is_shown)


TRAINING_WARNING = (
    "the model is in training mode, and was exported in evaluation mode: call model.eval() first"
)
