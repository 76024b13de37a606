"""The course of an export: trace, build a trial package, compare that with the model, publish."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import tool
from .example import Example
from .flags import is_for_trials
from .package import Package, load
from .samples import Samples, examples_of
from .tracing import Trace, trace_of
from .tracing.axes import specs_of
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
    max_traces: int = 0
    home: Path = field(default_factory=Path.cwd)  # of the flags' paths, wherever the model goes
    _specs: list[str] = field(init=False, default_factory=list)  # as flags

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
        self._specs = [f"--dynamic={spec}" for spec in [*specs_of(dynamic_shapes, example), *specs]]
        with _evaluating(model) as was_training:
            trace = self._trace(model, example)
            if was_training:
                trace.warnings.insert(0, TRAINING_WARNING)
            if verifies and not self.command:
                calls = examples_of(samples, model, example)
                trace.verification = Verifier(trace, self._trial_package, self._trace).run(calls)
        self._compile(trace, [*filter(None, [self.command]), *self.flags], self.is_shown)

    def _trace(self, model: Any, example: Example) -> Trace:
        flags = [*filter(is_for_trials, self.flags), *self._specs]
        return trace_of(model, example, flags, self.home, self.max_traces)

    def _run_tool(self, arguments: list[str], is_shown: bool) -> None:
        has_colour = self.is_shown and sys.stderr.isatty()
        tool.run(arguments, self.home, is_shown=is_shown, has_colour=has_colour)

    def _compile(self, trace: Trace, arguments: list[str], is_shown: bool) -> None:
        path = trace.save(self.folder, self.name)
        self._run_tool([*arguments, *self._specs, str(path)], is_shown)

    def _trial_package(self, trace: Trace) -> Package:
        path = self.folder / "trial.so"
        flags = filter(is_for_trials, self.flags)
        self._compile(trace, [*flags, f"--output={path}"], is_shown=False)
        package = load(path, seed=SEED)
        path.unlink()  # so its room is free once the package is
        return package


TRAINING_WARNING = (
    "the model is in training mode, and was exported in evaluation mode: call model.eval() first"
)
